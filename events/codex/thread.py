"""Whose rollout this is, and the names of its lines.

Lines have no ids, and a fork replays its parent's under new timestamps. So a line is named by
what a replay keeps: the thread that the family descends from, the turn, and the line's content.
Copies then share a name, and the store decides who owns them.
"""

from typing import Any

from msgspec import Struct

from ..recent import remember
from ..sizes import digest
from ..types import MAIN
from . import wire


class Thread(Struct):
    id: str = ""
    session: str = ""
    """For a subagent, its parent's."""
    forked_from: str = ""
    family: str = ""
    turn: str = ""
    last_request: str = ""
    """Stands in for the turn where a client names none."""
    repeats: dict[str, int] = {}
    inherited_lines: int = 0
    """How many lines a subagent was handed of its parent's conversation."""

    @property
    def agent(self) -> str:
        return MAIN if self.id == self.session else self.id

    @property
    def origin(self) -> str:
        # Nothing marks the end of a replay. On a line that nobody shares, an origin is ignored.
        return "" if self.forked_from == self.session else self.forked_from

    def begin(self, meta: wire.SessionMeta) -> None:
        parent = meta.parent_thread_id or _spawn(meta).get("parent_thread_id")
        # Only `session_id` leads from a subagent's subagent to the top.
        top = meta.session_id if meta.session_id != meta.id else None
        self.id = meta.id
        self.session = top or str(parent) if parent else meta.id
        self.forked_from = meta.forked_from_id or ""
        self.inherited_lines = meta.subagent_history_start_ordinal or 0

    def descend_from(self, meta: wire.SessionMeta) -> None:
        """A replay begins with each ancestor's description, the oldest last."""
        self.family = meta.forked_from_id or meta.id

    def enter_turn(self, turn: str | None) -> None:
        if turn and turn != self.turn:
            self.turn = turn
            self.repeats.clear()

    def name(self, content: str) -> str:
        """The same for the same content within a turn."""
        return self._name(self.turn or self.last_request, content)

    def next_name(self, content: str) -> str:
        """A new one each time: a person may well type "continue" twice."""
        name = self.name(content)
        count = self.repeats.get(name, 0)
        remember(self.repeats, name, count + 1)
        return f"{name}.{count}" if count else name

    def request_name(self, totals: str) -> str:
        self.last_request = self._name(self.turn, totals)
        return self.last_request

    def _name(self, within: str, content: str) -> str:
        # Two digests, since one is too short to be unique across a whole history.
        return digest(f"{self.family} {within}")[:6] + digest(f"{self.family} {within} {content}")


def agent_type(meta: wire.SessionMeta) -> str:
    kind = _subagent(meta)
    if isinstance(kind, dict):
        kind = kind.get("other")
    return str(meta.agent_role or _spawn(meta).get("agent_role") or kind or "default")


def _subagent(meta: wire.SessionMeta) -> object:
    return meta.source.get("subagent") if isinstance(meta.source, dict) else None


def _spawn(meta: wire.SessionMeta) -> dict[str, Any]:
    kind = _subagent(meta)
    spawn = kind.get("thread_spawn") if isinstance(kind, dict) else None
    return spawn if isinstance(spawn, dict) else {}
