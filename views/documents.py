"""The JSON that commands print. Its keys are a promise: add to them, never change them."""

import time
from typing import Any

import msgspec

from ..signals.answers import Hit
from ..signals.report import Overview, Report

SCHEMA = 1


def document(**content: object) -> bytes:
    encoded = msgspec.json.encode({"schema": SCHEMA, **content})
    return msgspec.json.format(encoded, indent=2) + b"\n"


def timestamp(at: float | None) -> str | None:
    if not at:
        return None
    seconds, milliseconds = divmod(round(at * 1000), 1000)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{milliseconds:03d}Z"


def session_entry(session: Overview) -> dict[str, Any]:
    return {
        "id": session.id,
        "title": session.title,
        "client": session.client,
        "client_version": session.version,
        "project": session.project,
        "model": session.model,
        "started_at": timestamp(session.started_at),
        "last_at": timestamp(session.last_at),
        "recorded_live": session.live,
        "state": session.state,
        "requests": session.requests,
        "tool_calls": session.tool_calls,
        "compactions": session.compactions,
        "context_tokens": session.context_tokens,
        "cost_usd": session.cost_usd,
        "unpriced_models": session.unpriced_models.split(",") if session.unpriced_models else [],
    }


def report_entry(report: Report) -> dict[str, Any]:
    return {
        "session": session_entry(report.session),
        "signals": report.signals,
        "findings": [],
        "compactions": [_timed(row) for row in report.details.compactions],
    }


def hit_entry(hit: Hit) -> dict[str, Any]:
    entry = _timed(hit)
    del entry["key"]
    return entry | {"fix": _timed(hit.fix) if hit.fix else None}


def _timed(value: msgspec.Struct) -> dict[str, Any]:
    entry = msgspec.structs.asdict(value)
    return entry | {"at": timestamp(entry["at"])}
