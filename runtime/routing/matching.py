"""Which rules apply to a call."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial

from ctxstats.events.plain_text import word_set
from ctxstats.events.shell.runs import Run, runs
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.parts import TOOLS
from ctxstats.runtime.routing.commands import operands, runs_command
from ctxstats.runtime.routing.rules import Action, Rule
from ctxstats.runtime.routing.writes import writes_path, written

_HOME = re.compile(r"\$HOME\b|\$\{HOME\}")
_OUR_TOOL = re.compile(rf"(?:{'|'.join(TOOLS)})\b")
_REWRITTEN_BY_RTK = word_set(
    "rtk git gh ls cat grep rg find curl wget docker kubectl cargo go npm npx pnpm pip"
    " pytest ruff mypy tsc eslint jest vitest"
)

Subject = tuple[Callable[[Rule], bool], str, str]
"""A program or a path: its test, the program's name, and what it is aimed at."""


def matches(rules: dict[str, Rule], occasion: Occasion) -> dict[str, str]:
    """Each rule's name, with its target. A pass excuses only the program or path that it fits."""
    found: dict[str, str] = {}
    for fits, program, target in _subjects(occasion):
        for name, rule in rules.items():
            if fits(rule):
                if rule.action is Action.PASS:
                    break
                if not _stands_down(rule, program, occasion):
                    found.setdefault(name, target)
    return found


def tools_named(rule: Rule) -> list[str]:
    return _OUR_TOOL.findall(rule.say)


def _subjects(occasion: Occasion) -> Iterator[Subject]:
    question = occasion.question
    paths = [os.path.realpath(question.writes)] if question.writes else []
    for run in _runs(question.command, question.cwd):
        paths += written(run)
        for call in run.layers[-1:]:
            target = " ".join([call.name, *operands(call)])
            yield partial(runs_command, run=run), call.program, target
    for path in dict.fromkeys(paths):
        yield partial(writes_path, path=path, occasion=occasion), "", path


def _runs(command: str, cwd: str) -> list[Run]:
    # The one variable whose value we know, and a usual way out of a project.
    home = os.path.expanduser("~")
    return runs(_HOME.sub(lambda _: home, command), cwd) if command else []


def _stands_down(rule: Rule, program: str, occasion: Occasion) -> bool:
    """Advice to use a tool of ours is void without that tool, or where another plugin steers."""
    tools = tools_named(rule)
    if rule.action is Action.BLOCK or not tools:
        return False
    lacks = not occasion.has_tools or ("ctx_execute" in tools and not occasion.can_execute)
    by_rtk = "rtk" in occasion.others and program in _REWRITTEN_BY_RTK
    return lacks or by_rtk or "context-mode" in occasion.others
