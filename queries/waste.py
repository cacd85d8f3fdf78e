"""Add up each kind of waste over many sessions, and rank the kinds by cost."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from sqlite3 import Connection

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..signals.break_advice import BREAK_ADVICE
from ..signals.finding_kinds import FINDING_KINDS
from ..signals.gaps import Reason, reasons_of
from ..signals.report import BreakTotal, Finding, Habit, Report
from ..signals.totals import breaks_by_cause, known_total, total_cost
from ..store.filters import Filters
from .period_reports import reports_within
from .sessions import list_sessions, unread_sessions

_MIN_DOLLARS = 0.05
_MIN_SHARE = 0.002
"""The smallest share of the sessions' total cost that is worth advice."""
_MIN_UNPRICED_TOKENS = 10_000

# The habits cover long results and rereads, and slowness has no cost in dollars.
_FINDINGS = (
    "failing_loop",
    "fought_redirects",
    "no_restore",
    "unused_server",
    "heavy_start",
)
_SUMMARIES = {"heavy_start": "Heavy start-up text (its whole cost: some of it is needed)"}
_UNAVOIDABLE = (
    "These are the client's or the provider's doing. A smaller context makes each cheaper."
)


class Advice(Struct, kw_only=True):
    """One kind of waste, over all the sessions that had it."""

    kind: str
    """A habit, or a kind of finding."""
    what: str
    action: str
    sessions: int
    unpriced_sessions: int
    cost_usd: float | None
    """The cost in the sessions that have a price, or None if none has."""
    calls: int | None = None
    tokens: int | None = None
    worst_session: str
    worst: str | None = None
    """What was found in that session."""
    has_recipe: bool = False
    causes: list[BreakTotal] = []
    """For cache breaks: those of all the sessions, by cause."""


class Ranking(Struct, kw_only=True):
    sessions: int
    cost_usd: float | None
    lower_bound: bool
    lower_bound_reasons: list[Reason]
    advice: list[Advice]
    trivial: int
    """How many more kinds were too small to mention."""


class HabitAdvice(Struct, frozen=True, forbid_unknown_fields=True):
    """A habit's entry in `habits.toml`."""

    what: str
    action: str
    recipe: str = ""


