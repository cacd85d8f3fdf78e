"""Telling a log's format from its content, and the reader that goes with each."""

from collections.abc import Iterable
from pathlib import PurePath

from ctxstats.clients.claude.desktop import (
    CONVERSATION,
    AuditReader,
    AuditState,
    SessionRecordReader,
)
from ctxstats.clients.claude.transcript import TranscriptReader, TranscriptState
from ctxstats.clients.codex.rollout import RolloutReader, RolloutState
from ctxstats.clients.codex.stream import StreamReader, StreamState
from ctxstats.events.collector import Collector, Rules
from ctxstats.events.jsonl import UUID, RecordReader, read_lines
from msgspec import Raw, Struct
from msgspec.json import Decoder

FOREIGN = "not a Claude Code or Codex log"

_ROLLOUT_TYPES = (
    "session_meta",
    "turn_context",
    "response_item",
    "event_msg",
    "token_usage_record",
    "compacted",
)
# Each type of line with a key that it always has, since the words alone are common ones.
_STREAM_KEYS = {
    "thread.started": "thread_id",
    "item.started": "item",
    "item.completed": "item",
    "turn.completed": "usage",
}
_TRANSCRIPT_KEYS = {
    "summary": "summary",
    "attachment": "attachment",
    "ai-title": "aiTitle",
    "custom-title": "customTitle",
    "cost-state": "totalCostUSD",
    "queue-operation": "operation",
    "system": "sessionId",
    "progress": "sessionId",
    "file-history-snapshot": "type",
}

_decode_keys = Decoder(dict[str, Raw]).decode
_decode_value = Decoder().decode


class ReaderState(Struct, omit_defaults=True):
    """A log's format, with all that its reader needs to resume. Exactly one field is set."""

    transcript: TranscriptState | None = None
    rollout: RolloutState | None = None
    stream: StreamState | None = None
    audit: AuditState | None = None
    session_record: bool = False

    def reader(self, path: PurePath, collector: Collector, modified: float) -> RecordReader:
        if self.rollout:
            return RolloutReader(path, collector, self.rollout)
        if self.stream:
            return StreamReader(path, collector, self.stream, modified)
        if self.audit:
            return AuditReader(path, collector, self.audit)
        if self.session_record:
            return SessionRecordReader(collector)
        self.transcript = self.transcript or TranscriptState()
        return TranscriptReader(path, collector, self.transcript)


def recognise(lines: Iterable[bytes], rules: Rules) -> ReaderState | None:
    """The format of the first of these lines that has one. It takes no line after that."""
    sniffer, discarded = _Sniffer(), Collector(rules)
    for line in lines:
        read_lines(sniffer, discarded, line)
        if sniffer.found:
            break
    return sniffer.found


class _Sniffer:
    def __init__(self) -> None:
        self.found: ReaderState | None = None

    def read(self, record: bytes, offset: int) -> None:
        self.found = self.found or _format_of(_decode_keys(record))


def _format_of(line: dict[str, Raw]) -> ReaderState | None:
    kind = str(_value(line, "type") or "")
    is_oldest_header = not kind and line.keys() >= {"id", "timestamp", "instructions"}
    if (kind in _ROLLOUT_TYPES and "payload" in line) or (is_oldest_header and _is_id(line, "id")):
        return ReaderState(rollout=RolloutState())
    if _STREAM_KEYS.get(kind) in line:
        return ReaderState(stream=StreamState())
    is_output = kind in CONVERSATION and "session_id" in line and "sessionId" not in line
    if is_output or (kind and ("_audit_timestamp" in line or "_audit_hmac" in line)):
        return ReaderState(audit=AuditState())
    if not kind and str(_value(line, "sessionId")).startswith("local_"):
        return ReaderState(session_record=True)
    return ReaderState(transcript=TranscriptState()) if _is_transcript(kind, line) else None


def _is_transcript(kind: str, line: dict[str, Raw]) -> bool:
    if not kind:
        return "agentType" in line
    if kind in ("user", "assistant") and bytes(line.get("message", b"")).startswith(b"{"):
        return True
    return _TRANSCRIPT_KEYS.get(kind) in line or "parentUuid" in line or _is_id(line, "sessionId")


def _is_id(line: dict[str, Raw], key: str) -> bool:
    return bool(UUID.fullmatch(str(_value(line, key))))


def _value(line: dict[str, Raw], key: str) -> object:
    return _decode_value(line[key]) if key in line else None
