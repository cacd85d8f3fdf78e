"""Whose rollout this is, the names and positions of its lines, and the thread's title.

Lines have no ids, and a fork replays its parent's under new timestamps. So a line is named by what
a replay keeps: the oldest ancestor thread, the turn, the line's content and its number among the
turn's lines of that kind. Copies then share a name, and the store decides who owns them.
"""

import re
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from ...events.jsonl import as_object, parse_time
from ...events.measures import content_hash
from ...events.types import MAIN, LogRank, Title
from . import TURN_PREFIX_LENGTH, wire

_IMPORTED_TURN = "external-import-turn-"
_UUID_7 = re.compile(r"(0[0-5][0-9a-f]{6})-([0-9a-f]{4})-7[0-9a-f]{3}-")

# Of a position's 48 bits, a file that continues another starts at a value that grows with time.
_YEAR_2025 = 1_735_689_600
_BYTES_A_SECOND = 2**19
_LAST_START = 2**48 - 2**40

_decode_entry = Decoder(wire.Named).decode


class Thread(Struct):
    """The thread that a rollout belongs to, and the state that its lines' names come from."""

    id: str = ""
    session: str = ""
    """The session's id, which for a subagent is its parent's."""
    forked_from: str = ""
    family: str = ""
    """The id of its oldest known ancestor, or else its own."""
    turn: str = ""
    last_request: str = ""
    """The latest request's name, which is used in place of the turn where a client names none."""
    counts: dict[str, int] = {}
    """How many lines of each kind the turn has had."""
    start: int = 0
    """The position of the file's first byte."""
    inherited_lines: int = 0
    """How many lines a subagent was handed of its parent's conversation."""
    in_partial_replay: bool = False
    """Whether the lines copy a parent's last turns. Such a copy starts in mid-turn and describes
    no ancestor, so its lines can't be given the names of the originals."""

    @property
    def agent(self) -> str:
        return MAIN if self.id == self.session else self.id

    @property
    def origin(self) -> str:
        # Nothing marks the end of a replay. On a line that nobody shares, an origin is ignored.
        return "" if self.forked_from == self.session else self.forked_from

    @property
    def is_importing(self) -> bool:
        """Whether the turn is Codex's copy of one from another client's session."""
        return self.turn.startswith(_IMPORTED_TURN)

    def position(self, offset: int) -> int:
        return (LogRank.AGENT_LOG if self.agent else LogRank.MAIN_LOG).position(self.start + offset)

    def begin(self, meta: wire.SessionMeta, at: float) -> None:
        self.id, self.session = meta.id, session_of(meta)
        self.forked_from = meta.forked_from_id or ""
        self.inherited_lines = meta.subagent_history_start_ordinal or 0
        self.in_partial_replay = bool(self.forked_from or _spawn(meta))
        if meta.history_base is not None:
            # A revert starts a new file, whose lines must sort after all those of the earlier ones.
            seconds = max(at - _YEAR_2025, 0)
            self.start = min(int(seconds * _BYTES_A_SECOND), _LAST_START)

    def set_ancestor(self, meta: wire.SessionMeta) -> None:
        """Note an ancestor. A replay begins with each ancestor's description, the oldest last."""
        self.family = meta.forked_from_id or meta.id
        self.in_partial_replay = False

    def enter_turn(self, turn: str | None) -> None:
        if self.in_partial_replay:
            is_earlier = 0 < uuid_time(turn or "") < uuid_time(self.id)
            self.in_partial_replay = bool(self.agent) and is_earlier
        if turn and turn != self.turn:
            self.turn = turn
            self.counts.clear()

    def name(self, content: str) -> str:
        """Return the same name for the same content within a turn."""
        return self._name(self.turn or self.last_request, content)

    def next_name(self, kind: str, content: str = "") -> str:
        """Return a new name each time. `kind` is one of a fixed few, so the state stays small."""
        self.counts[kind] = self.counts.get(kind, 0) + 1
        return self.name(f"{kind} {self.counts[kind]} {content}")

    def request_name(self, totals: str) -> str:
        self.last_request = self._name(self.turn, totals)
        return self.last_request

    def thread_wide_name(self, content: str) -> str:
        """Return the same name for the same content in any turn."""
        return self._name("", content)

    def _name(self, within: str, content: str) -> str:
        # Two hashes, since one is too short to be unique across a whole history.
        scope = f"{self.family} {within}"
        return content_hash(scope)[:TURN_PREFIX_LENGTH] + content_hash(f"{scope} {content}")


def session_of(meta: wire.SessionMeta) -> str:
    """Return the id of a thread's session, which for a subagent is its parent's."""
    parent = meta.parent_thread_id or _spawn(meta).get("parent_thread_id")
    # Only `session_id` leads from a subagent's subagent to the top.
    top = meta.session_id if meta.session_id != meta.id else None
    return (top or str(parent)) if parent else meta.id


def uuid_time(uuid: str) -> float:
    """Return the Unix time that a thread's or turn's id holds, or 0 if it holds none."""
    found = _UUID_7.match(uuid)
    return int(found[1] + found[2], 16) / 1000 if found else 0


def agent_type(meta: wire.SessionMeta) -> str:
    kind = _subagent(meta)
    if isinstance(kind, dict):
        kind = kind.get("other")
    return str(meta.agent_role or _spawn(meta).get("agent_role") or kind or "default")


def _subagent(meta: wire.SessionMeta) -> object:
    return as_object(meta.source).get("subagent")


def _spawn(meta: wire.SessionMeta) -> dict[str, Any]:
    return as_object(as_object(_subagent(meta)).get("thread_spawn"))


def rename_title(name: str, at: float, before: int) -> Title:
    """Return a rename's title. `before` is the position of the thread's last one."""
    # The position is the time, so that the last rename wins whichever file it is in.
    position = max(int(at * 1000), before + 1)
    return Title(id=content_hash(f"{position} {name}"), position=position, text=name, author="user")


def read_name_index(text: str) -> dict[str, Title]:
    """Return each thread's last name. As in Codex, a line that can't be read is passed over."""
    titles: dict[str, Title] = {}
    for line in text.split("\n"):
        with suppress(ValueError, RecursionError):
            entry = _decode_entry(line)
            if name := (entry.thread_name or "").strip():
                before = titles[entry.id].position if entry.id in titles else 0
                titles[entry.id] = rename_title(name, parse_time(entry.updated_at), before)
    return titles