@cache
def habit_advice() -> dict[Habit, HabitAdvice]:
    text = Path(__file__).with_name("habits.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), dict[Habit, HabitAdvice])


def everyday_reports(db: Connection, filters: Filters) -> tuple[list[Report], int]:
    """Return the user's own sessions that are read, and how many of benchmarks or plugins are."""
    unread = unread_sessions(db, filters)
    sessions = [each for each in list_sessions(db, filters) if each.id not in unread]
    reports = reports_within(db, (each.id for each in sessions if not each.helper_of), filters)
    # Advice needs none of the readings, which are most of a report's memory.
    everyday = [replace(each, signals={}) for each in reports]
    return everyday, len(sessions) - len(everyday)


def rank_waste(reports: Sequence[Report]) -> Ranking:
    """Return the advice, costliest first. Waste without a price comes last, by tokens."""
    spent = known_total(report.session.cost_usd for report in reports)
    groups: dict[str, list[Advice]] = defaultdict(list)
    causes = breaks_by_cause(each for report in reports for each in report.details.cache_breaks)
    for report in reports:
        for each in chain(
            _from_habits(report),
            _from_findings(report),
            _from_breaks(report, causes),
            _from_long_context(report),
        ):
            groups[each.kind].append(each)
    found = sorted(map(_merge_sessions, groups.values()), key=_sort_key)
    threshold = max(_MIN_DOLLARS, _MIN_SHARE * (spent or 0))
    advice = [each for each in found if _matters(each, threshold)]
    reasons = reasons_of(report.session.gaps for report in reports)
    return Ranking(
        sessions=len(reports),
        cost_usd=spent,
        lower_bound=bool(reasons),
        lower_bound_reasons=reasons,
        advice=advice,
        trivial=len(found) - len(advice),
    )


def _sort_key(advice: Advice) -> tuple[float, int, str]:
    return -(advice.cost_usd or 0), -(advice.tokens or 0), advice.kind


def _matters(advice: Advice, threshold: float) -> bool:
    if (advice.cost_usd or 0) >= threshold:
        return True
    # A finding has already passed its own threshold in tokens.
    is_large = advice.tokens is None or advice.tokens >= _MIN_UNPRICED_TOKENS
    return bool(advice.unpriced_sessions) and is_large


def _from_habits(report: Report) -> Iterator[Advice]:
    for waste in report.details.waste:
        entry = habit_advice()[waste.habit]
        yield Advice(
            kind=waste.habit,
            what=entry.what,
            action=entry.action,
            sessions=1,
            unpriced_sessions=int(waste.cost_usd is None),
            cost_usd=waste.cost_usd,
            calls=waste.calls,
            tokens=waste.tokens,
            worst_session=report.session.id,
            has_recipe=bool(entry.recipe),
        )


def _from_findings(report: Report) -> Iterator[Advice]:
    groups: dict[str, list[Finding]] = defaultdict(list)
    for finding in report.details.findings:
        # In a priced session, a finding with no cost is about a loss and not about waste.
        is_waste = finding.cost_usd is not None or report.session.unpriced_models
        if finding.kind in _FINDINGS and is_waste:
            groups[finding.kind].append(finding)
    for kind, findings in groups.items():
        cost = total_cost(finding.cost_usd for finding in findings)
        yield Advice(
            kind=kind,
            what=_SUMMARIES.get(kind, FINDING_KINDS[kind].summary),
            action=findings[0].action,
            sessions=1,
            unpriced_sessions=int(cost is None),
            cost_usd=cost,
            worst_session=report.session.id,
            worst=findings[0].summary,
        )


def _from_long_context(report: Report) -> Iterator[Advice]:
    """Yield a session's long context, also where that is too small for a finding."""
    kind, cost = FINDING_KINDS["long_context"], report.details.long_context_usd
    finding = next((f for f in report.details.findings if f.kind == "long_context"), None)
    if cost or finding:
        yield Advice(
            kind="long_context",
            what=kind.summary,
            action=kind.action,
            sessions=1,
            unpriced_sessions=int(cost is None),
            cost_usd=cost,
            worst_session=report.session.id,
            worst=finding.summary if finding else None,
        )


def _from_breaks(report: Report, causes: list[BreakTotal]) -> Iterator[Advice]:
    """Yield all of a session's breaks, however small, so they add up to that part of the bill."""
    details, kind = report.details, FINDING_KINDS["cache_breaks"]
    costs = [part.cost_usd for part in details.input_parts if part.kind == "cache_breaks"]
    if costs or details.cache_breaks:
        actions = (BREAK_ADVICE[each.cause].action for each in causes)
        finding = next((each for each in details.findings if each.kind == "cache_breaks"), None)
        action = next(filter(None, actions), _UNAVOIDABLE if causes else kind.action)
        yield Advice(
            kind="cache_breaks",
            what=kind.summary,
            # With a finding, the advice is that of the worst session, which is shown with it.
            action=finding.action if finding and finding.evidence else action,
            sessions=1,
            unpriced_sessions=int(any(each.cost_usd is None for each in details.cache_breaks)),
            cost_usd=known_total(costs),
            worst_session=report.session.id,
            worst=finding.summary if finding else None,
            causes=causes,
        )


def _merge_sessions(sessions: list[Advice]) -> Advice:
    worst = min(sessions, key=_sort_key)
    is_counted = worst.tokens is not None
    return replace(
        worst,
        sessions=len(sessions),
        unpriced_sessions=sum(each.unpriced_sessions for each in sessions),
        cost_usd=known_total(each.cost_usd for each in sessions),
        calls=sum(each.calls or 0 for each in sessions) if is_counted else None,
        tokens=sum(each.tokens or 0 for each in sessions) if is_counted else None,
    )
