"""Find the values that are secret because of where they are kept.

Those are the values of a .env file or a Kubernetes Secret, and the output of a command that prints
one secret. A file's text may come with line numbers, a diff's marks or grep's file names.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from ..types import SecretHint
from .names import Strength, classify_name
from .values import MARK, Span, Value, is_key_like, is_placeholder, is_random, value_at

_ENV = re.compile(
    r"\.(?:env(?:rc)?(?:[.-][\w.-]{1,30}+|\*)?|dev\.vars)(?![\w(\[]| [=|?]{1,2} ?[{'\"])"
)
_NO_ENV_FILE = re.compile(r"(?i)example|sample|template|dist\b|\.(?:[cm]?[jt]s|py|go|rb|md)$")
_OBJECT = re.compile(r"(?:\b(?:process|meta|os|this|self|cmd|ctx|c|Deno|Bun|Rails)|[=(\[][\w-]+)$")
_PRINTS_A_SECRET = re.compile(r"\b(?:op (?:read|item)|openssl rand|pass show|keyring get)\b")
_NAME = re.compile(r"[\w-]{3,80}")

_MARGIN = r"[ \t]{0,12}+(?:\d{1,7}+[\t→:-]|[^\s:=]{1,200}+:(?:\d{1,7}+:| )?)?[-+<>#]?[ \t]{0,12}+"
_SETTING = re.compile(
    rf"{_MARGIN}(?:export )?(?:[A-Za-z_][\w.]{{0,80}}+=|[A-Z_][A-Z0-9_]{{0,80}}+ = )"
)
_GREP_HIT = re.compile(r"[\w.-]{1,40}+:")
_ECHOED = re.compile(r"""(?:echo|printf) (?:-e )?["']?(?:export )?[A-Z_][A-Z0-9_]{0,80}+=""")
_SUBSTITUTED = re.compile(r"=\.\*\$?[/|#][A-Z_][A-Z0-9_]{0,80}+=")
"""The start of the new value in `sed s/^NAME=.*/NAME=value/`."""
_UP_TO_DELIMITER = re.compile(r"""[^\s"']{0,2000}(?=[/|#])""")
_BETWEEN_SETTINGS = re.compile(rf"{_MARGIN}(?:#|```|@@|\r?$|(?<=#))", re.MULTILINE)
_LINE = re.compile(r"[^\n]*\n?")
_REST_OF_LINE = re.compile(r"(?:[^\s]++|[ \t]++(?![#\r\n]|$))*")
_ECHOED_VALUE = re.compile(r"""[^\s"'\\]*""")
_SWITCH = re.compile(r"\d{1,5}|development|production|staging|test|local|localhost|debug|info")
_MAX_LINES_BEFORE = 3

_KIND_SECRET = re.compile(r"""kind\\?["']?: ?\\?["']?Secret\b""")
_DOCUMENT = re.compile(r"^[ \t]{0,12}+(?:\d{1,7}[\t→])?[-+]?---", re.MULTILINE)
_INDENTED = re.compile(
    r"^(?:[ \t]{0,12}+\d{1,7}[\t→])?(?P<indent>[-+]? {0,200}+(?:- )?)(?=\S)", re.MULTILINE
)
_DATA = re.compile(r"(?:data|stringData):[ \t]{0,40}\r?$", re.MULTILINE)
_ENTRY = re.compile(r"""["']?[\w.-]{1,253}+["']?: {1,40}+""")
_JSON_DATA = re.compile(r'\\?"(?:data|stringData)\\?": ?\{([^{}]{1,20000}+)\}')
_JSON_VALUE = re.compile(r'":\s?\\?"((?:[^"\\]++|\\[^"])++)')
_FLAT_OBJECT = re.compile(r"\s*\{[^{}]*\}\s*")
_VALUE_FIELD = re.compile(r'"[vV]alue": ?"([^"\s]{1,2000}+)"')
_ONE_WORD = re.compile(r"""^ {0,8}+["']?([\w+/=.~!@#$%^&*-]{12,}+)["']?[ \r]?$""", re.MULTILINE)
_MAX_PRINTED_WORDS = 5


def secret_hint(call: str) -> SecretHint | None:
    """Return the kind of secret that a call's result may hold, going by its command or path."""
    if next(_env_files(call), None) is not None:
        return SecretHint.ENV_FILE
    first_line = call[:300].partition("\n")[0]
    meanings = filter(None, map(classify_name, _NAME.findall(first_line)))
    if any(each.strength > Strength.POSSIBLE for each in meanings):
        return SecretHint.SECRET
    return SecretHint.SECRET if _PRINTS_A_SECRET.search(first_line) else None


