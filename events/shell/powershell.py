"""Parse a PowerShell command into a `Script`, in which cmdlets stand as their POSIX equivalents.

It follows plain pipelines and lists of them. A bracketed part is a value that only PowerShell
knows, and a block is skipped, unless it belongs to `if`, `try` or the like. tree-sitter's grammar
is not used because it refuses `--format=x`, `git checkout -- file` and `./check.sh`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..plain_text import word_set
from .arguments import UNKNOWN
from .bash import UnparsableError
from .cmdlets import to_posix
from .command_model import Command, Pipeline, Script

_MAX_DEPTH = 20  # A deeper command has no known effects.
_STRING = r"""@'\r?\n.*?\n'@|@"\r?\n.*?\n"@|'(?:[^']|'')*+'|"(?:[^"`]|`.|"")*+\""""
_TOKEN = re.compile(
    r"(?P<space>[^\S\n]+|`\r?\n|<\#.*?\#>|(?!<\#)\#[^\n]*)"
    r"|(?P<end>&&|\|\||[;\n])|(?P<pipe>\|)|(?P<redirect>[1-6*]?>>?(?:&\d)?)|(?P<call>&)"
    r"|(?P<open>[$@]?\(|@?\{)|(?P<close>[)}])|(?P<comma>,)"
    rf"""|(?P<word>(?:{_STRING}|\$\{{\w[\w:]*\}}|@\{{\w+\}}|`.|(?![$@]\(|@\{{|@['"])[^\s'"`;|&(){{}},<])++)""",
    re.DOTALL,
)
_PIECE = re.compile(rf"{_STRING}|`.|[^'\"`]+", re.DOTALL)
_EXPANDS = re.compile(r"[$*?\[]|^@")
_VARIABLE = re.compile(r"\$[\w:]+")
_BRANCHES = word_set("if elseif else try catch finally foreach for while do")
_NOT_PROGRAMS = word_set("function filter class enum param switch return exit throw break continue")
_PROGRAM = re.compile(r"(?![\d.]+$)[\w./~][^\0]*")
_EXTENSION = re.compile(r"\.(?:exe|cmd|bat)$", re.IGNORECASE)
_NOT_A_FILE = re.compile(r"(?i)(?:env|variable|function|alias|cert|hk\w\w):|nul$")


class _Token(NamedTuple):
    kind: str
    text: str
    is_attached: bool
    """Whether it follows the token before with no space."""
    inner: "tuple[_Token, ...]" = ()


def parse(command: str) -> Script:
    return _script(_nested(_tokens(command), 0))


def _tokens(source: str) -> Iterator[_Token]:
    at, is_attached = 0, False
    while at < len(source):
        found = _TOKEN.match(source, at)
        # After `--%` the rest of the line is not PowerShell.
        if found is None or found[0] == "--%":
            raise UnparsableError
        if found.lastgroup != "space":
            yield _Token(found.lastgroup or "", found[0], is_attached)
        at, is_attached = found.end(), found.lastgroup in ("word", "close", "comma")


def _nested(tokens: Iterator[_Token], depth: int) -> tuple[_Token, ...]:
    """Return the tokens up to the closing bracket, with each bracketed part as one."""
    found: list[_Token] = []
    for token in tokens:
        if token.kind == "close" and depth:
            return tuple(found)
        if token.kind == "close" or depth > _MAX_DEPTH:
            raise UnparsableError
        is_open = token.kind == "open"
        found.append(token._replace(inner=_nested(tokens, depth + 1)) if is_open else token)
    if depth:
        raise UnparsableError
    return tuple(found)


def _script(tokens: tuple[_Token, ...]) -> Script:
    script: Script = []
    pipeline: Pipeline = []
    stage: list[_Token] = []
    for token in (*tokens, _Token("end", "", False)):
        if token.kind not in ("end", "pipe"):
            stage.append(token)
        elif stage:
            pipeline.append(_command(stage))
            if [each.cmdlet for each in pipeline[-2:]] == ["Get-ChildItem", "Select-String"]:
                # Its input is files, not lines, and which files is not known.
                pipeline[-1].words.append(UNKNOWN)
            stage = []
            if token.kind == "end":
                script.append(pipeline)
                pipeline = []
    return script


def _command(tokens: list[_Token]) -> Command:
    first = tokens[0]
    if first.text.lower() in _BRANCHES:
        blocks = (token.inner for token in tokens if token.text == "{")
        return Command(group=[pipeline for block in blocks for pipeline in _script(block)])
    if _VARIABLE.fullmatch(first.text) and tokens[2:] and tokens[1].text == "=":
        return Command(substitutions=[[_command(tokens[2:])]], is_diverted=True)
    command = Command()
    is_called = first.kind == "call" or first.text == "."
    words = _words(tokens[is_called:], command)
    if first.text == "(" and len(tokens) == 1:
        return Command(group=_script(first.inner))
    # Without `&`, a quoted word is a value and runs nothing.
    runs = is_called or first.text[0] not in "'\"@"
    runs = runs and first.text.lower() not in _NOT_PROGRAMS
    if runs and words and _PROGRAM.fullmatch(words[0][0]):
        program = _EXTENSION.sub("", words[0][0])
        command.words, command.cmdlet = to_posix(program, words[1:])
    return command


def _words(tokens: list[_Token], command: Command) -> list[list[str]]:
    """Return each argument as a list of items. Give `command` the redirections and `$(…)` parts."""
    words: list[list[str]] = []
    previous = _Token("", "", False)
    for token in tokens:
        if token.text.endswith("("):
            command.substitutions += _script(token.inner)
        value = _value(token.text) if token.kind == "word" else UNKNOWN
        if token.kind not in ("word", "open"):
            pass
        elif previous.kind == "redirect" and "&" not in previous.text:
            command.redirect(previous.text.rstrip(">").replace("*", "1"), ">", value)
        elif words and previous.kind == "comma":
            words[-1].append(value)
        elif words and token.is_attached:
            words[-1][-1] += value
        else:
            words.append([value])
        previous = token
    return words


def _value(word: str) -> str:
    """Return a word less its quoting, with forward slashes, and marked if it is not known."""
    pieces = []
    for piece in _PIECE.findall(word):
        if piece[0] == "'":
            text = piece[1:-1].replace("''", "'")
        else:
            text = piece[1:-1] if piece[0] == '"' else piece
        # Cmdlets expand wildcards even in quotes.
        is_unknown = _EXPANDS.search(text.replace("$", "") if piece[0] == "'" else text)
        pieces.append(text + UNKNOWN if is_unknown or "`" in text else text)
    value = "".join(pieces).replace("\\", "/")
    return value + UNKNOWN if _NOT_A_FILE.match(value) else value
