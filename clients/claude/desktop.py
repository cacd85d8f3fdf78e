"""Reads the files that Claude Desktop keeps beside a session's transcript.

Cowork's `audit.jsonl` is the client's output stream: a copy of the conversation under other key
names, whose counts of output tokens are from the start of each reply. `local_<id>.json` is the
app's record of a session, with its title and the folders that the user gave it.
"""

from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder, encode
from msgspec.structs import replace

from ...events.collector import READER_VERSION
from ...events.jsonl import ABSENT, Wire, possible_time
from ...events.precedence import APP_POSITION
from ...events.redaction import redact
from ...events.types import AnyEvent, Reply, SessionMetadata, Title
from ..log_format import LogSource
from . import CLIENT_ID
from .transcript import TranscriptReader, TranscriptState
from .wire import CamelWire

CONVERSATION_TYPES = ("user", "assistant", "system")


class _Compaction(Wire):
    trigger: Raw = ABSENT
    pre_tokens: Raw = ABSENT
    post_tokens: Raw = ABSENT


class _Line(Wire):
    type: str = ""
    subtype: Raw = ABSENT
    uuid: Raw = ABSENT
    session_id: str | None = None
    timestamp: Any = None
    audit_timestamp: Any = field(name="_audit_timestamp", default=None)
    cwd: str | None = None
    claude_code_version: str | None = None
    agent_id: str | None = None
    parent_tool_use_id: str | None = None
    is_replay: bool | None = field(name="isReplay", default=None)
    is_synthetic: bool | None = field(name="isSynthetic", default=None)
    compact_metadata: _Compaction | None = None
    message: Raw = ABSENT
    tool_use_result: Raw = ABSENT


class _Ending(Wire):
    stop_reason: Any = None


class _Record(CamelWire):
    cli_session_id: str | None = None
    title: str | None = None
    title_source: Any = None
    cwd: str | None = None
    created_at: Any = None
    user_selected_folders: list[Any] | None = None


_decode_line = Decoder(_Line).decode
_decode_ending = Decoder(_Ending).decode
_decode_record = Decoder(_Record).decode


class AuditState(Struct):
    transcript: TranscriptState = field(default_factory=TranscriptState)
    session: str = ""
    cwd: str | None = None
    version: str | None = None


class AuditReader:
    """Rewrites each line as the transcript would have it, and hands it to that reader."""

    def __init__(self, source: LogSource, state: AuditState) -> None:
        self._collector = source.collector
        self._state = state
        self._transcript = TranscriptReader(source.path, source.collector, state.transcript)
        self._waiting: list[tuple[_Line, int]] = []

    def read(self, record: bytes, offset: int) -> None:
        line, state = _decode_line(record), self._state
        if line.type not in CONVERSATION_TYPES:
            return
        is_typed = line.type == "user" and not line.is_replay
        if is_typed and line.session_id not in (None, state.session):
            # The app logs a prompt under an id of its own, and the client's next line names the
            # session. If this read ends first, the client's replay of the prompt is used.
            self._waiting.append((line, offset))
            return
        state.session = line.session_id or state.session
        state.cwd = line.cwd or state.cwd
        state.version = line.claude_code_version or state.version
        waiting, self._waiting = self._waiting, []
        for each, start in (*waiting, (line, offset)):
            self._read_line(each, start)

    def _read_line(self, line: _Line, offset: int) -> None:
        events, first = self._collector.events, len(self._collector.events)
        self._transcript.read(encode(self._as_transcript(line)), APP_POSITION + offset)
        events[first:] = [(session, _adjusted(event, line)) for session, event in events[first:]]

    def _as_transcript(self, line: _Line) -> dict[str, object]:
        times = (line.audit_timestamp, line.timestamp)
        about = line.compact_metadata or _Compaction()
        return {
            "type": line.type,
            "subtype": line.subtype,
            "uuid": line.uuid,
            "sessionId": self._state.session,
            "timestamp": next((each for each in times if isinstance(each, str)), None),
            "cwd": self._state.cwd,
            "version": self._state.version,
            # Older streams lack it. Without one, a message's id would not join its transcript's.
            "requestId": "audit",
            "isSidechain": bool(line.parent_tool_use_id),
            "agentId": line.agent_id or line.parent_tool_use_id,
            "isMeta": line.is_synthetic,
            "compactMetadata": {
                "trigger": about.trigger,
                "preTokens": about.pre_tokens,
                "postTokens": about.post_tokens,
            },
            "message": line.message,
            "toolUseResult": line.tool_use_result,
        }


def _adjusted(event: AnyEvent, line: _Line) -> AnyEvent:
    """Mark a reply's placeholder output count, and give metadata an id of the audit log's own."""
    if isinstance(event, Reply):
        is_final = _decode_ending(line.message).stop_reason and event.usage.output > 1
        return event if is_final else replace(event, output_is_floor=True)
    if isinstance(event, SessionMetadata):
        return replace(event, id=f"audit:{event.version}")
    return event


class SessionRecordReader:
    def __init__(self, source: LogSource, _state: bool) -> None:
        self._collector = source.collector

    def read(self, record: bytes, offset: int) -> None:
        found = _decode_record(record)
        if not (session := found.cli_session_id):
            return  # The client has not been started for it yet.
        chosen = (each for each in found.user_selected_folders or () if isinstance(each, str))
        is_dated = isinstance(found.created_at, int | float)
        metadata = SessionMetadata(
            id="desktop",
            at=possible_time(found.created_at / 1000) if is_dated else 0.0,
            position=APP_POSITION,
            client=CLIENT_ID,
            cwd=redact(next(chosen, found.cwd or "")),
            reader=READER_VERSION,
        )
        self._collector.add(session, metadata)
        title = Title(
            id="desktop",
            position=APP_POSITION,
            text=found.title or "",
            author="user" if found.title_source == "user" else "client",
        )
        self._collector.add_title(session, title)
