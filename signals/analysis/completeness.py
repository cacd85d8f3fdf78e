"""Finds what was billed outside the logged requests, and what a session's totals still leave out.

This runs on every event, so it reads running totals and short lists, never every request.
"""

import math
from collections.abc import Callable, Iterator

from ...events.types import CallStarted, ClientCost, Outcome, Purpose, SessionMetadata, Usage
from ..aggregates import Sums
from ..declare import GRACE_SECONDS, Analysis
from ..gaps import Gap
from ..prices import PICO
from ..records import Call, Request

SAME_COMPACTION_SECONDS = 600
_RELATIVE_COST_TOLERANCE = 0.01

Missed = Request | Call | float
"""Where a gap was found: at a request, at a call, or only at a time."""

_WEB_TOOLS = ("WebSearch", "WebFetch")

_unpriced = Sums(Request, lambda r: ((r, r.cost is None),))
_not_final = Sums(Request, lambda r: ((r, r.output_is_floor),))
summary_requests = Sums(Request, lambda r: ((r, r.purpose is Purpose.COMPACTION),))
_cost = Sums(Request, lambda r: (("", r.cost or 0),))
_agents = Sums(Request, lambda r: ((r.agent, 1),))
_web_calls = Sums(Call, lambda c: ((c, c.input.tool in _WEB_TOOLS and c.outcome is Outcome.OK),))
_spawning_calls = Sums(Call, lambda c: ((c, bool(c.result and c.result.spawned)),))


def unlogged(analysis: Analysis) -> list[Request]:
    """Return what was billed outside the logged requests: by the client, or else search fees."""
    session = analysis.session
    parts = list(session.reconciliation.unlogged)
    for call in sorted(_web_requests(analysis), key=lambda call: call.id):
        if call.result and call.result.web_searches:
            fee, request = Usage(web_searches=call.result.web_searches), request_of(analysis, call)
            model, prices = request.model if request else "", session.config.prices
            parts.append(Request.unlogged(call.id, call.at, model, fee, prices))
    return parts


def billed_requests(analysis: Analysis) -> list[Request]:
    """Return the logged and the unlogged requests, whose costs add up to the session's."""
    return [*analysis.requests, *analysis.get(unlogged)]


def request_of(analysis: Analysis, call: Call) -> Request | None:
    return analysis.session.request(call.use.request) if call.use else None


def gaps(analysis: Analysis) -> list[Gap]:
    """Return the reasons why the session's cost is a lower bound."""
    return [gap for gap, find in FINDERS.items() if next(find(analysis), None) is not None]


def _requests_not_final(analysis: Analysis) -> Iterator[Request]:
    session = analysis.session
    return (each for each in session.total(_not_final) if not session.reconciliation.covers(each))


def _unpriced_requests(analysis: Analysis) -> Iterator[Request]:
    yield from analysis.session.total(_unpriced)
    yield from (part for part in analysis.get(unlogged) if part.cost is None)


def _unlogged_compactions(analysis: Analysis) -> Iterator[float]:
    session = analysis.session
    times = sorted((request.at for request in session.total(summary_requests)), reverse=True)
    for compaction in session.compactions:
        while times and times[-1] < compaction.at - SAME_COMPACTION_SECONDS:
            times.pop()
        if times and times[-1] <= compaction.at + SAME_COMPACTION_SECONDS:
            times.pop()
        elif compaction.boundary and not session.reconciliation.covers(compaction.boundary):
            yield compaction.at


def _web_requests(analysis: Analysis) -> Iterator[Call]:
    for call in analysis.session.total(_web_calls):
        if call.result and not analysis.session.reconciliation.covers(call.result):
            yield call


def _missing_logs(analysis: Analysis) -> Iterator[Missed]:
    """Find the subagents whose logs are not there, and the work that only our hook saw."""
    session = analysis.session
    agents = session.total(_agents)
    for call in session.total(_spawning_calls):
        result = call.result
        if result and result.spawned not in agents and not session.reconciliation.covers(result):
            yield call
    calls = (call.at for call in session.all(CallStarted)) if not agents else ()
    for times in (session.stops.times, calls):
        yield from (at for at in times if session.has_ended or analysis.now - at > GRACE_SECONDS)


def log_readers(analysis: Analysis) -> set[int]:
    """Return the versions of the readers that took the session's facts from its logs."""
    return {each.reader for each in analysis.session.all(SessionMetadata) if each.id != "hook"}


def _read_by_first_release(analysis: Analysis) -> Iterator[Request]:
    """Find the requests that only the first release has read, unless the client agrees."""
    session = analysis.session
    if 1 in log_readers(analysis):
        ours = session.total(_cost).total() / PICO
        if not any(agrees(ours, cost.usd) for cost in session.all(ClientCost)):
            yield from analysis.requests


def agrees(ours: float, clients: float) -> bool:
    return math.isclose(ours, clients, rel_tol=_RELATIVE_COST_TOLERANCE, abs_tol=1e-9)


FINDERS: dict[Gap, Callable[[Analysis], Iterator[Missed]]] = {
    Gap.UNPRICED: _unpriced_requests,
    Gap.USAGE_NOT_FINAL: _requests_not_final,
    Gap.UNLOGGED_COMPACTION: _unlogged_compactions,
    Gap.UNLOGGED_REQUEST: _web_requests,
    Gap.NO_LOG: _missing_logs,
    Gap.OLD_READER: _read_by_first_release,
}
