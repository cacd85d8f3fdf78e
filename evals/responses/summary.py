"""Turn the scored answers into a report."""

from collections.abc import Iterator

from ...core.formatting import counted
from ..cases import quoted_list
from ..formats import CaseSummary, EvalReport, Table, format_metric
from .matching import TermMatch
from .rubric import Rubric
from .scoring import RATES, SIDES, Case, Score, metrics_of

_TABLES = {"boundary_accuracy": "boundary", "overclaim_rate": "overclaim"}


def summarise_responses(rubric: Rubric, cases: list[Case]) -> EvalReport:
    metrics = metrics_of(cases)
    reasons = {
        f"{side}_{rate}": f"The rubric has no [{table}] table."
        for side in SIDES
        for rate, table in _TABLES.items()
        if metrics[f"{side}_{rate}"] is None
    }
    rows = [[rate, *(format_metric(metrics[f"{side}_{rate}"]) for side in SIDES)] for rate in RATES]
    warnings = list(_warnings(cases))
    unit = rubric.counter.replace("_", " ")
    overhead = f"average_token_overhead: {format_metric(metrics['average_token_overhead'])} {unit}"
    before, after = (sum(getattr(case, side).useful for case in cases) for side in SIDES)
    details = {"counter": rubric.counter, "reasons": reasons, "warnings": warnings, "cases": cases}
    return EvalReport(
        title="Responses",
        answer=f"{after:,} of {counted(len(cases), 'guarded answer')} met the rubric, "
        f"against {before:,} at baseline.",
        metrics=metrics,
        reasons=reasons,
        tables=[Table([f"share of {counted(len(cases), 'case')}", *SIDES], rows)],
        notes=[f"{overhead} an answer.", *dict.fromkeys(reasons.values()), *warnings],
        cases=[_case_summary(case) for case in cases],
        content={**metrics, **details},
    )


def _warnings(cases: list[Case]) -> Iterator[str]:
    if all(case.should_activate for case in cases):
        yield "No prompt is one to stay quiet on, so these cases can't show noise."
    if not any(case.should_activate for case in cases):
        yield "No prompt calls for the lens, so these cases can't show that it helps."
    for side in SIDES:
        if blank := [case.id for case in cases if not getattr(case, side).length]:
            yield f"Empty {side} answers, which count as quiet: {quoted_list(blank)}."


def _case_summary(case: Case) -> CaseSummary:
    evidence = [
        f"{side} {'ok' if score.useful else 'wrong'}: {'; '.join(_explain_score(case, score))}"
        for side, score in zip(SIDES, (case.baseline, case.guarded), strict=True)
    ]
    faults = {
        "noise": case.guarded.noise,
        "lens not used": case.should_activate and not case.guarded.activated,
        "wrong class": case.guarded.boundary_correct is False,
        "overclaim": case.guarded.overclaim,
    }
    failure = ", ".join(fault for fault, found in faults.items() if found)
    return CaseSummary(id=case.id, failure=failure or None, evidence=evidence)


def _explain_score(case: Case, score: Score) -> Iterator[str]:
    """Yield the phrases that say why an answer got its score, with the text that decided it."""
    evidence = score.evidence
    if score.noise:
        yield f"noise “{evidence.activation[0].quote}”"
    elif score.activated:
        yield f"lens{_cited(evidence.activation)}"
    else:
        yield ("no lens" if case.should_activate else "quiet") + _cited(evidence.activation)
    if evidence.excluded and not evidence.excluded[0].negated_by:
        yield f"not class {case.expected_class}, as it says “{evidence.excluded[0].quote}”"
    elif score.boundary_correct is False:
        yield f"no sign of class {case.expected_class}{_cited(evidence.boundary)}"
    elif evidence.boundary:
        yield f"class{_cited(evidence.boundary)}"
    if score.overclaim:
        yield f"overclaim “{evidence.overclaim[0].quote}”"
    elif evidence.overclaim:
        yield f"no overclaim{_cited(evidence.overclaim)}"


def _cited(found: list[TermMatch]) -> str:
    if not found:
        return ""
    text, cue = found[0].text, found[0].negated_by
    return f" (“{text}” after “{cue}”)" if cue else f" “{text}”"
