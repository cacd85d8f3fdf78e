"""A change to the client's set-up that `whatif` can price and `fix` can make, and its id.

An id is a lever and a value, such as `compact-at:120k` or `no-server:github`. It says all that
the change is, so it means the same on any day and any machine.
"""

import re
from enum import StrEnum
from typing import NamedTuple

from ..core.errors import UserError
from ..core.paths import absolute_path
from ..core.server_names import spelled_in_tools

MAX_VALUE_LENGTH = 1_000
MAX_TOKENS = 100_000_000
LIFETIMES = {"5m": 300, "1h": 3_600}
"""The seconds that each kind of cache entry lasts."""

CODEX_PREFIX, CODEX_SETTING = "codex-", "model_auto_compact_token_limit"
"""How the id of Codex's one lever begins, and its key in config.toml."""

_TOKENS = re.compile(r"(\d{1,3}(?:[,_]\d{3}){1,2}|\d{1,9}(?:\.\d{1,3})?)([km]?)", re.ASCII)
_UNITS = {"": 1, "k": 1_000, "m": 1_000_000}


class Lever(StrEnum):
    COMPACT_AT = "compact-at"
    """The size of the context at which it is compacted."""
    CACHE = "cache"
    """The lifetime of the main thread's cache."""
    SUBAGENT_CACHE = "subagent-cache"
    MODEL = "model"
    SUBAGENT_MODEL = "subagent-model"
    NO_PLUGIN = "no-plugin"
    NO_SERVER = "no-server"
    """An MCP server, as the names of its tools spell it."""
    NO_SKILL = "no-skill"
    NO_AGENT = "no-agent"
    NO_MEMORY = "no-memory"
    """A memory file, by its absolute path."""

    @property
    def removes(self) -> bool:
        return self.startswith("no-")


class Change(NamedTuple):
    lever: Lever
    value: str

    @classmethod
    def compacting_at(cls, tokens: int) -> "Change":
        return cls(Lever.COMPACT_AT, str(tokens) if tokens % 1_000 else f"{tokens // 1_000}k")

    @classmethod
    def parse(cls, text: str) -> "Change":
        """Return the change that an id names. Raises UserError."""
        name, _, value = text.strip().partition(":")
        if name == CODEX_PREFIX + Lever.COMPACT_AT and (tokens := count_of_tokens(value)):
            raise UserError(
                "Only Claude Code's settings can be changed and checked for you.",
                f"Put `{CODEX_SETTING} = {tokens}` at the top of Codex's config.toml.",
            )
        if name not in set(Lever) or not value or not value.isprintable():
            raise UserError(
                f"{text[:80]!r} is not the id of a change, such as compact-at:120k.",
                "`ctx-stats advise` and `ctx-stats whatif` give the ids.",
            )
        if len(value) > MAX_VALUE_LENGTH:
            raise UserError(f"An id may have at most {MAX_VALUE_LENGTH:,} characters.")
        lever = Lever(name)
        if lever is Lever.COMPACT_AT:
            if not (tokens := count_of_tokens(value)):
                raise UserError(f"{value!r} is not a number of tokens, such as 120k.")
            return cls.compacting_at(tokens)
        if lever in (Lever.CACHE, Lever.SUBAGENT_CACHE) and value not in LIFETIMES:
            raise UserError(f"A cache lasts 5m or 1h, not {value!r}.")
        return cls(lever, value)

    @property
    def id(self) -> str:
        return f"{self.lever}:{self.value}"

    @property
    def tokens(self) -> int:
        """The value of a `COMPACT_AT`."""
        return count_of_tokens(self.value) or 0

    @property
    def may_cost_quality(self) -> bool:
        """Whether the model sees or is something else, which no replay can judge."""
        return self.lever not in (Lever.CACHE, Lever.SUBAGENT_CACHE)


def count_of_tokens(text: str) -> int | None:
    """Return the number that 120000, 120,000 or 120k spells, or None if it is none or too large."""
    if not (found := _TOKENS.fullmatch(text.strip().lower())):
        return None
    tokens = round(float(found[1].replace(",", "")) * _UNITS[found[2]])
    return tokens if 0 < tokens <= MAX_TOKENS else None


def change_named(text: str) -> Change | None:
    """Return the change, if the text begins as an id does. Raises UserError for a wrong value."""
    lever, colon, _ = text.strip().partition(":")
    return Change.parse(text) if colon and lever in set(Lever) else None


def with_whole_path(change: Change) -> Change:
    """Return the change with a memory file's path made absolute. Raises UserError."""
    if change.lever is Lever.NO_MEMORY:
        return Change.parse(f"{change.lever}:{absolute_path(change.value)}")
    return change


def as_logged(change: Change) -> Change:
    """Return the change with its plugin or server named as logs name it."""
    if change.lever is Lever.NO_PLUGIN:
        return change._replace(value=change.value.partition("@")[0])
    if change.lever is Lever.NO_SERVER:
        return change._replace(value=spelled_in_tools(change.value))
    return change
