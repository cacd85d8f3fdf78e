"""The sentences and figures that the HTML page and the Markdown note of a period share."""

from collections.abc import Iterator
from datetime import date

from ..core.formatting import approx_money, counted, dot_joined, milliseconds, percent
from ..queries.waste import rank_waste
from ..signals.bill import Bill
from ..signals.display_names import hook_name, server_name
from ..signals.finding_kinds import FINDING_KINDS, FindingKind
from ..signals.gaps import why_lower_bound
from ..signals.reading import Basis
from ..signals.totals import PeriodSummary, Totals, UsageRow
from .cost_text import totals_sentence, unlogged_sentence

_RATES = {
    "runtime.tool_interception_rate": "Raw calls that hooks saw",
    "runtime.ctx_substitution_rate": "Calls redirected",
    "runtime.search_hit_rate": "Searches that found something",
    "runtime.fetch_cache_hit_rate": "Fetches served from cache",
    "derived.tool_error_rate": "Calls that failed",
}
_NOT_WASTE = ("exposed_key", "no_restore", "slow_hook", "slow_server")
_BILL_SUFFIXES = {"mcp_server": " (MCP)", "skills": " (skills)"}


def rows_by_day(days: list[UsageRow]) -> dict[date, UsageRow]:
    """Return each day's usage, less future days, which a wrong clock wrote."""
    today = date.today().isoformat()
    return {date.fromisoformat(r.key): r for r in days if r.key and r.key <= today}


def day_name(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def heading(period: PeriodSummary) -> str:
    days, sessions = rows_by_day(period.days), counted(len(period.reports), "session")
    if not days:
        return sessions
    return f"{sessions}, {' to '.join(dict.fromkeys(map(day_name, (min(days), max(days)))))}"


def cost_sentence(period: PeriodSummary) -> str:
    totals = period.totals
    notes = unlogged_sentence(totals), why_lower_bound(totals.lower_bound_reasons)
    return " ".join(filter(None, (totals_sentence(totals, " at API prices,"), *notes)))


def cached_share(totals: Totals) -> float | None:
    read = totals.input + totals.cache_read + totals.cache_write
    return totals.cache_read / read if read else None


def finding_totals(period: PeriodSummary) -> list[tuple[FindingKind, str]]:
    """Return the waste as `advise` ranks it, with its sessions and cost, and then the findings
    that cost no money."""
    reports = [report for report in period.reports if not report.session.helper_of]
    found = []
    for each in (advice := rank_waste(reports).advice):
        cost = f", {approx_money(each.cost_usd)}" if each.cost_usd else ""
        found.append(
            (FindingKind(each.what, each.action), counted(each.sessions, "session") + cost)
        )
    for name in [name for name in _NOT_WASTE if all(each.kind != name for each in advice)]:
        if sessions := sum(any(f.kind == name for f in r.details.findings) for r in reports):
            found.append((FINDING_KINDS[name], counted(sessions, "session")))
    return found


def pooled_rates(period: PeriodSummary) -> Iterator[tuple[str, str]]:
    """Yield each rate's name and value, pooled: a mean would overweight short sessions."""
    for signal, name in _RATES.items():
        readings = [r.signals[signal] for r in period.reports if signal in r.signals]
        # Estimates count only where no session has anything better.
        exact = [r for r in readings if r.denominator and r.basis is not Basis.ESTIMATED]
        readings, about = (exact, "") if exact else (readings, "~")
        numerator = sum(each.numerator or 0 for each in readings)
        if denominator := sum(each.denominator or 0 for each in readings):
            share = about + percent(numerator / denominator)
            yield name, f"{share} ({numerator:,.0f}/{denominator:,.0f})"


def bill_name(bill: Bill) -> str:
    if bill.kind == "hook":
        return f"{hook_name(bill.name)} (hook)"
    return server_name(bill.name) + _BILL_SUFFIXES.get(bill.kind, "")


def bill_facts(bill: Bill) -> str:
    unused = "never called" if bill.is_unused else None
    return dot_joined(
        counted(bill.sessions, "session"),
        counted(bill.calls, "call") if bill.calls else unused,
        f"{milliseconds(bill.time_in_hooks_ms)} in hooks" if bill.time_in_hooks_ms else None,
    )
