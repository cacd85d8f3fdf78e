"""Add sessions up into a cohort's sums, and decide which figures each one is left out of."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..signals.catalogue import SECTIONS, SIGNALS
from ..signals.declare import Type
from ..signals.gaps import reasons_of
from ..signals.model_names import canonical_name
from ..signals.reading import Basis
from ..signals.report import Report
from .amounts import amounts_of
from .cohort_sums import Cohort, Fit, Moments
from .pairs import BILLED

MAX_PLUGIN_ERROR_RATE = 0.2

COST = "derived.per_session_cost_delta"
PROMPTS = "derived.user_effort_delta"
OUTPUT = "runtime.assistant_token_delta"
FIRST_EDIT = "derived.time_to_first_edit_delta"
HANDOFF = "derived.handoff_success"
COST_PER_PROMPT = "cohort.cost_per_prompt"
COST_PER_REQUEST = "cohort.cost_per_request"
TOKENS_PER_REQUEST = "cohort.tokens_per_request"
RESULT_PER_CALL = "cohort.tool_output_per_call"
CALLS_PER_PROMPT = "cohort.calls_per_prompt"
REQUESTS = "cohort.requests_per_session"
TOKENS = "cohort.tokens_per_session"
CALLS = "cohort.calls_per_session"


def _ids(*sections: str) -> set[str]:
    return {signal.id for section in sections for signal in SECTIONS[section]}


# The signals that measure degradation must keep the degraded sessions.
_HEALTH = {"runtime.hook_availability", "runtime.degraded_mode_active", "recorder.coverage"}
_ROUTING = _ids("Routing", "Search and fetch") - _HEALTH | {
    "runtime.file_read_avoidance_ratio",
    "runtime.verbosity_ratio",
}
_QUALITY = _ids("Context quality", "Trajectory", "Meaning", "Memory and handoff")
_DOLLARS = {COST, COST_PER_PROMPT, COST_PER_REQUEST, "usage.api_cost_usd"}
_POOLED = {signal.id for signal in SIGNALS.values() if signal.type in (Type.RATIO, Type.FACTOR)}


class Overhead(NamedTuple):
    """What plugins spent for a session on their own models and helper sessions."""

    tokens: float = 0
    usd: float | None = 0


class Term(NamedTuple):
    """One session's numerator and denominator for a figure."""

    above: float
    below: float
    estimated: bool


class Member(NamedTuple):
    report: Report
    overhead: Overhead
    unit: str
    """The key of its sampling unit. Members that share one count as a single observation."""


def is_degraded(report: Report) -> bool:
    return _value(report, "runtime.degraded_mode_active") == 1


def has_plugin_errors(report: Report) -> bool:
    return (_value(report, "harness.plugin_error_rate") or 0) > MAX_PLUGIN_ERROR_RATE


def billed_tokens(report: Report) -> float:
    return sum(_value(report, name) or 0 for name in BILLED)


def exact_cost(report: Report) -> float | None:
    """Return the session's cost, or None if it is unknown or only a lower bound."""
    reading = report.signals.get("usage.api_cost_usd")
    return reading.value if reading and not reading.is_lower_bound else None


def cohort_of(label: str, members: Iterable[Member]) -> Cohort:
    cohort = Cohort(label=label)
    units: dict[str, list[Member]] = {}
    for member in members:
        units.setdefault(member.unit, []).append(member)
        _count_member(cohort, member)
    cohort.units = len(units)
    sessions = (member.report.session for unit in units.values() for member in unit)
    cohort.lower_bound_reasons = reasons_of(session.gaps for session in sessions)
    for unit in units.values():
        for name, term in _unit_terms(unit).items():
            if name not in cohort.figures:
                cohort.figures[name] = Moments()
            cohort.figures[name].add(*term)
    return cohort


def fits_of(reports: Iterable[Report]) -> dict[str, Fit]:
    fits: dict[str, Fit] = {}
    for report in reports:
        rows = report.signals.get("derived.context_fit_by_strategy")
        if rows and rows.value and not has_plugin_errors(report):
            fit = fits.setdefault(rows.value[0]["strategy"], Fit(0, Moments(), Moments()))
            fit.sessions += 1
            for sums, name in ((fit.precision, "precision"), (fit.recall, "recall")):
                reading = report.signals[f"derived.context_{name}"]
                if reading.denominator:
                    sums.add(reading.numerator or 0, reading.denominator)
    return fits


