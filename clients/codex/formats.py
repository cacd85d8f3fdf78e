"""The formats of Codex's logs, and how each is recognised."""

from ctxstats.clients.codex.rollout import RolloutReader, RolloutState
from ctxstats.clients.codex.stream import StreamReader, StreamState
from ctxstats.clients.log_format import LogFormat, RawRecord, has_uuid, type_of

_ROLLOUT_TYPES = (
    "session_meta",
    "turn_context",
    "response_item",
    "event_msg",
    "token_usage_record",
    "compacted",
)
# Each type of line with a key that it always has, since the types alone are common words.
_STREAM_KEYS = {
    "thread.started": "thread_id",
    "item.started": "item",
    "item.completed": "item",
    "turn.completed": "usage",
}


def _is_rollout(line: RawRecord) -> bool:
    if kind := type_of(line):
        return kind in _ROLLOUT_TYPES and "payload" in line
    # The first clients began with a header that has no type.
    return line.keys() >= {"timestamp", "instructions"} and has_uuid(line, "id")


ROLLOUT = LogFormat(
    "rollout", _is_rollout, RolloutState, lambda log, s: RolloutReader(log.path, log.collector, s)
)
STREAM = LogFormat(
    "stream",
    lambda line: _STREAM_KEYS.get(type_of(line)) in line,
    StreamState,
    lambda log, state: StreamReader(log.path, log.collector, state, log.modified_at),
)
FORMATS = (ROLLOUT, STREAM)