def find_secrets_in_files(text: str, source: SecretHint | None) -> Iterator[Span]:
    if source is SecretHint.ENV_FILE:
        for line in _LINE.finditer(text):
            yield from _setting(text, line.start())
    else:
        yield from _named_env_files(text)
    if "Secret" in text and _KIND_SECRET.search(text):
        yield from _kubernetes_secrets(text)
    if source:
        yield from _printed_secrets(text)


def _env_files(text: str) -> Iterator[int]:
    """Yield where the text names a .env file, but for an example of one."""
    for name in _ENV.finditer(text) if ".env" in text or ".dev.vars" in text else ():
        at = name.start()
        if not (_NO_ENV_FILE.search(name[0]) or _OBJECT.search(text, max(at - 24, 0), at)):
            yield at


def _named_env_files(text: str) -> Iterator[Span]:
    """Find the settings on and below a line that names the file, as in a patch or a prompt."""
    done = 0
    for at in _env_files(text):
        if at < done:
            continue
        start, lines_left = text.rfind("\n", done, at) + 1 or done, _MAX_LINES_BEFORE
        for echoed in _ECHOED.finditer(text, start, at):
            yield from _span(text, value_at(text, echoed.end(), _ECHOED_VALUE))
        for changed in _SUBSTITUTED.finditer(text, start, at):
            yield from _span(text, value_at(text, changed.end(), _UP_TO_DELIMITER))
        if hit := _GREP_HIT.match(text, at):
            yield from _setting(text, hit.end())
        for line in _LINE.finditer(text, start):
            if _SETTING.match(text, line.start()):
                lines_left = 1
                yield from _setting(text, line.start())
            elif line.start() == start or not _BETWEEN_SETTINGS.match(text, line.start()):
                lines_left -= 1
                if not lines_left:
                    break
            done = line.end()


def _setting(text: str, line: int) -> Iterator[Span]:
    if name := _SETTING.match(text, line):
        yield from _span(text, value_at(text, name.end(), _REST_OF_LINE))


def _span(text: str, value: Value) -> Iterator[Span]:
    """Hide any value but a switch, a port or a placeholder. An address may hold a password."""
    sample = value.sample
    if _SWITCH.fullmatch(sample) or (is_placeholder(sample) and "://" not in sample):
        return
    yield Span(value.start, value.end(text), "secret", guessed=True)


def _kubernetes_secrets(text: str) -> Iterator[Span]:
    edges = [0, *(each.start() for each in _DOCUMENT.finditer(text)), len(text)]
    for start, end in pairwise(edges):
        if _KIND_SECRET.search(text, start, end):
            yield from _yaml_data(text, start, end)
            for data in _JSON_DATA.finditer(text, start, end):
                yield from _json_values(text, *data.span(1))


def _yaml_data(text: str, start: int, end: int) -> Iterator[Span]:
    """Find each value, and each line of a long one, that is indented below `data:`."""
    outer = inner = None
    for line in _INDENTED.finditer(text, start, end):
        indent, at = len(line["indent"]), line.end()
        if text.startswith("…\n", at):
            continue  # The gap in a stored excerpt.
        if outer is None or indent <= outer:
            outer, inner = indent if _DATA.match(text, at) else None, None
        elif not text.startswith("#", at):
            inner = inner or indent
            entry = _ENTRY.match(text, at) if indent <= inner else None
            if entry or indent > inner:
                value = value_at(text, entry.end() if entry else at, _REST_OF_LINE)
                yield from _span(text, value)


def _json_values(text: str, start: int, end: int) -> Iterator[Span]:
    for value in _JSON_VALUE.finditer(text, start, end):
        if not value[1].startswith(MARK):
            yield Span(*value.span(1), "secret", guessed=True)


def _printed_secrets(text: str) -> Iterator[Span]:
    """Find what `gh auth token` or `kubectl get secret -o jsonpath=…` prints with no name."""
    is_few = len(text.split(maxsplit=_MAX_PRINTED_WORDS)) <= _MAX_PRINTED_WORDS
    for word in _ONE_WORD.finditer(text) if is_few else ():
        is_commit = len(word[1]) in (12, 40) and word[1].islower() and not is_key_like(word[1])
        if is_random(word[1]) and not is_commit:
            yield Span(*word.span(1), "secret")
    fields = _JSON_VALUE if _FLAT_OBJECT.fullmatch(text) else _VALUE_FIELD
    for field in fields.finditer(text):
        if is_key_like(field[1]):
            yield Span(*field.span(1), "secret")
