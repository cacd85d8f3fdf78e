"""Build the JSON that commands print. Its keys are promised: add to them, never change them."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import msgspec
from ctxstats.core.formatting import iso_timestamp
from ctxstats.core.sanitize import sanitize_json
from ctxstats.signals.gaps import Reason, reasons_of
from ctxstats.signals.report import Finding, Hit, Overview, Report
from msgspec.structs import asdict

if TYPE_CHECKING:
    from ctxstats.signals.declare import Signal

SCHEMA = 1


def json_document(**content: object) -> bytes:
    """Encode an indented JSON object that starts with the schema's version."""
    return _indented({"schema": SCHEMA, **content}) + b"\n"


def stream_json_document(key: str, entries: Iterable[object], **content: object) -> Iterator[bytes]:
    """Yield a JSON document in pieces, so that the list under `key` is never all in memory."""
    yield json_document(**content, **{key: []}).removesuffix(b"]\n}\n")
    gap = b""
    for entry in entries:
        yield gap + (b"\n" + _indented(entry)).replace(b"\n", b"\n    ")
        gap = b","
    yield b"\n  ]\n}\n" if gap else b"]\n}\n"


def _indented(value: object) -> bytes:
    return msgspec.json.format(sanitize_json(msgspec.json.encode(value)), indent=2)


def session_entry(session: Overview) -> dict[str, Any]:
    return {
        "id": session.id,
        "title": session.title,
        "client": session.client,
        "client_version": session.version,
        "project": session.project,
        "project_label": session.project_label,
        "model": session.model,
        "started_at": iso_timestamp(session.started_at),
        "last_at": iso_timestamp(session.last_at),
        "recorded_live": session.live,
        "helper_of": session.helper_of,
        "state": session.state,
        "requests": session.requests,
        "tool_calls": session.tool_calls,
        "compactions": session.compactions,
        "context_tokens": session.context_tokens,
        "context_window": session.context_window,
        "cost_usd": session.cost_usd,
        "unpriced_models": session.unpriced_models.split(",") if session.unpriced_models else [],
        "unlogged_usd": session.unlogged_usd,
        **lower_bound_entry(reasons_of([session.gaps])),
    }


def lower_bound_entry(reasons: list[Reason]) -> dict[str, Any]:
    """Return the keys that say whether the cost beside them is a lower bound, and why."""
    return {"lower_bound": bool(reasons), "lower_bound_reasons": reasons}


def report_entry(report: Report) -> dict[str, Any]:
    details = report.details
    return {
        "session": session_entry(report.session),
        "signals": report.signals,
        "findings": list(map(finding_entry, details.findings)),
        "compactions": [timed_entry(row) for row in details.compactions],
        "cost": {
            "input_usd": details.input_usd,
            "input_parts": details.input_parts,
            "prompts": [timed_entry(row) for row in details.prompts],
            "heaviest": details.heaviest,
        },
        "task": details.task,
        "tags": details.tags,
    }


def finding_entry(finding: Finding) -> dict[str, Any]:
    return asdict(finding) | {"evidence": [timed_entry(clue) for clue in finding.evidence]}


def signal_entry(signal: "Signal") -> dict[str, Any]:
    described = ("id", "type", "unit", "primary", "better", "meaning", "formula", "pitfall")
    gate = signal.gate.id if signal.gate else None
    return {name: getattr(signal, name) for name in described} | {"gate": gate}


def hit_entry(hit: Hit) -> dict[str, Any]:
    entry = timed_entry(hit)
    del entry["key"]
    return entry | {"fix": timed_entry(hit.fix) if hit.fix else None}


def timed_entry(value: msgspec.Struct) -> dict[str, Any]:
    """Return the Struct as a dict, with its `at` in ISO 8601."""
    entry = asdict(value)
    return entry | {"at": iso_timestamp(entry["at"])}
