"""Finding a rubric's terms in an answer, and telling a denial from a claim.

A cue denies a term that comes within a few words after it, unless a sentence, a clause or one of
the rubric's `ends` comes between. A denial carries on along a list: "not A, B or C".
"""

import re
from collections.abc import Iterable

from ctxstats.evals.responses.rubric import Negation, Pattern, Term, compiled
from msgspec import Struct

_AROUND = 30
_LOOK_BACK = 1000
_BREAK = re.compile(r"[.!?][^\w\s.!?]*\s|[;:|—–。]|\s-+\s|\n\s*(?:\n|[*+#•]|\d+\))")
_WORD = re.compile(r"\w[\w'’-]*")
_ASIDE = re.compile(r"^\s*,[^,.!?\n]*,|\([^()]*\)")
# A heading, or a line before a capital, ends with no full stop. A wrapped sentence goes on.
_ENDED_LINE = re.compile(r"^[ \t]*#.*\n|\n(?=[ \t]*[A-Z])", re.MULTILINE)


class TermMatch(Struct, frozen=True):
    text: str
    quote: str
    """With the words around it."""
    negated_by: str | None


def find(terms: Iterable[Term], text: str, negation: Negation | None) -> list[TermMatch]:
    """In the order of the text."""
    matches = sorted(_matches(terms, text), key=re.Match.span)
    found: list[TermMatch] = []
    for index, match in enumerate(matches):
        cue = None
        if negation:
            reach = _reach(match)
            cue = _cue(negation, text[reach : match.start()])
            follows = found and not cue and matches[index - 1].end() > reach
            carried = found[-1].negated_by if follows else None
            if carried and _joins(negation, text[matches[index - 1].end() : match.start()]):
                cue = carried
        found.append(TermMatch(match[0], _quote(match), cue))
    return found


def _matches(terms: Iterable[Term], text: str, whole_words: bool = False) -> list[re.Match[str]]:
    matches: list[re.Match[str]] = []
    for term in terms:
        try:
            matches += (m for m in compiled(term, whole_words).finditer(text) if m[0])
        except (TimeoutError, MemoryError) as error:
            cause = str(error) or "ran out of memory"
            source = term.pattern if isinstance(term, Pattern) else term
            raise TimeoutError(f"{cause}, and was stopped at the term `{source}`") from error
    return matches


def _reach(match: re.Match[str]) -> int:
    """The earliest place from which a cue can deny it."""
    start = max(0, match.start() - _LOOK_BACK)
    ended = _ENDED_LINE.finditer(match.string, start, match.start() + 1)
    return max((line.end() for line in ended), default=start)


def _cue(negation: Negation, before: str) -> str | None:
    for cue in sorted(_matches(negation.cues, before, True), key=re.Match.end, reverse=True):
        # "It does not, however, solve…" goes on after its aside. A cue inside one stops there.
        between = _ASIDE.sub(" ", before[cue.end() :])
        near = len(_WORD.findall(between)) <= negation.within
        if near and not {",", ")"} & set(between) and not _ends(negation, between):
            return cue[0]
    return None


def _joins(negation: Negation, between: str) -> bool:
    joins = _matches(negation.joins, between, True)
    return len(_WORD.findall(between)) <= len(joins) and not _ends(negation, between)


def _ends(negation: Negation, between: str) -> bool:
    return bool(_BREAK.search(between) or _matches(negation.ends, between, True))


def _quote(match: re.Match[str]) -> str:
    text = match.string
    start, end = max(0, match.start() - _AROUND), match.end() + _AROUND
    before, after = text[start : match.start()], text[match.end() : end]
    if start:
        before = "…" + re.sub(r"^\S*\s", "", before)
    if end < len(text):
        after = re.sub(r"\s\S*\Z", "", after) + "…"
    return before + match[0] + after
