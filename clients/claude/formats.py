"""The formats of Claude Code's and Claude Desktop's logs, and how each is recognised."""

from ctxstats.clients.claude.desktop import (
    CONVERSATION_TYPES,
    AuditReader,
    AuditState,
    SessionRecordReader,
)
from ctxstats.clients.claude.transcript import TranscriptReader, TranscriptState
from ctxstats.clients.log_format import LogFormat, RawRecord, has_uuid, type_of, value_of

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
    is_output = kind in CONVERSATION_TYPES and "session_id" in line and "sessionId" not in line
    return is_output or (bool(kind) and ("_audit_timestamp" in line or "_audit_hmac" in line))


def _is_session_record(line: RawRecord) -> bool:
    return not type_of(line) and str(value_of(line, "sessionId")).startswith("local_")


def _is_transcript(line: RawRecord) -> bool:
    kind = type_of(line)
    if not kind:
        return "agentType" in line
    if kind in ("user", "assistant") and bytes(line.get("message", b"")).startswith(b"{"):
        return True
    return _TRANSCRIPT_KEYS.get(kind) in line or "parentUuid" in line or has_uuid(line, "sessionId")


AUDIT_LOG = LogFormat(
    "audit", _is_audit_log, AuditState, lambda log, s: AuditReader(log.path, log.collector, s)
)
SESSION_RECORD = LogFormat(
    "session_record", _is_session_record, bool, lambda log, _: SessionRecordReader(log.collector)
)
TRANSCRIPT = LogFormat(
    "transcript",
    _is_transcript,
    TranscriptState,
    lambda log, state: TranscriptReader(log.path, log.collector, state),
)
FORMATS = (AUDIT_LOG, SESSION_RECORD, TRANSCRIPT)
