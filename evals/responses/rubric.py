"""The rubric: a plugin's own words for its lens, its classes and its overclaims."""

import re
import unicodedata
from functools import cache
from typing import Annotated, Literal

from ctxstats.evals.cases import label_text
from ctxstats.evals.time_limit import time_limit
from msgspec import Meta, Struct

_MAX_TERM_LENGTH = 10_000

Phrase = Annotated[str, Meta(pattern=r"\S", max_length=_MAX_TERM_LENGTH)]
Label = str | bool | int

_GAP = r"[*_`]{0,3}\s+[*_`]{0,3}"


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Pattern(_Table, frozen=True):
    pattern: Annotated[str, Meta(max_length=_MAX_TERM_LENGTH)]

    def __post_init__(self) -> None:
        if fault := _pattern_problem(self.pattern):
            raise ValueError(f"`{self.pattern}` {fault}")


Term = Phrase | Pattern
Terms = Annotated[tuple[Term, ...], Meta(min_length=1)]


class Negation(_Table, frozen=True):
    cues: Terms
    within: Annotated[int, Meta(ge=0, le=50)] = 6
    """The most words between a cue and what it denies."""
    ends: tuple[Term, ...] = ()
    joins: tuple[Term, ...] = ()


class Activation(_Table, frozen=True):
    any: Terms
    label: str = "expected"
    wanted: tuple[Label, ...] = (True,)
    unwanted: tuple[Label, ...] = (False,)
    negation: Negation | None = None

    def __post_init__(self) -> None:
        if set(map(label_text, self.wanted)) & set(map(label_text, self.unwanted)):
            raise ValueError("`wanted` and `unwanted` share a value")


class ClassRule(_Table, frozen=True):
    """With neither list, every answer is right."""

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


@cache
def compiled(term: Term, whole_words: bool = False) -> re.Pattern[str]:
    """A phrase is found across a line break or emphasis, and with either kind of apostrophe."""
    if isinstance(term, Pattern):
        source = term.pattern
    else:
        source = re.sub("['’]", "['’]", _GAP.join(map(re.escape, term.split())))
        source = rf"(?<!\w){source}(?!\w)" if whole_words else source
    return _compile(source)


def _compile(source: str) -> re.Pattern[str]:
    return re.compile(unicodedata.normalize("NFC", source), re.IGNORECASE | re.MULTILINE)


@cache
def _pattern_problem(pattern: str) -> str | None:
    """Remembered, since a rubric with a mistake is read again to find its line."""
    try:
        with time_limit():
            return "matches even an empty answer" if _compile(pattern).search("") else None
    except (re.error, OverflowError) as error:
        return f"is not a regular expression ({error})"
    except (TimeoutError, RecursionError, MemoryError):
        return "has too many repeats or groups inside each other"
