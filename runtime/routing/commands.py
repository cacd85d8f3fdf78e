"""Whether a program that a command runs is the one that a rule describes."""

import re
from fnmatch import fnmatchcase
from itertools import takewhile

from ctxstats.events.shell.programs import Invocation
from ctxstats.events.shell.runs import Run
from ctxstats.events.shell.words import UNKNOWN
from ctxstats.runtime.routing.rules import Rule, words_of

_LETTERS = re.compile(r"-[A-Za-z0-9]+")
# Longer ones are words, as in `find -delete`.
_LONGEST_CLUSTER = len("-fdx")


def runs_command(rule: Rule, run: Run) -> bool:
    if rule.unfiltered and not run.is_shown:
        return False
    return any(
        any(_is(words_of(command), call) for command in rule.command)
        and not any(_has(word, call) for word in rule.unless)
        for call in run.layers
    )


def operands(call: Invocation) -> list[str]:
    return [word.replace(UNKNOWN, "") for word in call.arguments if not word.startswith("-")]


def _is(pattern: tuple[str, ...], call: Invocation) -> bool:
    """Options may stand anywhere. Other words come in order, a subcommand first."""
    program, *rest = pattern
    if not fnmatchcase(call.program, program.rpartition("/")[2]):
        return False
    wanted = [word for word in rest if not word.startswith("-")]
    if call.subcommand and wanted and not fnmatchcase(call.subcommand, wanted.pop(0)):
        return False
    given = iter(operands(call))
    in_order = all(any(fnmatchcase(word, each) for word in given) for each in wanted)
    return in_order and all(_has(word, call) for word in rest if word.startswith("-"))


def _has(pattern: str, call: Invocation) -> bool:
    if not pattern.startswith("-"):
        return any(fnmatchcase(word, pattern) for word in [call.subcommand, *operands(call)])
    options = [word for word in takewhile("--".__ne__, call.arguments) if word.startswith("-")]
    spellings = [*options, *(option.partition("=")[0] for option in options)]
    if any(fnmatchcase(spelling, pattern) for spelling in spellings):
        return True
    if not _LETTERS.fullmatch(pattern) or len(pattern) > _LONGEST_CLUSTER:
        return False
    letters = "".join(word if _LETTERS.fullmatch(word) else word[:2] for word in options)
    return set(pattern) <= set(letters)
