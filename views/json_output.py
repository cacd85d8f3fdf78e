"""Build the JSON that commands print. Its keys are promised: add to them, never change them."""

import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import asdict

from ..core.formatting import iso_timestamp
from ..core.sanitize import sanitize_json
from ..signals.gaps import Reason, reasons_of
from ..signals.report import Finding, Hit, Overview, Report

if TYPE_CHECKING:
    from ..queries.best_change import HistoryTotal
    from ..queries.explain import Explanation
    from ..queries.overview import CurrentOverview
    from ..queries.search import SearchResults
    from ..queries.spending import UsageReport
    from ..signals.analysis.context.snapshot import Snapshot
    from ..signals.declare import Signal
    from ..signals.projects import ProjectActivity
    from ..signals.usage_limits import Limit

SCHEMA = 1

Entry = dict[str, Any]


def json_document(**content: object) -> bytes:
    return _indented({"schema": SCHEMA, **content}) + b"\n"


def stream_json_document(key: str, entries: Iterable[object], **content: object) -> Iterator[bytes]:
    """Yield a JSON document in pieces, so that the list under `key` is never all in memory."""
    yield json_document(**content, **{key: []}).removesuffix(b"]\n}\n")
    gap = b""
    for entry in entries:
        yield gap + (b"\n" + _indented(entry)).replace(b"\n", b"\n    ")
        gap = b","
    yield b"\n  ]\n}\n" if gap else b"]\n}\n"


def json_line(value: object) -> bytes:
    return sanitize_json(msgspec.json.encode(value)) + b"\n"


def _indented(value: object) -> bytes:
    return msgspec.json.format(json_line(value), indent=2)


def session_entry(session: Overview, now: float | None = None) -> Entry:
    state, reason = session.state_at(now or time.time())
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
        "branch": session.latest_branch,
        "state": state,
        "state_reason": reason,
        "requests": session.requests,
        "tool_calls": session.tool_calls,
        "compactions": session.compactions,
        "context_tokens": session.context_tokens,
        "context_is_estimate": session.context_is_estimate,
        "context_window": session.context_window,
        "cost_usd": session.cost_usd,
        "unpriced_models": session.unpriced_models.split(",") if session.unpriced_models else [],
        "unlogged_usd": session.unlogged_usd,
        **lower_bound_entry(reasons_of([session.gaps])),
    }


def lower_bound_entry(reasons: list[Reason]) -> Entry:
    return {"lower_bound": bool(reasons), "lower_bound_reasons": reasons}


def report_entry(report: Report) -> Entry:
    details = report.details
    return {
        "session": session_entry(report.session),
        "signals": report.signals,
        "findings": list(map(finding_entry, details.findings)),
        "compactions": [timed_entry(row) for row in details.compactions],
        "cost": {
            "input_usd": details.input_usd,
            "input_parts": details.input_parts,
            "rough_split": report.session.rough_split,
            "subagents": details.subagents,
            "cache_breaks": details.cache_breaks,
            "prompts": [timed_entry(row) for row in details.prompts],
            "heaviest": details.heaviest,
        },
        "inventory": details.inventory,
        "task": details.task,
        "tags": details.tags,
    }


def request_json(report: Report, sent: "Snapshot") -> Entry:
    request = timed_entry(sent)
    return {
        "session": session_entry(report.session),
        "items": request.pop("items"),
        "request": request,
        "rough_split": report.session.rough_split,
    }


def finding_entry(finding: Finding) -> Entry:
    return asdict(finding) | {"evidence": [timed_entry(clue) for clue in finding.evidence]}


def signal_entry(signal: "Signal") -> Entry:
    described = ("id", "type", "unit", "primary", "better", "meaning", "formula", "pitfall")
    gate = signal.gate.id if signal.gate else None
    return {name: getattr(signal, name) for name in described} | {"gate": gate}


def hit_entry(hit: Hit) -> Entry:
    entry = timed_entry(hit)
    del entry["key"]
    return entry | {"fix": timed_entry(hit.fix) if hit.fix else None}


