"""Reading a judge's answer, and holding its quotes against what it was given."""

import json
from typing import Annotated, TypeVar

import msgspec
from ctxstats.core.userfiles import parse_json
from ctxstats.evals.judges.material import Material, spaced
from ctxstats.events.excerpt import clip
from ctxstats.events.reports import Quotation, Void
from msgspec import Meta, Struct

LEVELS = (0, 0.25, 0.5, 0.75, 1)
SHORTEST_QUOTE = 12

_MOST_QUOTES = 40
_SHOWN = 300
_LONGEST_ANSWER = 1_000_000

T = TypeVar("T")
Words = Annotated[str, Meta(pattern=r"\S")]


class Verdict(Struct, kw_only=True):
    score: float | None = None
    void: Void | None = None
    rationale: str
    """Of an answer that is void, what was wrong with it."""
    quotes: tuple[Quotation, ...] = ()


class VoidError(Exception):
    def __init__(self, void: Void, fault: str) -> None:
        self.verdict = Verdict(void=void, rationale=fault)


class _Level(Struct):
    rationale: Words
    score: float | None
    quotes: Annotated[list[str], Meta(max_length=_MOST_QUOTES)] = []


class _Claim(Struct):
    claim: str
    support: str | None


class _Claims(Struct):
    rationale: Words
    claims: Annotated[list[_Claim], Meta(max_length=_MOST_QUOTES)]


def read_level(text: str, material: Material) -> Verdict:
    answer = _decoded(text, _Level)
    if answer.score is None:
        return Verdict(void="declined", rationale=answer.rationale)
    if answer.score not in LEVELS:
        raise VoidError("malformed", f"{answer.score:g} is not one of the rubric's levels.")
    if not answer.quotes:
        raise VoidError("no_quote", "Its list of quotes was empty.")
    quotes = tuple(Quotation(text=_found(quote, material)) for quote in answer.quotes)
    return Verdict(score=answer.score, rationale=answer.rationale, quotes=quotes)


def read_claims(text: str, material: Material) -> Verdict:
    """The score is counted here. A claim can't be its own support, or count twice."""
    answer = _decoded(text, _Claims)
    if not answer.claims:
        return Verdict(void="declined", rationale=answer.rationale)
    if len({spaced(each.claim) for each in answer.claims}) < len(answer.claims):
        raise VoidError("malformed", "It listed a claim twice.")
    quotes = []
    for each in answer.claims:
        claim = _found(each.claim, material, "replies")
        if each.support is None:
            quotes.append(Quotation(text=claim, role="unsupported claim"))
        else:
            quotes.append(Quotation(text=claim, role="supported claim"))
            quotes.append(Quotation(text=_found(each.support, material, "context"), role="support"))
    score = sum(each.support is not None for each in answer.claims) / len(answer.claims)
    return Verdict(score=score, rationale=answer.rationale, quotes=tuple(quotes))


def _decoded(text: str, shape: type[T]) -> T:
    if len(text) > _LONGEST_ANSWER:
        raise VoidError("malformed", f"It is longer than {_LONGEST_ANSWER:,} characters.")
    try:
        value = parse_json(_unfenced(text))
        # Half a surrogate pair can't be stored.
        whole = json.dumps(value, ensure_ascii=False).encode(errors="replace")
        return msgspec.json.decode(whole, type=shape)
    except msgspec.DecodeError as error:
        raise VoidError("malformed", str(error).replace("`$.", "`") + ".") from error
    except ValueError as error:
        raise VoidError("malformed", f"It is not one JSON object: {clip(text, _SHOWN)}") from error


def _unfenced(text: str) -> str:
    if text.lstrip().startswith("{"):
        return text
    return text.partition("```")[2].rpartition("```")[0].removeprefix("json")


def _found(quote: str, material: Material, section: str | None = None) -> str:
    if len(spaced(quote)) < SHORTEST_QUOTE or not any(map(str.isalnum, quote)):
        raise VoidError("short_quote", f"Too slight to be evidence: {clip(quote, _SHOWN)}")
    if not material.holds(quote, section):
        where = f"the {section}" if section else "the session"
        raise VoidError("false_quote", f"Not found in {where}: {clip(quote, _SHOWN)}")
    return quote
