"""List every program that a command would run, however deeply it is nested."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, takewhile

import msgspec

from ..plain_text import word_set
from .analysis import CD_COMMANDS, SHELLS, FolderStack, inline_script
from .arguments import UNKNOWN, split_arguments
from .bash import UnparsableError, parse
from .command_model import Command, Script
from .powershell import parse as parse_powershell
from .programs import Invocation, layers

_MAX_NESTED_SHELLS = 8
_MAX_ROUGH_LENGTH = 20_000
_OPERATORS = ";&|()\n"
_KEYWORDS = word_set("if then elif else while until do ! {")


class SimpleCommand(msgspec.Struct):
    layers: list[Invocation]
    """Its wrappers, then its program. Empty for a bare redirection."""
    cwd: str
    output_files: list[str]
    input_text: str | None
    is_shown: bool
    """Whether its output goes straight to the agent: into no pipe, file or substitution."""


def simple_commands(command: str, cwd: str, *, powershell: bool = False) -> list[SimpleCommand]:
    try:
        script = parse_powershell(command) if powershell else _parse_or_split(command)
    except (UnparsableError, RecursionError):
        return []
    return list(_script(script, FolderStack(cwd), True, 0))


def _parse_or_split(source: str) -> Script:
    try:
        return parse(source)
    except (UnparsableError, RecursionError):
        return _split_roughly(source)


def _split_roughly(source: str) -> Script:
    """Split text that the grammar refuses into commands, up to any heredoc: a shell may run it."""
    lexer = shlex.shlex(source[:_MAX_ROUGH_LENGTH], posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split = " \t", True
    words: list[str] = []
    with suppress(ValueError):
        words.extend(takewhile(lambda word: not word.startswith("<<"), lexer))
    pieces = groupby((w for w in words if w not in _KEYWORDS), lambda w: not w.strip(_OPERATORS))
    return [[Command(words=list(piece))] for is_operator, piece in pieces if not is_operator]


def _script(
    script: Script, folders: FolderStack, is_shown: bool, depth: int
) -> Iterator[SimpleCommand]:
    for pipeline in script:
        for command in pipeline:
            own = folders if len(pipeline) == 1 else FolderStack(folders.cwd)
            shown = is_shown and command is pipeline[-1] and not command.is_diverted
            yield from _command(command, own, shown, depth)


def _command(
    command: Command, folders: FolderStack, is_shown: bool, depth: int
) -> Iterator[SimpleCommand]:
    cwd = folders.cwd
    yield from _script(command.substitutions, FolderStack(cwd), False, depth)
    calls = layers(command.words, cwd) if command.words and not command.group else []
    yield SimpleCommand(calls, cwd, command.output_files, command.input_text, is_shown)
    if command.group:
        inner = FolderStack(cwd) if command.is_subshell else folders
        yield from _script(command.group, inner, is_shown, depth)
    elif calls and calls[-1].program in CD_COMMANDS:
        folders.move(calls[-1])
    elif calls and depth < _MAX_NESTED_SHELLS:
        nested = _nested(calls[-1], command.input_text)
        yield from _script(nested, FolderStack(calls[-1].cwd), is_shown, depth + 1)


def _nested(call: Invocation, input_text: str | None) -> Script:
    """Return the commands that a program is given to run."""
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
    return _parse_or_split(source.replace(UNKNOWN, "${unknown}")) if source else []
