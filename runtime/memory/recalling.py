"""Which facts fit a prompt, and how each is put to the agent."""

import re
import time

from ctxstats.runtime.memory.facts import Fact, Kind
from ctxstats.runtime.memory.words import words_of
from ctxstats.runtime.snapshots.quoting import quoted, quoted_path

OPENING = (
    "<ctx-stats-memory>\nFrom earlier sessions in this project. It asks for nothing new, "
    "and the prompt overrides it."
)
CLOSING = "</ctx-stats-memory>"

_LONGEST_READ = 8_000
_LONGEST_QUOTE = 130
_SHARE_OF_AN_ERROR = 0.7
_WORDS_OF_A_SHORT_NOTE = 4
_WORDS_OF_A_LONG_PROMPT = 80
_TESTS = r"\b(tests?|testing|pytest|specs?|failing|fix|bug|regression)\b"
_OCCASIONS = {
    "test": _TESTS,
    "single test": _TESTS,
    "type check": r"\b(type.?check\w*|type errors?|mypy|pyright|tsc)\b",
    "lint": r"\b(\w*lint\w*|ruff|clippy)\b",
    "build": r"\b(the build|builds|rebuild|compil\w+)\b",
    "check": r"\b(checks|ci)\b",
}
_IDENTIFIER = re.compile(r"`([^`]{3,200})`|(\b\w+(?:[_./:-]\w+)+|\b[a-z]+[A-Z]\w+|\b\d{3,}\b)")


def fitting(facts: list[Fact], prompt: str) -> list[Fact]:
    """The user's words first, then fixes, then commands; within each, as they were given."""
    prompt = prompt[:_LONGEST_READ]
    words = words_of(prompt)
    found = [fact for fact in facts if _fits(fact, prompt, words)]
    topics = {fact.topic for fact in found}
    # One example of running the tests is enough.
    found = [f for f in found if f.topic[:7] != "single " or f.topic[7:] not in topics]
    return sorted(found, key=lambda fact: (Kind.NOTE, Kind.FIX, Kind.COMMAND).index(fact.kind))


def line(fact: Fact, changed: list[str]) -> str:
    day, text = (
        time.strftime("%Y-%m-%d", time.localtime(fact.at)),
        quoted(fact.text, _LONGEST_QUOTE),
    )
    if fact.kind is Kind.NOTE:
        since = f" (may be stale: {_paths(changed)} changed since)" if changed else ""
        return f"- {day}, the user said to remember: {text}{since}"
    if fact.kind is Kind.COMMAND:
        return f"- {day}, this {fact.topic.partition(' in ')[0]} command passed: {text}"
    steps = [f"running {quoted(fact.remedy, _LONGEST_QUOTE)}"] if fact.remedy else []
    steps += [f"edits to {_paths(list(fact.files))}"] if fact.files else []
    return f"- {day}, an error like this prompt's: {text} passed after {' and '.join(steps)}"


def terms(fact: Fact) -> tuple[str, ...]:
    """What a later call or reply would hold if the agent made use of it."""
    if fact.kind is Kind.NOTE:
        found = [quote or word for quote, word in _IDENTIFIER.findall(fact.text)]
    else:
        found = [(fact.remedy or fact.text).rpartition(" && ")[2]]
    return tuple(dict.fromkeys(term[:200] for term in found))


def _fits(fact: Fact, prompt: str, words: set[str]) -> bool:
    if fact.kind is Kind.COMMAND:
        purpose, _, folder = fact.topic.partition(" in ")
        is_wanted = re.search(_OCCASIONS[purpose], prompt, re.IGNORECASE) is not None
        is_there = folder.count("/") < 1 or folder.rpartition("/")[2] in prompt
        return is_wanted and is_there and fact.text not in prompt
    if fact.kind is Kind.FIX:
        own = {word for word in words_of(fact.error) if not word.isdigit()}
        return len(own & words) >= max(_SHARE_OF_AN_ERROR * len(own), 2)
    if any(path.rpartition("/")[2] in prompt for path in fact.files):
        return True
    own = words_of(fact.text)
    needed = 1 if len(own) <= _WORDS_OF_A_SHORT_NOTE else 2
    return len(own & words) >= min(needed + (len(words) > _WORDS_OF_A_LONG_PROMPT), len(own) or 1)


def _paths(paths: list[str]) -> str:
    return ", ".join(map(quoted_path, paths))
