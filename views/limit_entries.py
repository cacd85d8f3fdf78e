"""The JSON of `limits`, and the wording that its screen shares with the agent's tool."""

from ..core.formatting import iso_timestamp
from ..queries.limit_report import LimitReport, RequestsLeft, SessionShare, WindowReport
from ..stats.limit_rate import CONFIDENCE, Estimate
from .json_output import Entry, limit_entry

_NO_ESTIMATE = {"points": None, "error": None}


def two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def requests_range(left: RequestsLeft) -> str:
    """Return "~120 more requests (90 to 160)", with no more digits than the range can back."""
    requests, low, high = (int(two_digits(n)) for n in (left.requests, left.low, left.high))
    return f"~{requests:,} more request{'s' * (requests != 1)} ({low:,} to {high:,})"


def limits_json(report: LimitReport) -> Entry:
    return {
        "confidence": CONFIDENCE,
        "windows": list(map(_window_entry, report.windows)),
        "windows_left_out": report.left_out,
        "reason": report.reason,
    }


def _window_entry(window: WindowReport) -> Entry:
    limit, left = limit_entry(window.limit), window.requests_left
    return {
        **{key: limit[key] for key in ("client", "pool", "window_minutes")},
        "current": window.is_current,
        "started_at": iso_timestamp(window.started_at),
        "ends_at": iso_timestamp(window.ended_at),
        **{key: limit[key] for key in ("resets_at", "seen_at", "full_at", "used")},
        "used_points": round(100 * window.limit.used, 2),
        "readings": window.readings,
        "reason": window.reason,
        "caveat": window.caveat,
        "sessions": list(map(_session_entry, window.sessions)),
        "other_projects": _estimate(window.other_projects),
        "elsewhere": _estimate(window.elsewhere),
        "before_first_reading": _estimate(window.before_first_reading),
        "within_sessions": {
            "subagents": _estimate(window.subagents),
            "cold_resumes": window.cold_resumes
            and (_estimate(window.cold_resumes) or {}) | {"count": window.cold_resume_count},
            "plugins": [
                {"kind": each.kind, "name": each.name} | (_estimate(each.share) or {})
                for each in window.plugins
            ],
        },
        "since_last_reading": _estimate(window.since_last_reading),
        "requests_left": left
        and {
            "session_id": left.session_id,
            "requests": left.requests,
            "low": left.low,
            "high": left.high,
            "per_request": _estimate(left.each, 5),
        },
        "requests_left_reason": window.requests_left_reason,
        "rates": [
            {
                "model": each.model,
                "premium": each.is_premium,
                "per_million_tokens": _estimate(each.per_million_tokens, 4),
                "per_usd": _estimate(each.per_dollar, 4),
            }
            for each in window.rates
        ],
        "learned_from_windows": window.learned_from_windows,
        "unpriced_models": window.unpriced_models,
    }


def _session_entry(row: SessionShare) -> Entry:
    return {
        "id": row.id,
        "title": row.title,
        "project_label": row.project_label,
        **(_estimate(row.share) or _NO_ESTIMATE),
        "subagents": _estimate(row.subagents),
        "cold_resumes": _estimate(row.cold_resumes),
        "requests": row.requests,
        "cost_usd": row.cost_usd,
        "sent_readings": row.sent_readings,
        "uses_limit": row.counts,
    }


def _estimate(found: Estimate | None, digits: int = 2) -> Entry | None:
    if found is None:
        return None
    return {"points": round(found.points, digits), "error": round(found.error, digits)}
