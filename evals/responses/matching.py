"""Find a rubric's terms in an answer, and tell a denial from a claim.

A cue denies a term that comes within a few words after it, unless a sentence, a clause or one of
the rubric's `ends` comes between. A denial carries on along a list: "not A, B or C".
"""

import re
import time
from collections.abc import Iterable

from msgspec import Struct

from .rubric import Negation, Pattern, Term, find_term

MAX_SECONDS = 5.0

_QUOTE_CONTEXT = 30
_LOOK_BACK = 1000
_BREAK = re.compile(r"[.!?][^\w\s.!?]*\s|[;:|—–。]|\s-+\s|\n\s*(?:\n|[*+#•]|\d+\))")
_WORD = re.compile(r"\w[\w'’-]*")
_ASIDE = re.compile(r"^\s*,[^,.!?\n]*,|\([^()]*\)")
# A heading, or a line before a capital, ends with no full stop. A wrapped sentence goes on.
_ENDED_LINE = re.compile(r"^[ \t]*#.*\n|\n(?=[ \t]*[A-Z])", re.MULTILINE)


class TermMatch(Struct, frozen=True):
    text: str
    quote: str
    """The match with the words around it."""
    negated_by: str | None


class TermFinder:
    """Finds terms in answers, and raises TimeoutError once it has taken `MAX_SECONDS` in all."""

    def __init__(self) -> None:
        self._deadline = time.monotonic() + MAX_SECONDS

    def find(self, terms: Iterable[Term], text: str, negation: Negation | None) -> list[TermMatch]:
        """Return the matches in the order of the text, each with the cue that denies it."""
        matches = sorted(self._matches(terms, text), key=lambda match: match.span())
        found: list[TermMatch] = []
        for index, match in enumerate(matches):
            cue = None
            if negation:
                start, previous_end = _earliest_cue(match), matches[index - 1].end()
                cue = self._cue(negation, text[start : match.start()])
                follows = found and not cue and previous_end > start
                carried = found[-1].negated_by if follows else None
                if carried and self._joins(negation, text[previous_end : match.start()]):
                    cue = carried
            found.append(TermMatch(match[0], _quote(match), cue))
        return found

    def _matches(
        self, terms: Iterable[Term], text: str, *, whole_words: bool = False
    ) -> list[re.Match[str]]:
        matches: list[re.Match[str]] = []
        for term in terms:
            try:
                for match in find_term(term, text, self._time_left(), whole_words):
                    self._time_left()  # A phrase has no timeout, and can match millions of times.
                    if match[0]:
                        matches.append(match)
            except (TimeoutError, MemoryError) as error:
                is_slow = isinstance(error, TimeoutError)
                cause = f"took more than {MAX_SECONDS:g} s" if is_slow else "ran out of memory"
                source = term.pattern if isinstance(term, Pattern) else term
                raise TimeoutError(f"{cause}, and was stopped at the term `{source}`") from error
        return matches

    def _time_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def _cue(self, negation: Negation, before: str) -> str | None:
        """Return the nearest cue in `before` that denies what follows it."""
        cues = self._matches(negation.cues, before, whole_words=True)
        for cue in sorted(cues, key=lambda cue: cue.end(), reverse=True):
            # "It does not, however, solve…" goes on after its aside. A cue inside one stops there.
            between = _ASIDE.sub(" ", before[cue.end() :])
            near = len(_WORD.findall(between)) <= negation.within
            if near and not {",", ")"} & set(between) and not self._ends_denial(negation, between):
                return cue[0]
        return None

    def _joins(self, negation: Negation, between: str) -> bool:
        """Return whether the text between two terms only joins them in a list."""
        joins = self._matches(negation.joins, between, whole_words=True)
        only_joins = len(_WORD.findall(between)) <= len(joins)
        return only_joins and not self._ends_denial(negation, between)

    def _ends_denial(self, negation: Negation, between: str) -> bool:
        is_broken = _BREAK.search(between)
        return bool(is_broken or self._matches(negation.ends, between, whole_words=True))


def _earliest_cue(match: re.Match[str]) -> int:
    """Return the earliest position from which a cue can deny the match."""
    start = max(0, match.start() - _LOOK_BACK)
    ended = _ENDED_LINE.finditer(match.string, start, match.start() + 1)
    return max((line.end() for line in ended), default=start)


def _quote(match: re.Match[str]) -> str:
    text = match.string
    start, end = max(0, match.start() - _QUOTE_CONTEXT), match.end() + _QUOTE_CONTEXT
    before, after = text[start : match.start()], text[match.end() : end]
    if start:
        before = "…" + re.sub(r"^\S*\s", "", before)
    if end < len(text):
        after = re.sub(r"\s\S*\Z", "", after) + "…"
    return before + match[0] + after
