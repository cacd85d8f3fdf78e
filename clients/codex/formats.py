"""The formats of Codex's logs, and how each is recognised."""

from ...events.plain_text import word_set
from ..log_format import LogFormat, RawRecord, has_uuid, type_of
from .rollout import RolloutReader, RolloutState
from .stream import StreamReader, StreamState

_ROLLOUT_TYPES = word_set(
    "session_meta turn_context response_item event_msg token_usage_record compacted"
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


def _is_stream(line: RawRecord) -> bool:
    return _STREAM_KEYS.get(type_of(line)) in line


FORMATS = (
    LogFormat("rollout", _is_rollout, RolloutState, RolloutReader),
    LogFormat("stream", _is_stream, StreamState, StreamReader),
)
