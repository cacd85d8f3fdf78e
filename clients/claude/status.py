"""Reads what our status line spooled of its input."""

import msgspec
from ctxstats.clients.claude import CLIENT_ID
from ctxstats.events.collector import Collector
from ctxstats.events.session_facts import add_window, limit_seen
from msgspec import Struct

STATUS_PREFIX = b'{"ctx_stats_status":'

WINDOW_MINUTES = {"five_hour": 5 * 60, "seven_day": 7 * 24 * 60}


class _Window(Struct):
    used_percentage: float
    resets_at: float


class _Status(Struct):
    session_id: str
    folder: str = ""
    context_window_size: int | None = None
    rate_limits: dict[str, _Window] = {}


class _Spooled(Struct):
    ctx_stats_status: _Status


def read_status(data: bytes, at: float, collector: Collector) -> str:
    """Return the folder in which the session runs, or "" if that was not told."""
    status = msgspec.json.decode(data, type=_Spooled).ctx_stats_status
    add_window(collector, status.session_id, at, status.context_window_size)
    for name, window in status.rate_limits.items():
        minutes, percent = WINDOW_MINUTES.get(name, 0), window.used_percentage
        seen = limit_seen(CLIENT_ID, "", minutes, percent, window.resets_at, at)
        collector.extend(status.session_id, seen)
    return status.folder
