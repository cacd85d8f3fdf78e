"""The formats of Claude Code's and Claude Desktop's logs, and how each is recognised."""

from ..log_format import LogFormat, LogSource, RawRecord, has_uuid, type_of, value_of
from . import desktop
from .transcript import TranscriptReader, TranscriptState

# Each type of line with a key that it always has, since the types alone are common words.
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


def _is_audit_log(line: RawRecord) -> bool:
    kind = type_of(line)
    if kind in desktop.CONVERSATION_TYPES and "session_id" in line and "sessionId" not in line:
        return True
    return bool(kind) and ("_audit_timestamp" in line or "_audit_hmac" in line)


def _is_session_record(line: RawRecord) -> bool:
    return not type_of(line) and str(value_of(line, "sessionId")).startswith("local_")


def _is_transcript(line: RawRecord) -> bool:
    kind = type_of(line)
    if not kind:
        return "agentType" in line
    if kind in ("user", "assistant") and bytes(line.get("message", b"")).startswith(b"{"):
        return True
    return _TRANSCRIPT_KEYS.get(kind) in line or "parentUuid" in line or has_uuid(line, "sessionId")


def _transcript_reader(source: LogSource, state: TranscriptState) -> TranscriptReader:
    return TranscriptReader(source.path, source.collector, state)


FORMATS = (
    LogFormat("audit", _is_audit_log, desktop.AuditState, desktop.AuditReader),
    LogFormat("session_record", _is_session_record, bool, desktop.SessionRecordReader),
    LogFormat("transcript", _is_transcript, TranscriptState, _transcript_reader),
)
