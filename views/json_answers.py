"""The JSON of each question's answer. Its keys are a promise: add to them, never change them."""

from typing import TYPE_CHECKING, Any

from ctxstats.core.formatting import iso_timestamp
from ctxstats.views.json_output import hit_entry, session_entry, signal_entry, timed_entry
from ctxstats.views.limit_text import limit_entry
from msgspec import Struct
from msgspec.structs import asdict

if TYPE_CHECKING:
    from ctxstats.queries.explain import Explanation
    from ctxstats.queries.overview import CurrentOverview
    from ctxstats.queries.search import SearchResults
    from ctxstats.queries.spending import UsageReport
    from ctxstats.signals.declare import Signal
    from ctxstats.signals.projects import ProjectActivity


def overview_json(overview: "CurrentOverview") -> dict[str, Any]:
    suggestion, storage = overview.week.suggestion, overview.storage
    return {
        "running": [session_entry(each.session) for each in overview.running],
        "limits": [limit_entry(each) for each in overview.limits],
        "week": overview.week.totals,
        "look": suggestion._asdict() if suggestion else None,
        "store": {
            "bytes": storage.size,
            "runtime_bytes": storage.runtime_size,
            "over_limit": storage.is_over_limit,
            "pruned": [_prune_entry(each) for each in storage.pruned],
        },
    }


def usage_json(usage: "UsageReport", limit: int | None) -> dict[str, Any]:
    return {
        "by": usage.by,
        "totals": usage.totals,
        "rows": usage.leading(limit),
        **({"servers": usage.servers} if usage.by == "tool" else {}),
        "unpriced": usage.unpriced,
        "limits": [limit_entry(each) for each in usage.limits],
    }


def search_json(results: "SearchResults") -> dict[str, Any]:
    pruned = results.pruned and {
        "sessions": results.pruned.sessions,
        "before": iso_timestamp(results.pruned.before),
        "by": [_prune_entry(each) for each in results.pruned.records],
    }
    hits = [hit_entry(hit) for hit in results.hits]
    return {"hits": hits, "more": results.has_more, "pruned": pruned}


def explanation_json(
    signal: "Signal", session: str | None, explanation: "Explanation | None", limit: int | None
) -> dict[str, Any]:
    evidence = explanation.earliest(limit) if explanation else []
    return {
        "signal": signal_entry(signal),
        "session_id": session,
        "reading": explanation.reading if explanation else None,
        "evidence": [timed_entry(item) for item in evidence],
    }


def projects_json(listed: "list[ProjectActivity]") -> dict[str, Any]:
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


def _prune_entry(record: Struct) -> dict[str, Any]:
    entry = asdict(record)
    return entry | {key: iso_timestamp(entry[key]) for key in ("before", "last_at")}