def timed_entry(value: msgspec.Struct, *times: str) -> Entry:
    """Return the Struct as a dict, with these times, or else its `at`, in ISO 8601."""
    entry = asdict(value)
    return entry | {key: iso_timestamp(entry[key]) for key in times or ["at"]}


def limit_entry(limit: "Limit") -> Entry:
    return {
        "client": limit.client,
        "pool": limit.pool or None,
        "window_minutes": limit.window_minutes,
        "used": limit.used,
        "resets_at": iso_timestamp(limit.resets_at),
        "seen_at": iso_timestamp(limit.seen_at),
        "per_hour": limit.per_hour,
        "full_at": iso_timestamp(limit.full_at),
        "reason": None if limit.per_hour else "Too few recent readings in this window.",
        "sessions": [
            {"id": s.session_id, "title": s.title, "tokens": s.tokens}
            | {"cost_usd": s.cost_usd, "lower_bound": s.lower_bound}
            | {"sent_readings": s.sent_readings}
            for s in limit.spenders
        ],
    }


def history_json(total: "HistoryTotal") -> Entry:
    from .scenario_text import change_id, change_words

    best = total.best and {
        "id": change_id(total.best.change, total.best.client),
        "name": change_words(total.best.change),
        "client": total.best.client,
        "saving_usd": round(total.best.saving_usd, 6),
        "saving_low_usd": round(total.best.low_usd, 6),
        "saving_high_usd": round(total.best.high_usd, 6),
    }
    return {
        "sessions": total.sessions,
        "cost_usd": total.cost_usd,
        "lower_bound": total.lower_bound,
        "best_change": best,
    }


def overview_json(overview: "CurrentOverview") -> Entry:
    suggestion, storage = overview.week.suggestion, overview.storage
    return {
        "running": [
            session_entry(each.session, overview.now) | {"branch": each.branch}
            for each in overview.running
        ],
        "limits": [limit_entry(each) for each in overview.limits],
        "week": overview.week.totals,
        "look": suggestion._asdict() if suggestion else None,
        "store": {
            "bytes": storage.size,
            "runtime_bytes": storage.runtime_size,
            "over_limit": storage.is_over_limit,
            "pruned": [timed_entry(each, "before", "last_at") for each in storage.pruned],
        },
    }


def usage_json(usage: "UsageReport", limit: int | None) -> Entry:
    return {
        "by": usage.by,
        "totals": usage.totals,
        "rows": usage.leading(limit),
        **({"servers": usage.servers} if usage.by == "tool" else {}),
        **(_comparison(usage) if usage.by == "part" else {}),
        "unpriced": usage.unpriced,
    }


def _comparison(usage: "UsageReport") -> Entry:
    previous = usage.previous and timed_entry(usage.previous, "since", "until")
    return {"previous": previous, "rough_sessions": usage.rough_sessions}


def search_json(results: "SearchResults") -> Entry:
    pruned = results.pruned and {
        "sessions": results.pruned.sessions,
        "before": iso_timestamp(results.pruned.before),
        "by": [timed_entry(each, "before", "last_at") for each in results.pruned.records],
    }
    hits = [hit_entry(hit) for hit in results.hits]
    return {"hits": hits, "more": results.has_more, "pruned": pruned}


def explanation_json(
    signal: "Signal", session: str | None, explanation: "Explanation | None", limit: int | None
) -> Entry:
    evidence = explanation.earliest(limit) if explanation else []
    return {
        "signal": signal_entry(signal),
        "session_id": session,
        "reading": explanation.reading if explanation else None,
        "evidence": [timed_entry(item) for item in evidence],
    }


def projects_json(listed: "list[ProjectActivity]") -> Entry:
    entries = [
        {
            "project": each.project.folder,
            "label": each.project.label,
            "folders": each.project.folders,
            "remotes": sorted(each.project.remotes),
            "sessions": each.sessions,
            "last_at": iso_timestamp(each.last_at),
        }
        for each in listed
    ]
    return {"projects": entries}
