"""The rubric file: the terms that show a plugin's lens, its classes and its overclaims.

The lens is the point of view that the plugin adds to an answer, such as a licence check.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from re import _parser  # type: ignore[attr-defined]
from typing import Annotated, Literal, cast

import regex
from ctxstats.evals.cases import label_text
from msgspec import Meta, Struct

_MAX_TERM_LENGTH = 10_000
_MAX_UNROLLED_SIZE = 500_000
_TOO_COMPLEX = "has too many repeats or groups inside each other"
_FLAGS = int(re.IGNORECASE | re.MULTILINE)

Phrase = Annotated[str, Meta(pattern=r"\S", max_length=_MAX_TERM_LENGTH)]
Label = str | bool | int

_GAP = r"[*_`]{0,3}\s+[*_`]{0,3}"


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Pattern(_Table, frozen=True):
    pattern: Annotated[str, Meta(max_length=_MAX_TERM_LENGTH)]

    def __post_init__(self) -> None:
        if problem := _pattern_problem(self.pattern):
            raise ValueError(f"`{self.pattern}` {problem}")


Term = Phrase | Pattern
Terms = Annotated[tuple[Term, ...], Meta(min_length=1)]


class Negation(_Table, frozen=True):
    """The words that deny a term. `matching.py` explains how they apply."""

    cues: Terms
    within: Annotated[int, Meta(ge=0, le=50)] = 6
    """The most words between a cue and what it denies."""
    ends: tuple[Term, ...] = ()
    joins: tuple[Term, ...] = ()


class Activation(_Table, frozen=True):
    """The terms that show the lens, and the label that says when it is wanted."""

    any: Terms
    label: str = "expected"
    wanted: tuple[Label, ...] = (True,)
    unwanted: tuple[Label, ...] = (False,)
    negation: Negation | None = None

    def __post_init__(self) -> None:
        if set(map(label_text, self.wanted)) & set(map(label_text, self.unwanted)):
            raise ValueError("`wanted` and `unwanted` share a value")


class ClassRule(_Table, frozen=True):
    """The terms that an answer of one class must and must not have. Both may be empty."""

    any: tuple[Term, ...] = ()
    none: tuple[Term, ...] = ()


class Boundary(_Table, frozen=True):
    classes: Annotated[dict[str, ClassRule], Meta(min_length=1)]
    label: str = "class"
    negation: Negation | None = None


class Overclaim(_Table, frozen=True):
    any: Terms
    negation: Negation | None = None


class Rubric(_Table, frozen=True):
    activation: Activation
    boundary: Boundary | None = None
    overclaim: Overclaim | None = None
    counter: Literal["words", "characters", "estimated_tokens"] = "words"


def find_term(
    term: Term, text: str, timeout: float, *, whole_words: bool = False
) -> Iterator[re.Match[str]]:
    """Yield a term's matches. A user's pattern raises TimeoutError after `timeout` seconds."""
    if not isinstance(term, Pattern):
        return phrase_pattern(term, whole_words).finditer(text)
    source = unicodedata.normalize("NFC", term.pattern)
    return cast(Iterator[re.Match[str]], regex.finditer(source, text, _FLAGS, timeout=timeout))


@cache
def phrase_pattern(phrase: str, whole_words: bool = False) -> re.Pattern[str]:
    """Compile a phrase to match across line breaks and emphasis, with either apostrophe."""
    source = re.sub("['’]", "['’]", _GAP.join(map(re.escape, phrase.split())))
    source = rf"(?<!\w){source}(?!\w)" if whole_words else source
    return re.compile(unicodedata.normalize("NFC", source), _FLAGS)


def _pattern_problem(pattern: str) -> str | None:
    """Return why a pattern can't be used, or None. Its syntax is that of Python's `re`."""
    source = unicodedata.normalize("NFC", pattern)
    try:
        re.compile(source, _FLAGS)
        if _unrolled_size(_parser.parse(source, _FLAGS)) > _MAX_UNROLLED_SIZE:
            return _TOO_COMPLEX
        found = regex.search(source, "", _FLAGS, timeout=1)
    except (re.error, regex.error, OverflowError) as error:
        return f"is not a regular expression ({error})"
    except (TimeoutError, RecursionError, MemoryError):
        return _TOO_COMPLEX
    return "matches even an empty answer" if found else None


def _unrolled_size(node: object) -> int:
    """Return the size of a parsed pattern once its repeats are written out.

    `regex` writes them out as it compiles, and no timeout stops that: `(a{99999}){99999}` would
    use up all memory.
    """
    if not isinstance(node, tuple | list | _parser.SubPattern):
        return 1
    if len(node) == 2 and str(node[0]) in ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT"):
        at_least, _, body = node[1]
        return int(at_least + 1) * max(_unrolled_size(body), 1)
    return sum(map(_unrolled_size, node))
