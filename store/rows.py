"""Events and text as rows of the store, ready to be sent from a worker to the writer."""

import os
from collections import defaultdict
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import force_setattr, replace

from ..events.collector import Collector, Problem
from ..events.redaction.fingerprints import Fingerprint, fingerprint
from ..events.types import AnyEvent, LogEvent, Reply, SessionMetadata, ToolResult, ToolUse
from .blocks import FACTS
from .cjk import for_index

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(AnyEvent).decode

_SHORTEST_RANDOM_ID = 20
_SAME_AS_ID = "="  # What is stored as an event's `line` when that equals its id.

# In place of a log's mtime, so that it counts as changed when it is next seen.
UNFINISHED = -1
MISSING = -2

SESSION_EVENTS = f"SELECT copied, kind, id, at, position, {FACTS} FROM events WHERE session = ?"

Row = tuple[Any, ...]


class SourceRow(NamedTuple):
    """A log as it was when it was read, with the reader's version and where it stopped."""

    path: bytes
    size: int
    mtime_ns: int
    reader: str
    cursor: bytes

    @property
    def is_finished(self) -> bool:
        return self.mtime_ns != UNFINISHED


class Reread(NamedTuple):
    """A range of a log's bytes that an earlier reader had already read."""

    session: str
    reader: str  # The version of the reader that has now read it.
    start: int
    end: int
    times: set[float]  # The times on its lines.
    agents: set[str]  # The agents on its lines. Other agents' logs have the same offsets.

    def contains(self, agent: str, at: float) -> bool:
        """Return whether an event with an offset in this range came from it."""
        return agent in self.agents and (not at or at in self.times)


class Rows:
    """What one transaction appends."""

    def __init__(self) -> None:
        self.events: dict[str, list[Row]] = defaultdict(list)
        self.texts: dict[str, list[Row]] = defaultdict(list)
        self.problems: list[tuple[bytes, Problem]] = []
        # Each log that was read, with its line count before. Later lines' old problems are deleted.
        self.sources: list[tuple[SourceRow, int]] = []
        self.rereads: list[Reread] = []
        # The secrets seen in each session. Only their fingerprints are stored.
        self.secrets: dict[str, dict[Fingerprint, str]] = defaultdict(dict)
        self.notes: dict[str, str] = {}
        self.session_of: dict[bytes, str] = {}  # By log.
        self.places: dict[str, SessionMetadata] = {}  # Where each session began.

    def __bool__(self) -> bool:
        return bool(self.events or self.problems or self.sources or self.notes)

    def add(self, collector: Collector, source: bytes) -> None:
        for session, event in collector.events:
            self.add_event(session, event, collector.rules.version)
            if isinstance(event, SessionMetadata):
                self.places.setdefault(session, event)
        if collector.events:
            self.session_of[source] = collector.events[0][0]
        for text in collector.texts:
            row = (text.key, text.kind.value, text.at, for_index(text.body))
            self.texts[text.session].append(row)
        for session, values in collector.secrets.items():
            self.secrets[session] |= {fingerprint(*each): each[0] for each in values.items()}
        self.problems += [(source, problem) for problem in collector.problems]

    def add_reread(self, reread: Reread) -> None:
        self.rereads.append(reread)
        # The session changes even if these lines now give no event.
        self.events.setdefault(reread.session, [])

    def add_event(self, session: str, event: AnyEvent, reader: str) -> None:
        kind = event.kind
        facts, stamp = _facts(kind, event), short_reader_version(reader)
        line, identity = message_key(kind, event) if isinstance(event, LogEvent) else (None, None)
        row = (kind, event.id, event.at, event.position, stamp, line, identity, facts)
        self.events[session].append(row)


class Batch:
    """What one transaction records: the rows, and the same events for the sessions in memory."""

    def __init__(self) -> None:
        self.rows = Rows()
        self.events: dict[str, list[AnyEvent]] = defaultdict(list)
        self.must_sync = False  # It holds a report, which no log brings back after a power cut.
        self.empty_payloads = 0  # Empty spool files, which count as dropped events.

    def add(self, collector: Collector, source: str) -> None:
        self.rows.add(collector, os.fsencode(source))
        for session, event in collector.events:
            self.events[session].append(event)


def short_reader_version(reader: str) -> int:
    return int(reader[:7], 16)


def decode_events(rows: Iterable[Any]) -> list[AnyEvent]:
    """Decode rows of SESSION_EVENTS, and return the session's own events."""
    events = []
    for copied, kind, identity, at, position, facts in rows:
        if copied:
            continue
        event = _event(kind, facts)
        force_setattr(event, "id", identity)
        force_setattr(event, "at", at)
        force_setattr(event, "position", position)
        if isinstance(event, LogEvent) and event.line == _SAME_AS_ID:
            force_setattr(event, "line", identity)
        events.append(event)
    return events


def events_of(rows: Iterable[Row]) -> list[AnyEvent]:
    """Decode rows of `Rows.events`."""
    return decode_events((False, *row[:4], row[-1]) for row in rows)


def _facts(kind: str, event: AnyEvent) -> str:
    """Return the event as JSON, without the fields that have columns: those would add 5%."""
    bare = replace(event, id="", at=0.0, position=0)
    if isinstance(event, LogEvent) and event.line == event.id:
        force_setattr(bare, "line", _SAME_AS_ID)
    whole = _encode(bare).decode()
    rest = whole.removeprefix(f'{{"type":"{kind}","id":""').removeprefix(',"at":0.0')
    return "{" + rest.removeprefix(",")


def _event(kind: str, facts: str) -> AnyEvent:
    rest = "}" if facts == "{}" else "," + facts[1:]
    event: AnyEvent = _decode(f'{{"type":"{kind}","id":""{rest}')
    return event


def message_key(kind: str, event: LogEvent) -> tuple[int | None, int | None]:
    """Return the two hashes that a copy of the event in another session would share with it."""
    # A gateway may reuse message and tool ids, so only those that the provider made count.
    if isinstance(event, ToolUse | ToolResult) and len(event.id) >= _SHORTEST_RANDOM_ID:
        return None, _hash(f"{kind} {event.id}")
    line = _hash(f"{kind} {event.line} {event.id}") if event.line else None
    if isinstance(event, Reply) and event.request_is_unique:
        return line, _hash(event.request.partition("@")[0] + event.purpose)
    return line, None


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)
