"""What a judge reads: passages of stored, and so redacted, text, within a bound."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ctxstats.events.excerpt import clip
from ctxstats.events.measures import content_hash

SECTION_CHARACTERS = 24_000

_LEAST_OF_A_PASSAGE = 400
_LONGEST_SOURCE = 120


class NothingToJudgeError(Exception):
    """Why a session lacks what this judge needs."""


class Passage(NamedTuple):
    source: str
    text: str
    """Empty if it is not stored."""


@dataclass(frozen=True)
class Material:
    sections: dict[str, list[Passage]]
    partial: bool
    """Some text was cut, or is not stored."""
    other_session: str | None = None

    @classmethod
    def of(cls, other_session: str | None = None, **whole: Sequence[Passage]) -> "Material":
        sections = {name: _bounded(passages) for name, passages in whole.items()}
        partial = any(sections[name] != list(passages) for name, passages in whole.items())
        return cls(sections, partial, other_session)

    @property
    def as_table(self) -> dict[str, list[dict[str, str]]]:
        return {name: [each._asdict() for each in own] for name, own in self.sections.items()}

    @property
    def as_data(self) -> str:
        """JSON, which no passage can break out of."""
        # The client would attach the file that an @ in a prompt names.
        return json.dumps(self.as_table, ensure_ascii=False, indent=1).replace("@", "\\u0040")

    @property
    def digest(self) -> str:
        return content_hash(self.as_data)

    def holds(self, quote: str, section: str | None = None) -> bool:
        """Within one passage, whatever its line breaks and indentation."""
        wanted = spaced(quote)
        chosen = [self.sections[section]] if section else self.sections.values()
        return any(wanted in spaced(each.text) for passages in chosen for each in passages)


def spaced(text: str) -> str:
    return " ".join(text.split())


def _bounded(passages: Sequence[Passage]) -> list[Passage]:
    """Long passages are shortened first. If that is not enough, the middle ones go."""
    kept = [Passage(each.source[-_LONGEST_SOURCE:], each.text) for each in passages if each.text]
    longest = SECTION_CHARACTERS
    while longest > _LEAST_OF_A_PASSAGE and _size(kept, longest) > SECTION_CHARACTERS:
        longest = max(longest * 9 // 10, _LEAST_OF_A_PASSAGE)
    if _size(kept, longest) > SECTION_CHARACTERS:
        head, tail = _fitting(kept, longest), _fitting(kept[::-1], longest)
        gap = Passage(f"{len(kept) - head - tail} passages left out", "…")
        kept = [*kept[:head], gap, *kept[-tail:]]
    return [
        each._replace(text=clip(each.text, longest)) if len(each.text) > longest else each
        for each in kept
    ]


def _size(passages: Sequence[Passage], longest: int) -> int:
    markup = len('{"source": "", "text": ""},') + 12
    return sum(markup + len(each.source) + min(len(each.text), longest) for each in passages)


def _fitting(passages: Sequence[Passage], longest: int) -> int:
    """How many of the first fill half a section."""
    count = 0
    while _size(passages[: count + 1], longest) <= SECTION_CHARACTERS // 2:
        count += 1
    return count
