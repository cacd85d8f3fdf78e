"""Read sessions straight from their transcripts, with no daemon and no store.

Memory and handoff read a session once it is over. The client gives its last hook little time, and a
killed client runs none. So each session is noted in the `visits` table as it starts, and each start
reads the earlier sessions that are over and unread.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from msgspec.json import decode

from ...clients import registry
from ...clients.claude import CLIENT_ID, wire
from ...clients.claude.transcript import TranscriptReader, TranscriptState
from ...core.config import Config, load_config
from ...core.paths import Paths
from ...events import types
from ...events.calls import call_text
from ...events.collector import Rules, TextKind, UnredactedCollector
from ...events.excerpt import clip, excerpt
from ...events.hook_messages import HookPoint
from ...events.jsonl import read_lines
from ...events.profile import Profiles
from ...events.types import MAIN, Prompt, TaskUpdate, ToolResult, ToolUse
from ...signals.declare import Analysis
from ...signals.prices import PriceBook
from ...signals.session import Session, SignalConfig
from ..hook_context import HookContext
from ..parts import Part
from ..workspace import Workspace

_MAX_TEXT_CHARS = 400_000
_MAX_RESULT_CHARS = 2_000
_MAX_SUBAGENT_BYTES = 20_000_000
_TAIL_BYTES = 1_000_000
# A line with none of these has no prompt, call or result, and is not worth decoding.
_KEYWORDS = (b'"tool_use"', b'"user"', b'"queued_command"', b'"queue-operation"')

_MAX_SESSIONS_PER_HOOK = 3
_IDLE_SECONDS = 30 * 60
_IDLE_SECONDS_IF_RUNNING = 12 * 3600
"""A session with a live pid is over after this long: it was left open, or the pid was reused."""

_RECORD_START = """
INSERT INTO visits (session, part, at, cwd, transcript, client) VALUES (?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE SET at = excluded.at, cwd = excluded.cwd, transcript = excluded.transcript,
    client = excluded.client, ended = 0
"""
_RECORD_END = "UPDATE visits SET ended = 1 WHERE session = ?"
_ALL = "SELECT session, at, cwd, transcript, client, ended, read_bytes FROM visits WHERE part = ?"
_RESUMED = "SELECT 1 FROM visits WHERE session = ? AND at > ? AND NOT ended"
_MARK_READ = "UPDATE visits SET read_bytes = ?, ended = 1 WHERE session = ? AND part = ?"


def subagent_logs(transcript: Path) -> dict[str, Path]:
    """Return the subagents' logs by agent id, latest first."""
    logs = list((transcript.with_suffix("") / "subagents").rglob("agent-*.jsonl"))
    logs.sort(key=lambda log: log.stat().st_mtime, reverse=True)
    return {log.stem.removeprefix("agent-"): log for log in logs}


def read_tail(log: Path) -> bytes:
    with log.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
        return file.read()


def analyze_transcript(log: Path, workspace: Workspace, now: float) -> Analysis:
    """Analyse a log. Its own agent counts as the main thread, and a subagent's task as a prompt."""
    profiles = Profiles.load(workspace.paths.profiles)
    collector = _FullTextCollector(profiles, workspace.config)
    _read_log(log, _MainAgentReader(log, collector, TranscriptState()))
    room = _MAX_SUBAGENT_BYTES
    for other in subagent_logs(log).values():
        with suppress(OSError):
            if (room := room - other.stat().st_size) > 0:
                _read_log(other, TranscriptReader(other, collector, TranscriptState()))
    unpriced = PriceBook({}, lambda *_: None)
    config = SignalConfig(profiles, unpriced, workspace.config.signals, registry.traits())
    session = Session(log.stem, config)
    session.apply(
        e for _, e in collector.events if isinstance(e, Prompt | ToolUse | ToolResult | TaskUpdate)
    )
    top = str(workspace.top)
    where = types.SessionMetadata(id="main", client=CLIENT_ID, cwd=top)
    project = types.ProjectFound(id=top, project=str(workspace.project), checkout=top)
    session.apply([where, project])
    return Analysis(session, now, collector.quote)


def _read_log(log: Path, reader: TranscriptReader) -> None:
    offset = 0
    with log.open("rb") as file:
        for line in file:
            if any(keyword in line for keyword in _KEYWORDS):
                read_lines(reader, reader.collector, line, offset)
            offset += len(line)


class _FullTextCollector(UnredactedCollector):
    """Keeps prompts and plans whole, and redacts only the few texts that are quoted."""

    def __init__(self, profiles: Profiles, config: Config) -> None:
        super().__init__(Rules(profiles, config))
        self._whole: dict[str, tuple[TextKind, str]] = {}

    def keep(self, kind: TextKind, key: str, text: str) -> None:
        is_bulk = kind is TextKind.RESULT and len(text) > _MAX_RESULT_CHARS
        if kind is not TextKind.REPLY and not is_bulk:
            self._whole[key] = kind, text

    def quote(self, key: str) -> str | None:
        if key not in self._whole:
            return None
        kind, text = self._whole[key]
        return excerpt(text, failed=True) if kind is TextKind.ERROR else clip(text, _MAX_TEXT_CHARS)


class _MainAgentReader(TranscriptReader):
    """Reads any agent's log as if that agent were the main one."""

    def _agent(self, line: wire.Line) -> str:
        return MAIN if self.is_agent_log else super()._agent(line)

    def read(self, record: bytes, offset: int) -> None:
        """Read a line, and keep a plan's whole text, of which the recorder keeps only the ends."""
        known = len(self.collector.events)
        super().read(record, offset)
        for session, event in self.collector.events[known:]:
            if isinstance(event, ToolUse) and event.input.plan and event.agent == MAIN:
                message = decode(decode(record, type=wire.Line).message, type=wire.Message)
                for block in message.content or ():
                    if isinstance(block, wire.Block) and block.id == event.id:
                        text = call_text(block.name, block.input).text
                        self.collector.add_text(session, TextKind.COMMAND, event.id, event.at, text)


class FinishedSession(NamedTuple):
    session: str
    workspace: Workspace  # The work tree that it ran in.
    cwd: str  # The folder where it began.
    log: Path
    size: int
    at: float  # When its transcript was last written.

    @property
    def analysis(self) -> Analysis:
        return _analyze_once(self.log, self.size, self.at, self.workspace.paths, self.workspace.top)


@lru_cache(maxsize=_MAX_SESSIONS_PER_HOOK)
def _analyze_once(log: Path, size: int, at: float, paths: Paths, top: Path) -> Analysis:
    """Analyse a transcript once, although memory and handoff both ask for it."""
    return analyze_transcript(log, Workspace.at(top, paths, load_config(paths)), at)


def finished_sessions(part: Part, hook: HookContext) -> Iterator[FinishedSession]:
    """Note this session's start or end, then yield the unread finished ones, oldest first."""
    request, workspace = hook.request, hook.workspace
    with workspace.db() as db:
        if request.point is HookPoint.ENDED:
            db.execute(_RECORD_END, (request.session,))
        else:
            places = map(os.fsencode, (os.path.realpath(request.cwd), request.transcript))
            db.execute(_RECORD_START, (request.session, part, hook.now, *places, _client_pid()))
        rows = db.execute(_ALL, (part,)).fetchall()
    unread = []
    for session, began, cwd, transcript, client, ended, read_bytes in rows:
        is_own = session == request.session
        if is_own != (request.point is HookPoint.ENDED):
            continue
        with suppress(OSError, ValueError):
            found = os.stat(transcript)
            idle = hook.now - max(found.st_mtime, began)
            if found.st_size != read_bytes and (ended or _is_over(client, idle)):
                folder, log = os.fsdecode(cwd), Path(os.fsdecode(transcript))
                # Its work tree may be gone, and the project's database is still this one.
                where = Workspace.at(folder, workspace.paths, workspace.config)
                where = replace(where, project=workspace.project)
                size, at = found.st_size, found.st_mtime
                unread.append(FinishedSession(session, where, folder, log, size, at))
    for finished in sorted(unread, key=lambda each: each.at)[-_MAX_SESSIONS_PER_HOOK:]:
        try:
            yield finished
        finally:
            # Mark it even if reading failed: one bad transcript must not slow every start.
            with workspace.db() as db:
                db.execute(_MARK_READ, (finished.size, finished.session, part))


def is_resumed(db: Connection, session: str, since: float) -> bool:
    """Return whether a session was resumed after `since`, and is still running."""
    return db.execute(_RESUMED, (session, since)).fetchone() is not None


def _client_pid() -> int:
    """Return the pid that the client gives its hooks, or 0."""
    pid = os.environ.get("CLAUDE_PID", "")
    return int(pid) if pid.isdecimal() and len(pid) < 10 else 0


def _is_over(client: int, idle: float) -> bool:
    """Return whether a session whose last hook never ran is over."""
    if not client:
        return idle > _IDLE_SECONDS
    try:
        os.kill(client, 0)
    except OSError:
        return True
    # One client has one session at a time, so after a `/clear` the earlier one is over.
    return client == _client_pid() or idle > _IDLE_SECONDS_IF_RUNNING
