"""Turn sessions into plain numbers by signal id, leaving out unknowns and lower bounds."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from msgspec.structs import replace

from ..signals.analysis.bills import bills
from ..signals.analysis.timeline import main_thread
from ..signals.catalogue import SIGNALS
from ..signals.compute import compute_overview
from ..signals.declare import Analysis, Signal, Type
from ..signals.gaps import reasons_of
from ..signals.reading import Reading
from ..signals.report import Report
from ..signals.sections.product import first_edits
from .pairs import BILLED
from .results import Run

_PARTS = {Type.RANGE: ("low", "high"), Type.LATENCY: ("p50", "p95", "max")}
_SUMMED = (Type.COUNT, Type.TOKENS, Type.DOLLARS)
NOT_NUMBERS = (Type.ENUM, Type.TEXT, Type.LIST, Type.TABLE)
_NUMERIC = [s for s in SIGNALS.values() if not s.compares and s.type not in NOT_NUMBERS]

READING_IDS = tuple(
    signal.id + suffix
    for signal in _NUMERIC
    for suffix in [f".{part}" for part in _PARTS.get(signal.type, ())] or [""]
)
"""Every key that `Run.readings` can have."""

FIRST_PARTS = {s.id: f"{s.id}.{_PARTS[s.type][0]}" for s in _NUMERIC if s.type in _PARTS}
"""The key that stands for a signal with parts: a range's low end, or a latency's median."""


def amounts_of(report: Report) -> dict[str, float]:
    """Return one session's numeric signals, by id."""
    return _combined([report.signals])


def with_amounts(run: Run, analyses: Sequence[Analysis]) -> Run:
    """Return the run with the amounts of its attempts, in order, and of its plugin's helpers."""
    attempts = [analysis for analysis in analyses if not analysis.session.info.helper_of]
    if not attempts:
        return run
    # An attempt that never reached the model spent nothing, and would make every sum unknown.
    reached_model = [s for s in attempts if s.requests or s.get(compute_overview).gaps]
    billed = reached_model or attempts
    reasons = reasons_of(analysis.get(compute_overview).gaps for analysis in analyses)
    threads = [main_thread(analysis) for analysis in attempts]
    plugin_tokens, plugin_usd = _plugin_spend(analyses)
    return replace(
        run,
        model=next((turn.model for thread in threads for turn in thread.turns if turn.model), None),
        sessions=len(billed),
        prompts=sum(len(thread.prompts) for thread in threads),
        tool_calls=sum(len(analysis.calls) for analysis in attempts),
        first_edit_seconds=_first_edit_seconds(attempts),
        plugin_tokens=plugin_tokens,
        plugin_usd=plugin_usd,
        readings=_combined([{s.id: analysis.read(s) for s in _NUMERIC} for analysis in billed]),
        lower_bound=bool(reasons),
        lower_bound_reasons=reasons,
    )


def _combined(sessions: Sequence[Mapping[str, Reading]]) -> dict[str, float]:
    amounts: dict[str, float] = {}
    for signal in _NUMERIC:
        readings = (session.get(signal.id) for session in sessions)
        known = [r for r in readings if r and r.value is not None and not r.is_lower_bound]
        is_partial_bill = signal.id.startswith("usage.") and len(known) < len(sessions)
        if known and not (is_partial_bill and signal.type in _SUMMED):
            amounts.update(_amounts(signal, known))
    return amounts


def _amounts(signal: Signal, readings: list[Reading]) -> Iterator[tuple[str, float]]:
    values = [reading.value for reading in readings]
    if signal.type is Type.RANGE:
        for part in _PARTS[Type.RANGE]:
            yield f"{signal.id}.{part}", sum(value[part] for value in values)
    elif signal.type is Type.LATENCY:
        # Percentiles can't be pooled.
        for part in _PARTS[Type.LATENCY] if len(values) == 1 else ("max",):
            yield f"{signal.id}.{part}", max(value[part] for value in values)
    elif signal.type in _SUMMED:
        yield signal.id, sum(values)
    elif signal.type in (Type.RATIO, Type.FACTOR) and all(r.denominator for r in readings):
        numerator = sum(reading.numerator or 0 for reading in readings)
        yield signal.id, numerator / sum(reading.denominator or 0 for reading in readings)
    else:
        yield signal.id, fmean(values)


def _first_edit_seconds(attempts: Sequence[Analysis]) -> float | None:
    """Return the time until the first edit, without the gate's time between sessions."""
    earlier = 0.0
    for analysis in attempts:
        info = analysis.session.info
        if info.started_at is None or info.last_at is None:
            continue
        if edits := first_edits(analysis.session):
            return earlier + max(min(edits.values()) - info.started_at, 0)
        earlier += info.last_at - info.started_at
    return None


def _plugin_spend(analyses: Sequence[Analysis]) -> tuple[int, float | None]:
    """Return the tokens and dollars of the plugin's own model and helper sessions."""
    tokens, dollars, priced = 0, 0.0, True
    for analysis in analyses:
        if (session := analysis.get(compute_overview)).helper_of:
            tokens += sum(analysis.read(SIGNALS[name]).value or 0 for name in BILLED)
            dollars += session.cost_usd or 0
            priced &= not session.unpriced_models
        for bill in analysis.get(bills):
            tokens += bill.own_model_tokens
            dollars += bill.own_model_usd or 0
            priced &= not (bill.own_model_tokens and bill.unpriced_sessions)
    return tokens, dollars if priced else None
