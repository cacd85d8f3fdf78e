"""Read the value that follows a name or an option, and judge whether it can be a secret."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ..plain_text import word_set
from .names import STEMS, Strength, words_of

MARK = "[redacted:"
WHOLE_MARK = re.compile(r"\[redacted:[a-z-]+\]")

_SAMPLE = 200
"""How much of a value is read to judge it. Only a value judged secret is read to its end."""

_OPENING_QUOTE = re.compile(r"""(?:[bruN](?=["']))?(\\{0,3}["'`])""")
_QUOTED = {quote: re.compile(rf"(?:[^{quote}\\\r\n]++|\\[^\r\n])*") for quote in "\"'`"}
_QUOTED_AND_ESCAPED = re.compile(r"""(?:[^"'`\\\r\n]++|\\++(?![\\"'`]))*""")
WORD = re.compile(r"""(?:[^\s"'`\\,;&)}]++|[,;&)}](?![\w.-]{1,40}=)(?=[\w!#$%*@^=]))*""")
"""An unquoted value among others, as in code, a query string or a connection string."""
SHELL_WORD = re.compile(r"""(?:[^\s"'`\\,;&)}]++|(?:[,;&)}"'`]++|\\(?![nrt]))(?=[\w!#%*@^=]))*""")
"""An unquoted value that only a space or closing punctuation ends."""

# For each letter, those that commonly follow it in English words and in identifiers.
_NEXT_LETTERS = (
    "abcdgiklmnprstuvy baeilou cacehiklortu dadeilosu eacdefgilmnpqrstvwxy faefiloru gehilnorsu"
    " haeiot iabcdefglmnoprstvz keis ladeilostuy mabeimopsu nacdefgilnostuv obcdiklmnoprstuvw"
    " paeiloprstuy qu racdegikmnorstuy sacehiklopstuy tacehiloprstuy uabcegilmnprst vaei waehior"
    " xcipt ynpst ze"
)
_COMMON_PAIRS = frozenset(
    pair
    for first, second in ((row[0], each) for row in _NEXT_LETTERS.split() for each in row[1:])
    for pair in ((first, second), (first.upper(), second), (first.upper(), second.upper()))
)
_RUN = re.compile(r"[A-Za-z0-9]+")
_LONG_RUN = re.compile(r"[A-Za-z0-9]{10,}")
_HEX = re.compile(r"[0-9a-f]+|[0-9A-F]+")
# Cut there, an identifier falls into words and numbers.
_JOINT = re.compile(r"[^A-Za-z0-9]+|(?<=[a-z]{2})(?=[A-Z][a-z]{2})|\d{3,}")
HASH_OR_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{40}|[0-9a-f]{64}")
"""A hash or a UUID. Most are public, but some providers' keys have these shapes too."""
_PUBLIC_ID = re.compile(
    rf"(?:[\w.:-]*[_:-])?(?:{HASH_OR_UUID.pattern})"
    r"|(?:toolu|srvtoolu|msg|req|call|resp)_\w+|sha\d{1,3}-\S+|AAAA\S+|[A-Z]+(?:_[A-Z]+)+"
    r"|(?:0x[0-9a-f]{0,4})?[0-9a-f]{12}"
)

_PATH_OR_ADDRESS = re.compile(r"(?:~|\.\.?)/|/[a-z]+/|/Users/|[A-Z]:\\|[a-z]{2,12}://")
# Values that stand for a secret: variables, templates, masks, switches.
_PLACEHOLDER = re.compile(
    r"""
      \$[{(] | \$[A-Za-z_:]+\d?\W*$ | \$[A-Z_][A-Z0-9_]*(?:\W*$|/) | \$\d$
    | [#]?\{(?:\{|[\w.\[\]]*(?:[}:,(]|![rs]|$)) | %[a-z(]\b | %[A-Z_][A-Z0-9_]*%$
    | <[\w\ .|(:-]+(?:[)>]|$) | (?i: (?:true|false|null|none|nil|undefined|yes|no|on|off)\W*$ )
    | [,)]?\  | \)[;,.:] | \+[\w.]+[+,)]  # The quote closed a string, as in "password=" + value.
    | \#[0-9a-fA-F]{6}$ | \d+\.\d+\.\d+$ | 0b[01]+$ | ![01]$  # A colour, a version, flags.
    | [\W_xX]*$ | \w{0,12}[_-]?(?:\.\.\.|…|\*\*\*|(?:xxx|XXX)[\W_xX]*$)
    """,
    re.VERBOSE,
)
_ONLY_WORDS = re.compile(r"[A-Za-z _.,:;?/\\=+'\"`()<>\[\]{}-]*")
_MADE_UP = word_set("dummy fake example sample placeholder your redacted mock")
_FILLER = word_set(
    "a an the my some test foo bar baz abc x y z p u s t tok value here new old bad good wrong"
    " right valid invalid expired stale fresh cached explicit other user api access refresh source"
    " target string client src dst env flag from helper"
)
_TYPES = "str|string|int|bool|boolean|number|bytes|any|object|text|optional|required|read|write"
# Unquoted values that are code: calls, attributes, types, and variables named for a secret.
_EXPRESSION = re.compile(
    rf"""
      [(\[|>=:] | [&*!@]{{0,2}}[A-Za-z_][\w.:?!>-]*[(\[<{{]
    | [&*@]?[A-Za-z_]\w*(?:\??\.[a-zA-Z_]\w*)+\W*$
    | &?(?i:{_TYPES}|await|new|lambda|unknown|varchar|inherit)\W*$ | [&*][a-z_]+$
    | [A-Za-z_]*(?i:pass|pwd|secret|token|key|cred|auth)[A-Za-z_]*\W*$
    | [A-Z]\w*[a-z](?:Key|Token|Secret)$
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"[\d_,]+(?:\.\d+)?(?:e-?\d+)?[a-zA-Z%]{0,2}\W*$")
_PROSE = re.compile(r"(?i)(?=.* ).*(?:pass|secret|token|key)")
_STRUCTURED = re.compile(r"[ /:…]|=\w|\.[a-z]{1,4}$")
_MAX_WORDS = 3
"""The most words in a secret with a digit. With more, it is the name of a test or the like."""
_ORDINARY_WORD = re.compile(r"[A-Za-z][a-z]{1,13}\W*")


class Span(NamedTuple):
    """Where a secret is in a text."""

    start: int
    end: int
    kind: str
    key_name: str = ""
    """What to call it, if it is a provider's key: its kind, or the variable that held it."""
    guessed: bool = False
    """Whether only its place makes it a secret, as with any value in a .env file."""


def end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    """Return where a match at `start` ends, or `start` if there is none."""
    match = pattern.match(text, start)
    return match.end() if match else start


class Value(NamedTuple):
    start: int
    sample: str
    """The value's first characters, without what is already redacted."""
    quoted: bool
    extent: re.Pattern[str]

    def end(self, text: str) -> int:
        return end_of(self.extent, text, self.start)

    @property
    def is_code(self) -> bool:
        return not self.quoted and bool(_EXPRESSION.match(self.sample))


def value_at(text: str, start: int, unquoted: re.Pattern[str] = WORD) -> Value:
    extent = unquoted
    if opening := _OPENING_QUOTE.match(text, start):
        start = opening.end()
        extent = _QUOTED.get(opening[1], _QUOTED_AND_ESCAPED)
    sample = match[0] if (match := extent.match(text, start, start + _SAMPLE)) else ""
    if MARK in sample:
        # What an earlier version left of a secret still has to go.
        rest = WHOLE_MARK.sub(" ", sample)
        sample = rest if has_random_run(rest) else ""
    return Value(start, sample, opening is not None, extent)


@lru_cache(maxsize=4096)
def is_random(word: str) -> bool:
    """Return whether a word is a jumble: hexadecimal, or with few letter pairs of a language."""
    if _HEX.fullmatch(digits := word.replace("-", "")):
        return len(digits) >= 8 and not digits.isdigit() and not digits.isalpha()
    pairs = [pair for piece in _JOINT.split(word) for pair in pairwise(piece)]
    is_repetitive = len(set(word)) < 4
    return (
        len(pairs) >= 6
        and not is_repetitive
        and 2 * sum(map(_COMMON_PAIRS.__contains__, pairs)) < len(pairs)
    )


def has_random_run(text: str) -> bool:
    return any(map(is_random, _LONG_RUN.findall(text)))


def is_key_like(word: str) -> bool:
    """Return whether a word is long and random, and no hash or id of a well-known shape."""
    if len(word) < 12 or not word.isascii() or _PUBLIC_ID.fullmatch(word[:_SAMPLE]):
        return False
    jumbled = sum(len(run) for run in _RUN.findall(word) if len(run) >= 7 and is_random(run))
    return 2 * jumbled > len(word) and not _PATH_OR_ADDRESS.match(word)


def is_placeholder(sample: str) -> bool:
    """Return whether a value only stands for a secret: `$TOKEN`, `<password>`, `your-key`."""
    if _PATH_OR_ADDRESS.match(sample):
        return True
    if has_random_run(sample):
        return sample.startswith(("$(", "${"))
    is_made_up = _ONLY_WORDS.fullmatch(sample) and not _MADE_UP.isdisjoint(words_of(sample))
    return bool(is_made_up or _PLACEHOLDER.match(sample))


def is_secret(value: Value, strength: Strength) -> bool:
    """Return whether a value is a secret, given how strongly its name suggests one."""
    sample = value.sample
    if strength is not Strength.SURE and (len(sample) < 7 or _ORDINARY_WORD.fullmatch(sample)):
        return False
    if is_placeholder(sample):
        return False
    if strength is Strength.POSSIBLE:
        return " " not in sample and is_key_like(sample) and not value.is_code
    if " " not in sample.strip() and has_random_run(sample):
        return True
    if value.is_code or is_filler(sample):
        return False
    if strength is Strength.SURE:
        return not _PROSE.match(sample) and (len(sample) > 3 or not _NUMBER.match(sample))
    if _NUMBER.match(sample) or _STRUCTURED.search(sample):
        return False
    is_wordy = sum(len(word) > 2 for word in words_of(sample)) > _MAX_WORDS
    return (any(map(str.isdigit, sample)) and not is_wordy) or is_random(sample)


def is_filler(sample: str) -> bool:
    """Return whether it is a word that tests and docs put for a secret: `secret`, `test-token`."""
    is_filling = (word in _FILLER or word in STEMS for word in words_of(sample))
    return bool(_ONLY_WORDS.fullmatch(sample)) and all(is_filling)
