"""The JSON of `compare`."""

from typing import Any

from ctxstats.core.formatting import iso_timestamp
from ctxstats.stats.cohort_sums import Cohort
from ctxstats.stats.cohorts import Comparison, StrategyFit
from msgspec.structs import asdict

OBSERVATION = "This is observation, not experiment: other things differ between these sessions too."
NO_GATE = "Everyday work has no gate: this is what sessions cost, not whether the work was good."


def comparison_entry(comparison: Comparison | None, fits: list[StrategyFit]) -> dict[str, Any]:
    reason = None if fits else "No plugin reported a context pack and its strategy."
    fit = {
        "signals": {"derived.context_fit_by_strategy": {"value": fits or None, "reason": reason}}
    }
    if comparison is None:
        unknown = ("split", "subject", "design", "caveat", "cohorts", "refusal", "trial")
        return dict.fromkeys(unknown) | {"left_out": {}, "warnings": [], "deltas": {}} | fit
    cohorts = comparison.cohorts
    return {
        "split": cohorts.split,
        "subject": cohorts.subject,
        "design": "experiment" if comparison.trial else "observation",
        "caveat": NO_GATE if comparison.trial else OBSERVATION,
        "cohorts": {"arm": _cohort(cohorts.arm), "baseline": _cohort(cohorts.baseline)},
        "left_out": cohorts.left_out,
        "refusal": comparison.refusal,
        "warnings": comparison.warnings,
        "trial": comparison.trial,
        "deltas": comparison.deltas,
    } | fit


def _cohort(cohort: Cohort) -> dict[str, Any]:
    entry = asdict(cohort)
    del entry["figures"]
    return entry | {
        "first_at": iso_timestamp(cohort.first_at),
        "last_at": iso_timestamp(cohort.last_at),
    }
