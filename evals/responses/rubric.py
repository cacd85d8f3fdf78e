"""The rubric file: the terms that show a plugin's lens, its classes and its overclaims.

The lens is the point of view that the plugin adds to an answer, such as a licence check.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Literal, cast

import regex
from msgspec import Meta, Struct

from ...core.patterns import compile_pattern
from ..cases import label_text

_MAX_TERM_LENGTH = 10_000  # A longer term is refused.
_FLAGS = int(re.IGNORECASE | re.MULTILINE)

Phrase = Annotated[str, Meta(pattern=r"\S", max_length=_MAX_TERM_LENGTH)]
Label = str | bool | int

_GAP = r"[*_`]{0,3}\s+[*_`]{0,3}"


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Pattern(_Table, frozen=True):
    pattern: Annotated[str, Meta(max_length=_MAX_TERM_LENGTH)]

    def __post_init__(self) -> None:
        source = unicodedata.normalize("NFC", self.pattern)
        compile_pattern(source, _FLAGS)
        try:
            if regex.search(source, "", _FLAGS, timeout=1):
                raise ValueError(f"`{source}` matches even an empty answer")
        except regex.error as error:
            raise ValueError(f"`{source}` is not a regular expression ({error})") from error
        except (TimeoutError, RecursionError, MemoryError, OverflowError) as error:
            raise ValueError(f"`{source}` has too many repeats or groups") from error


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


def find_term(term: Term, text: str, timeout: float, whole_words: bool) -> Iterator[re.Match[str]]:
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
