"""Every program that a command would run, wherever in it the program stands."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, takewhile

import msgspec
from ctxstats.events.plain_text import word_set
from ctxstats.events.shell.analysis import MOVES, SHELLS, Folders, inline_script
from ctxstats.events.shell.parser import UnparsableError, parse
from ctxstats.events.shell.powershell import parse as parse_powershell
from ctxstats.events.shell.programs import Invocation, layers
from ctxstats.events.shell.script import Command, Script
from ctxstats.events.shell.words import UNKNOWN, split_arguments

_MAX_NESTED_SHELLS = 8
_MAX_ROUGH_LENGTH = 20_000
_OPERATORS = ";&|()\n"
_KEYWORDS = word_set("if then elif else while until do ! {")


class Run(msgspec.Struct):
    """One simple command."""

    layers: list[Invocation]
    """Its wrappers, then its program. Empty for a bare redirection."""
    cwd: str
    output_files: list[str]
    input_text: str | None
    is_shown: bool
    """Its output goes straight to the agent: into no pipe, file or substitution."""


def runs(command: str, cwd: str, *, powershell: bool = False) -> list[Run]:
    try:
        script = parse_powershell(command) if powershell else _parsed(command)
    except (UnparsableError, RecursionError):
        return []
    return list(_script(script, Folders(cwd), True, 0))


def _parsed(source: str) -> Script:
    try:
        return parse(source)
    except (UnparsableError, RecursionError):
        return _roughly(source)


def _roughly(source: str) -> Script:
    """A shell runs some text that the grammar refuses, so take its words up to any heredoc."""
    lexer = shlex.shlex(source[:_MAX_ROUGH_LENGTH], posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split = " \t", True
    words: list[str] = []
    with suppress(ValueError):
        words.extend(takewhile(lambda word: not word.startswith("<<"), lexer))
    pieces = groupby((w for w in words if w not in _KEYWORDS), lambda w: not w.strip(_OPERATORS))
    return [[Command(words=list(piece))] for is_operator, piece in pieces if not is_operator]


def _script(script: Script, folders: Folders, is_shown: bool, depth: int) -> Iterator[Run]:
    for pipeline in script:
        for command in pipeline:
            own = folders if len(pipeline) == 1 else Folders(folders.cwd)
            shown = is_shown and command is pipeline[-1] and not command.is_diverted
            yield from _command(command, own, shown, depth)


def _command(command: Command, folders: Folders, is_shown: bool, depth: int) -> Iterator[Run]:
    cwd = folders.cwd
    yield from _script(command.substitutions, Folders(cwd), False, depth)
    calls = layers(command.words, cwd) if command.words and not command.group else []
    yield Run(calls, cwd, command.output_files, command.input_text, is_shown)
    if command.group:
        inner = Folders(cwd) if command.is_subshell else folders
        yield from _script(command.group, inner, is_shown, depth)
    elif calls and calls[-1].program in MOVES:
        folders.move(calls[-1])
    elif calls and depth < _MAX_NESTED_SHELLS:
        nested = _nested(calls[-1], command.input_text)
        yield from _script(nested, Folders(calls[-1].cwd), is_shown, depth + 1)


def _nested(call: Invocation, input_text: str | None) -> Script:
    """The commands that a program is given to run."""
    source = None
    if call.program == "find":
        words = iter(call.arguments)
        starts = (word for word in words if word in ("-exec", "-execdir"))
        rests = (takewhile(lambda word: word not in (";", "+"), words) for _ in starts)
        return [[Command(words=list(rest))] for rest in rests]
    if call.program == "eval":
        source = " ".join(call.arguments)
    elif call.program in SHELLS:
        has_operands = split_arguments(call.arguments, ("-o", "-O")).operands
        source = inline_script(call) if has_operands else input_text
    return _parsed(source.replace(UNKNOWN, "${unknown}")) if source else []
