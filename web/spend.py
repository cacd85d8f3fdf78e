"""The view Spend: a period's cost by project, model, branch, part and plugin."""

from collections.abc import Iterator
from datetime import date, datetime
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from ..core.formatting import compact, counted, percent
from ..queries import parts, spending
from ..queries.breakdown import Breakdown, Cost, Dimension, Subject, breakdown
from ..queries.sessions import count_sessions
from ..queries.times import local_midnight, start_of
from ..store.filters import Filters
from ..views.cost_text import format_cost, lower_bound_note, totals_sentence, unlogged_sentence
from ..views.html.charts import Bar
from ..views.html.trends import trends
from ..views.part_names import ROUGH_SPLIT
from ..views.period_text import cached_share, rows_by_day
from .costs import cost_words, period_words, subject_name
from .visit import ALL_TIME, Visit, address

_USUAL_PERIOD = "30d"
_SHOWN_ROWS, _MAX_ROWS = 8, 200
_CARDS: dict[Dimension, tuple[str, str]] = {
    "project": ("Projects", ""),
    "model": ("Models", ""),
    "part": ("Parts of the bill", "A text is paid for in every request that sends it."),
    "tool": ("Tool results", "What each tool's results cost while they stayed in the context."),
    "branch": ("Branches", ""),
    "plugin": ("Plugins, hooks and MCP servers", "Costs over whole sessions, and not savings."),
}


class Card(NamedTuple):
    title: str
    bars: list[Bar]
    note: str
    rest: str
    """What the rows after the first few come to."""


def page(visit: Visit) -> str:
    with visit.store() as db:
        if not (visit.given["since"] or visit.given["until"]):
            lately = replace(visit.filters(db), since=start_of(_USUAL_PERIOD))
            visit.given["since"] = _USUAL_PERIOD if count_sessions(db, lately) else ALL_TIME
        filters = visit.filters(db)
        spent, days = breakdown(db, filters), rows_by_day(spending.costs_by(db, filters, "day"))
        period = parts.previous_period(filters, visit.now)
        earlier = parts.within(filters, period) if period else None
        before = breakdown(db, earlier) if earlier else None
        rough = parts.rough_sessions(db, filters)
    # With nothing priced in the period before, there is nothing to compare with.
    before = before if before and before.totals.cost_usd is not None else None
    reasons = spent.totals.lower_bound_reasons or (before and before.totals.lower_bound_reasons)
    notes = [*lower_bound_note(reasons or [])]
    if rough:
        notes.append(f"The split of {counted(rough, 'session')} is rough: {ROUGH_SPLIT}")
    return visit.render(
        "spend.html",
        period=period_words(filters),
        sessions=spent.sessions,
        answer=" ".join(_sentences(spent, before, earlier)),
        figures=list(_figures(spent, before)),
        trend=next(trends(days, partial(_days_address, visit, filters)), None),
        cards=[_card(visit, dimension, spent, before, earlier) for dimension in _CARDS],
        compares=bool(before),
        shown=_SHOWN_ROWS,
        notes=notes,
    )


def _sentences(spent: Breakdown, before: Breakdown | None, period: Filters | None) -> Iterator[str]:
    yield totals_sentence(spent.totals, " at API prices,")
    yield unlogged_sentence(spent.totals)
    if period:
        cost = f"cost {format_cost(before.totals)}" if before else "has no priced request"
        yield f"The period before, {period_words(period)}, {cost}."


def _figures(spent: Breakdown, before: Breakdown | None) -> Iterator[tuple[str, str]]:
    totals = spent.totals
    yield "Cost", format_cost(totals)
    if before:
        costs = (Cost(t.cost_usd, bool(t.lower_bound)) for t in (totals, before.totals))
        yield "Against the period before", _change(*costs) or "–"
    yield "Sessions", f"{spent.sessions:,}"
    yield "Tokens", compact(totals.tokens)
    if (cached := cached_share(totals)) is not None:
        yield "From cache", percent(cached)


def _change(now: Cost, before: Cost) -> str:
    """Return the difference. That of an estimate or a lower bound is an estimate."""
    if now.usd is None or before.usd is None or not (usd := round(now.usd - before.usd, 2)):
        return ""
    is_rough = any(each.is_estimate or each.is_lower_bound for each in (now, before))
    return f"{'▲' if usd > 0 else '▼'} {cost_words(Cost(abs(usd), is_estimate=is_rough))}"


def _card(
    visit: Visit,
    dimension: Dimension,
    spent: Breakdown,
    before: Breakdown | None,
    period: Filters | None,
) -> Card:
    earlier, labels = before.costs[dimension] if before else {}, dict(visit.projects)
    paid_before = {key: Cost(0) for key, cost in earlier.items() if cost.usd}
    costs = paid_before | spent.costs[dimension]
    keys = [k for k, cost in costs.items() if cost.usd or cost.is_lower_bound or k in paid_before]
    keys.sort(key=lambda key: -(costs[key].usd or 0))
    whole, bars = spent.totals.cost_usd, []
    for key in keys[:_MAX_ROWS]:
        cost, was = costs[key], earlier.get(key, Cost(0))
        given = dict(visit.given)
        if period and key not in spent.costs[dimension]:
            # It has sessions only in the period before.
            given.update(since=_iso(period.since), until=_iso(period.until))
        bar = Bar(
            subject_name(Subject(dimension, key), labels),
            cost_words(cost),
            cost.usd or 0,
            percent(cost.usd / whole) if cost.usd and whole else "",
            link=address("sessions", **given, by=dimension, key=key),
            before=was.usd,
            change=_change(cost, was) if before else "",
        )
        bars.append(bar)
    rest = Cost.total(costs[key] for key in keys[_SHOWN_ROWS:])
    title, note = _CARDS[dimension]
    if len(keys) > _MAX_ROWS:
        note += f" Only the {_MAX_ROWS} costliest are listed."
    return Card(title, bars, note, f"{len(keys) - _SHOWN_ROWS:,} more, {cost_words(rest)}")


def _iso(at: float | None) -> str:
    return datetime.fromtimestamp(at or 0).isoformat(timespec="seconds")


def _days_address(visit: Visit, filters: Filters, first: date, last: date) -> str:
    """Return the address of these days' sessions, as far as the days lie in the period."""
    given = dict(visit.given)
    if filters.since is None or filters.since <= local_midnight(first):
        given["since"] = first.isoformat()
    if filters.until is None or local_midnight(last, 1) <= filters.until:
        given["until"] = last.isoformat()
    return address("sessions", **given, sort="cost")
