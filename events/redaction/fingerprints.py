"""Recognise a secret where its session repeats it with no name, without storing the secret."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

from .values import MARK, WHOLE_MARK, Span, has_random_run, is_key_like

_RUN = re.compile(r"[A-Za-z0-9]{2}")
_TO_RUNS = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))
_MAX_AFFIX = 4
"""How many characters may be stuck to one end of a repeat, as in `-pSECRET` or `%3DSECRET`."""
_MAX_PLAIN_SEARCHES = 30
_BETWEEN_PARTS = re.compile(rf"[\s;]+|=(?=\w)|{WHOLE_MARK.pattern}")
_MIN_LENGTH, _MAX_LENGTH = 6, 2_000  # Secrets of other lengths are not looked for again.
_CLOSING_TAG = re.compile(r"</[a-z][\w-]{2,40}>")
_MIN_PHRASE, _MIN_NUMBER = 16, 8
_IN_PHRASE = "[A-Za-z ._/-]"
_PLAIN = re.compile(rf"{_IN_PHRASE}+|[\d.]+")
_START = re.compile(
    # A word's start, the end of `-p` or `%3D`, or any place in a word before its digit.
    r"(?:(?<![A-Za-z0-9])|(?<=-[A-Za-z])(?<!\w-.)|(?<=%..)|(?=\S{0,15}\d))"
    rf"(?! )(?=({_IN_PHRASE}{{{_MIN_PHRASE}}}"
    rf"|{_IN_PHRASE}{{{_MIN_LENGTH},}}+.|(?!{_IN_PHRASE}{{{_MIN_LENGTH}}}).{{{_MIN_LENGTH}}}))"
)

Values = Mapping[str, str]
"""Secrets in clear, each with its kind. They are only ever in memory."""


class Fingerprint(NamedTuple):
    """A secret's size and short hash. Its anchor is its longest run of ASCII letters and digits."""

    hash: bytes
    kind: str
    length: int
    anchor_start: int
    anchor_length: int
    anchor_check: int


Plaintexts = Mapping[Fingerprint, str]
"""Secrets still in memory. A few are found far faster by plain search than by their hashes."""


def distinctive_forms(text: str, span: Span) -> list[str]:
    """Return the forms of a secret that can't be an ordinary word, as `postgres` can."""
    # A client wraps a command's output in tags, with no line break before the last.
    value = _CLOSING_TAG.split(text[span.start : span.end], 1)[0]
    if not _MIN_LENGTH <= len(value) <= _MAX_LENGTH or "\n" in value:
        return []
    # A cookie header or a phrase may be repeated in part.
    parts = [part for part in _BETWEEN_PARTS.split(value) if is_key_like(part)]
    if span.guessed or span.kind == "cookie":
        is_distinct = is_key_like(value)
    else:
        enough = _MIN_NUMBER if value.isdigit() else _MIN_PHRASE
        is_phrase = span.kind == "password" and len(value) >= enough
        is_distinct = is_phrase or has_random_run(value) or not _PLAIN.fullmatch(value)
    return [value, *parts] if is_distinct and MARK not in value and _RUN.search(value) else parts


def possible_starts(text: str) -> set[str]:
    """Return how each distinctive form that `text` may hold would begin, unless it is random."""
    return set(_START.findall(text))


def mask(text: str, values: Values) -> str:
    for value in sorted((each for each in values if each in text), key=len, reverse=True):
        text = text.replace(value, f"{MARK}{values[value]}]")
    return text


def fingerprint(value: str, kind: str) -> Fingerprint:
    data = _encoded(value)
    anchor = max(data.translate(_TO_RUNS).split(), key=len)
    return Fingerprint(
        _hash(data), kind, len(data), data.find(anchor), len(anchor), _checksum(anchor)
    )


def recognise(
    known: Iterable[Fingerprint], texts: Sequence[str], plaintexts: Plaintexts | None = None
) -> Values:
    """Return the secrets among `known` that these texts hold."""
    text, found = "\n".join(texts), {}
    wanted: dict[tuple[int, int], list[Fingerprint]] = defaultdict(list)
    # For each length of a run, the lengths of the anchors that it may hold.
    fitting: dict[int, set[int]] = defaultdict(set)
    plain = plaintexts if plaintexts and len(plaintexts) <= _MAX_PLAIN_SEARCHES else {}
    for each in known:
        if each in plain:
            if plain[each] in text:
                found[plain[each]] = each.kind
            continue
        wanted[each.anchor_length, each.anchor_check].append(each)
        for stuck in range(_MAX_AFFIX + 1):
            fitting[each.anchor_length + stuck].add(each.anchor_length)
    if not wanted:
        return found
    data = _encoded(text)
    runs = {run for run in data.translate(_TO_RUNS).split() if len(run) in fitting}
    anchors = {part for run in runs for n in fitting[len(run)] for part in (run[:n], run[-n:])}
    for anchor in anchors:
        for each in wanted.get((len(anchor), _checksum(anchor)), ()):
            found.update(_value_around(anchor, each, data))
    return found


def _value_around(anchor: bytes, wanted: Fingerprint, data: bytes) -> Values:
    at = data.find(anchor, wanted.anchor_start)
    while at >= 0:
        value = data[at - wanted.anchor_start : at - wanted.anchor_start + wanted.length]
        if _hash(value) == wanted.hash:
            return {value.decode(errors="replace"): wanted.kind}
        at = data.find(anchor, at + len(anchor))
    return {}


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _checksum(anchor: bytes) -> int:
    return zlib.crc32(anchor) & 0xFFFF


def _hash(value: bytes) -> bytes:
    return blake2b(value, digest_size=5).digest()