def _count_member(cohort: Cohort, member: Member) -> None:
    session = member.report.session
    cohort.sessions += 1
    cohort.degraded += is_degraded(member.report)
    cohort.erring += has_plugin_errors(member.report)
    if net_cost(member) is None:
        cohort.unpriced += 1
        cohort.unpriced_usd += session.cost_usd or 0
    for counts, name in (
        (cohort.projects, session.project),
        (cohort.models, canonical_name(session.model or "")),
        (cohort.clients, session.client),
    ):
        counts[name or "unknown"] = counts.get(name or "unknown", 0) + 1
    if session.started_at and session.last_at:
        cohort.first_at = min(cohort.first_at or session.started_at, session.started_at)
        cohort.last_at = max(cohort.last_at or 0, session.last_at)


def _unit_terms(unit: Sequence[Member]) -> dict[str, Term]:
    terms = _terms(unit[0])
    for member in unit[1:]:
        for name, term in _terms(member).items():
            above, below, estimated = terms.get(name, (0, 0, False))
            terms[name] = Term(above + term.above, below + term.below, estimated or term.estimated)
    return terms


def _terms(member: Member) -> dict[str, Term]:
    amounts = amounts_of(member.report)
    terms = dict(_signal_terms(member.report, amounts))
    for name, numerator, denominator in _cohort_terms(member, amounts):
        if numerator is not None and denominator:
            terms[name] = Term(numerator, denominator, name == RESULT_PER_CALL)
    excluded = set(_DOLLARS if net_cost(member) is None else ())
    if is_degraded(member.report):
        excluded |= _ROUTING
    if has_plugin_errors(member.report):
        excluded |= _QUALITY
    for name in excluded:
        terms.pop(name, None)
    return terms


def _signal_terms(report: Report, amounts: dict[str, float]) -> Iterator[tuple[str, Term]]:
    for name, amount in amounts.items():
        # A part of a reading, such as a percentile, is named after its signal.
        reading = report.signals.get(name) or report.signals.get(name.rpartition(".")[0])
        estimated = reading is not None and reading.basis is Basis.ESTIMATED
        if name in _POOLED and reading and reading.denominator:
            yield name, Term(reading.numerator or 0, reading.denominator, estimated)
        else:
            yield name, Term(amount, 1, estimated)


def _cohort_terms(
    member: Member, amounts: dict[str, float]
) -> Iterator[tuple[str, float | None, float]]:
    """Yield the name, numerator and denominator of each figure that is not a session signal."""
    report, session = member.report, member.report.session
    cost, has_all_tokens = net_cost(member), all(name in amounts for name in BILLED)
    tokens = billed_tokens(report) + member.overhead.tokens if has_all_tokens else None
    yield COST, cost, 1
    yield COST_PER_REQUEST, cost, session.requests
    yield TOKENS, tokens, 1
    yield TOKENS_PER_REQUEST, tokens, session.requests
    yield REQUESTS, session.requests, 1
    yield CALLS, session.tool_calls, 1
    yield RESULT_PER_CALL, amounts.get("usage.tool_output_tokens"), session.tool_calls
    yield OUTPUT, amounts.get("usage.output_tokens"), 1
    if effort := report.details.effort:
        yield PROMPTS, effort.prompts, 1
        yield COST_PER_PROMPT, cost, effort.prompts
        yield CALLS_PER_PROMPT, session.tool_calls, effort.prompts
        yield HANDOFF, effort.first_productive_seconds, 1
        yield FIRST_EDIT, effort.first_edit_seconds, 1


def net_cost(member: Member) -> float | None:
    """Return the session's cost plus what plugins spent for it, if both are exact."""
    own, overhead = exact_cost(member.report), member.overhead.usd
    return None if own is None or overhead is None else own + overhead


def _value(report: Report, name: str) -> float | None:
    reading = report.signals.get(name)
    return reading.value if reading else None
