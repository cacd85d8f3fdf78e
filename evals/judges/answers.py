"""Parse a judge's answer, and check its quotes against the passages that it was given."""

import json
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from ...core.userfiles import parse_json
from ...events.excerpt import clip
from ...events.reports import Quotation, Void
from .judge_input import JudgeInput, collapse_spaces

LEVELS = (0, 0.25, 0.5, 0.75, 1)
MIN_QUOTE_LENGTH = 12

_MAX_QUOTES = 40
_MAX_SHOWN = 300
_MAX_ANSWER_LENGTH = 1_000_000  # A longer answer gets no score.

T = TypeVar("T")
Words = Annotated[str, Meta(pattern=r"\S")]


class Verdict(Struct, kw_only=True):
    """A judge's score with its reasons, or why its answer does not count."""

    score: float | None = None
    void: Void | None = None
    rationale: str
    """The judge's reasons or, if the answer is void, what was wrong with it."""
    quotes: tuple[Quotation, ...] = ()


class VoidError(Exception):
    def __init__(self, void: Void, problem: str) -> None:
        self.verdict = Verdict(void=void, rationale=problem)


class _Level(Struct):
    rationale: Words
    score: float | None
    quotes: Annotated[list[str], Meta(max_length=_MAX_QUOTES)] = []


class _Claim(Struct):
    claim: str
    support: str | None


class _Claims(Struct):
    rationale: Words
    claims: Annotated[list[_Claim], Meta(max_length=_MAX_QUOTES)]


def read_level(text: str, passages: JudgeInput) -> Verdict:
    """Parse an answer that picks a level of the rubric, with quotes as evidence."""
    answer = _decoded(text, _Level)
    if answer.score is None:
        return Verdict(void="declined", rationale=answer.rationale)
    if answer.score not in LEVELS:
        raise VoidError("malformed", f"{answer.score:g} is not one of the rubric's levels.")
    if not answer.quotes:
        raise VoidError("no_quote", "Its list of quotes was empty.")
    quotes = tuple(Quotation(text=_verify_quote(quote, passages)) for quote in answer.quotes)
    return Verdict(score=answer.score, rationale=answer.rationale, quotes=quotes)


def read_claims(text: str, passages: JudgeInput) -> Verdict:
    """Parse an answer that lists claims, and score it as the share that has support.

    A claim can't be its own support, or count twice.
    """
    answer = _decoded(text, _Claims)
    if not answer.claims:
        return Verdict(void="declined", rationale=answer.rationale)
    if len({collapse_spaces(each.claim) for each in answer.claims}) < len(answer.claims):
        raise VoidError("malformed", "It listed a claim twice.")
    quotes = []
    for each in answer.claims:
        claim = _verify_quote(each.claim, passages, "replies")
        if each.support is None:
            quotes.append(Quotation(text=claim, role="unsupported claim"))
        else:
            support = _verify_quote(each.support, passages, "context")
            quotes.append(Quotation(text=claim, role="supported claim"))
            quotes.append(Quotation(text=support, role="support"))
    score = sum(each.support is not None for each in answer.claims) / len(answer.claims)
    return Verdict(score=score, rationale=answer.rationale, quotes=tuple(quotes))


def _decoded(text: str, shape: type[T]) -> T:
    if len(text) > _MAX_ANSWER_LENGTH:
        raise VoidError("malformed", f"It is longer than {_MAX_ANSWER_LENGTH:,} characters.")
    try:
        value = parse_json(_without_code_fence(text))
        # Half a surrogate pair can't be stored.
        encoded = json.dumps(value, ensure_ascii=False).encode(errors="replace")
        return msgspec.json.decode(encoded, type=shape)
    except msgspec.DecodeError as error:
        raise VoidError("malformed", str(error).replace("`$.", "`") + ".") from error
    except ValueError as error:
        problem = f"It is not one JSON object: {clip(text, _MAX_SHOWN)}"
        raise VoidError("malformed", problem) from error


def _without_code_fence(text: str) -> str:
    if text.lstrip().startswith("{"):
        return text
    return text.partition("```")[2].rpartition("```")[0].removeprefix("json")


def _verify_quote(quote: str, passages: JudgeInput, section: str | None = None) -> str:
    """Return the quote, or raise VoidError if it is too short or not in the passages."""
    if len(collapse_spaces(quote)) < MIN_QUOTE_LENGTH or not any(map(str.isalnum, quote)):
        raise VoidError("short_quote", f"Too short to be evidence: {clip(quote, _MAX_SHOWN)}")
    if not passages.contains(quote, section):
        where = f"the {section}" if section else "the session"
        raise VoidError("false_quote", f"Not found in {where}: {clip(quote, _MAX_SHOWN)}")
    return quote
