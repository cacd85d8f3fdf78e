"""Guesses, for an MCP tool that no profile describes, whether it searches and what it found."""

import re
from collections.abc import Mapping

from msgspec.json import decode

from .plain_text import word_set
from .types import Searched

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SEARCH_VERBS = word_set("search websearch find grep ripgrep lookup recall")
# `query` alone may run SQL, and `retrieve` may get one thing by its id.
_VAGUE_VERBS = word_set("query retrieve")
_SEARCHED_THINGS = word_set("docs documentation documents knowledge memory memories")
_CHANGING_VERBS = word_set(
    "add build clear create delete edit insert modify rebuild remove replace save set update write"
)
_QUERY_WORDS = word_set("q query queries search keyword keywords")
_SOUGHT_WORDS = _QUERY_WORDS | word_set(
    "cql jql name pattern phrase question regex symbol term terms text topic"
)

_LONGEST_EMPTY_ANSWER = 4_000
_LONGEST_EMPTY_PROSE = 1_000
_DEEPEST = 4
_THINGS = "(?:results?|match(?:es)?|hits?|items?|records?|entries|documents?|files?)"
_NOTHING = re.compile(
    r"\W{0,8}(?:(?:sorry|search(?: complete)?d?|results?)\W{1,4})?(?:"
    rf"(?:no|0|zero) (?:[\w-]{{1,30}} ){{0,3}}?(?:{_THINGS}|found|matched|matching)\b"
    r"|(?:found|returned|showing|total(?: results)?:|results:|matches:)"
    r" (?:0|no|nothing)\b(?![.,]\d)"
    r"|nothing (?:was )?(?:found|match)|(?:not found|none)\W{0,2}\Z"
    r"|(?:i |we )?(?:could|did)(?: not|n't) find"
    r"|(?:your|the) (?:search|query)\b.{0,200}? (?:did not match|returned no|found no)"
    r"|\S{1,200} completed with no output\))",
    re.IGNORECASE,
)
_HEADING = re.compile(r"#|.{0,300}:\Z|[-=]{3,80}\Z|(?:search(?:ing)?|query)\b", re.IGNORECASE)
_FAULT = re.compile(
    r"\W{0,8}(?:\w{0,30}error\b|failed\b|unauthori[sz]ed|rate.limit)", re.IGNORECASE
)
_TOO_LARGE = "exceeds maximum allowed tokens"

# Keys are compared in lower case, without separators.
_COUNTS = word_set(
    "count total totalcount totalresults totalhits totalmatches totalsize resultcount matchcount"
    " numresults numfound nbhits"
)
_RESULTS = word_set(
    "results result items hits matches data records entries documents content output"
)
_ABOUT_THE_SEARCH = word_set(
    "query queries filter filters params parameters request fields columns sort warnings errors"
    " suggestions facets meta metadata pagination pageinfo responsemetadata links"
)


def looks_like_search(tool: str, inputs: Mapping[str, object]) -> bool:
    """Return whether the tool's name says that it searches, and an input says for what."""
    words = _words(tool)
    if words & _CHANGING_VERBS:
        return False
    if words & _SEARCH_VERBS or (words & _VAGUE_VERBS and words & _SEARCHED_THINGS):
        wanted = _SOUGHT_WORDS
    elif "list" in words:
        wanted = _QUERY_WORDS
    else:
        return False
    given = (key for key, value in inputs.items() if value and isinstance(value, str | list))
    return any(_words(key) & wanted for key in given)


def guess_search(answer: str) -> Searched | None:
    """Read a search's answer as a hit unless it is plainly empty. An error gives None."""
    found = _found_in_text(answer.strip(), 0)
    return None if found is None else Searched(1, int(found), is_guess=True)


def _words(name: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(name[:200])}


def _found_in_text(text: str, depth: int) -> bool | None:
    if len(text) > _LONGEST_EMPTY_ANSWER or _TOO_LARGE in text:
        return True
    try:
        return _found_in_json(decode(text), depth + 1)
    except (ValueError, RecursionError):
        return _found_in_prose(text)


def _found_in_prose(text: str) -> bool | None:
    """Only the first line after any headings can say "nothing": a later one may quote a result."""
    # With no text, the answer may be an image.
    if not text:
        return None
    if _FAULT.match(text):
        return False if _NOTHING.match(text.partition(": ")[2]) else None
    for line in filter(None, map(str.strip, text.split("\n"))):
        if _NOTHING.match(line):
            return len(text) > _LONGEST_EMPTY_PROSE
        if not _HEADING.match(line):
            break
    return True


def _found_in_json(value: object, depth: int) -> bool | None:
    if depth > _DEEPEST:
        return True
    if isinstance(value, str):
        return bool(value) and _found_in_text(value.strip(), depth)
    if isinstance(value, dict):
        fields = {key.lower().replace("_", "").replace("-", ""): v for key, v in value.items()}
        return _found_in_object(fields, depth)
    return bool(value)


def _found_in_object(fields: dict[str, object], depth: int) -> bool | None:
    flags = (fields.get("ok"), fields.get("success"))
    if fields.get("error") or any(flag is False for flag in flags):
        return None
    results = [value for key, value in fields.items() if key in _RESULTS]
    counts = [value for key, value in fields.items() if key in _COUNTS and isinstance(value, int)]
    if results:
        found = [_found_in_json(value, depth + 1) for value in results]
        return any(found) or (None if None in found else False)
    if counts:
        return any(counts)
    rest = {key: value for key, value in fields.items() if key not in _ABOUT_THE_SEARCH}
    if isinstance(message := rest.get("message"), str) and _NOTHING.match(message):
        return False
    # An object with an id is itself what was found, whatever empty lists it has.
    inner = [value for value in rest.values() if isinstance(value, list | dict)]
    if inner and rest.keys().isdisjoint(("id", "name", "title", "path", "url")):
        return any(_found_in_json(value, depth + 1) for value in inner)
    return bool(rest)
