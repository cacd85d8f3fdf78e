"""Know a secret again where its session repeats it with no name, without keeping the secret."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

from .span import MARK, WHOLE_MARK, Span
from .values import has_random_run, is_key_like

_RUN = re.compile(r"[^\W_]{3,}")
_BETWEEN_PARTS = re.compile(rf"[\s;]+|=(?=\w)|{WHOLE_MARK.pattern}")
_SHORTEST, _LONGEST = 6, 2_000
_SHORTEST_PHRASE, _SHORTEST_NUMBER = 16, 8
_PLAIN = re.compile(r"[A-Za-z ._/-]+|[\d.]+")

Values = Mapping[str, str]
"""Secrets in clear, each with its kind. They are only ever in memory."""


class Fingerprint(NamedTuple):
    """A secret's length and short hash. Its anchor is its longest run of letters and digits."""

    digest: bytes
    kind: str
    length: int
    anchor_start: int
    anchor_length: int
    anchor_check: int


def worth_knowing(text: str, span: Span) -> list[str]:
    """Return the forms of a secret that can't be an ordinary word, as `postgres` can."""
    value = text[span.start : span.end]
    if not _SHORTEST <= len(value) <= _LONGEST or "\n" in value:
        return []
    # A cookie header or a phrase may be repeated in part.
    parts = [part for part in _BETWEEN_PARTS.split(value) if is_key_like(part)]
    if span.guessed or span.kind == "cookie":
        is_distinct = is_key_like(value)
    else:
        enough = _SHORTEST_NUMBER if value.isdigit() else _SHORTEST_PHRASE
        is_phrase = span.kind == "password" and len(value) >= enough
        is_distinct = is_phrase or has_random_run(value) or not _PLAIN.fullmatch(value)
    return [value, *parts] if is_distinct and MARK not in value and _RUN.search(value) else parts


def mask(text: str, values: Values) -> str:
    for value in sorted((each for each in values if each in text), key=len, reverse=True):
        text = text.replace(value, f"{MARK}{values[value]}]")
    return text


def fingerprint(value: str, kind: str) -> Fingerprint:
    anchor = max(_RUN.finditer(value), key=lambda run: len(run[0]))
    digest = _digest(value)
    return Fingerprint(digest, kind, len(value), anchor.start(), len(anchor[0]), _check(anchor[0]))


def recognise(known: Iterable[Fingerprint], texts: Sequence[str]) -> Values:
    """Return the secrets among `known` that these texts hold."""
    wanted: dict[int, dict[int, list[Fingerprint]]] = defaultdict(lambda: defaultdict(list))
    for each in known:
        wanted[each.anchor_length][each.anchor_check].append(each)
    if not wanted:
        return {}
    whole = "\n".join(texts)
    found: dict[str, str] = {}
    for run in set(re.findall(rf"[^\W_]{{{min(wanted)},}}", whole)):
        for length, by_check in wanted.items():
            # Something may be stuck to one end of it, as in `-pSECRET` or `\nSECRET`.
            for anchor in {run[:length], run[-length:]} if length <= len(run) else ():
                for each in by_check.get(_check(anchor), ()):
                    found.update(_values_around(anchor, each, whole))
    return found


def _values_around(anchor: str, wanted: Fingerprint, text: str) -> Values:
    at = text.find(anchor, wanted.anchor_start)
    while at >= 0:
        value = text[at - wanted.anchor_start : at - wanted.anchor_start + wanted.length]
        if _digest(value) == wanted.digest:
            return {value: wanted.kind}
        at = text.find(anchor, at + len(anchor))
    return {}


def _check(anchor: str) -> int:
    return zlib.crc32(anchor.encode()) & 0xFFFF


def _digest(value: str) -> bytes:
    return blake2b(value.encode(errors="replace"), digest_size=5).digest()
