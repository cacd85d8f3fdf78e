"""Bounds on an evaluation's metrics, which decide whether it passes."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from msgspec import Struct

from ..core.errors import UserError


class Threshold(Struct, frozen=True):
    metric: str
    kind: Literal["min", "max"]
    bound: float

    def __str__(self) -> str:
        return f"--{self.kind} {self.metric}={self.bound:.10g}"


class ThresholdResult(Threshold, frozen=True):
    value: float | None
    passed: bool
    message: str


def validate_thresholds(
    thresholds: Iterable[Threshold], shares: Collection[str], others: Collection[str]
) -> None:
    """Refuse a misspelt metric, or a percentage given for a share. Either would guard nothing."""
    # Imported here, because `eval --help` loads this module.
    from difflib import get_close_matches

    from .cases import quoted_list

    metrics = [*shares, *others]
    for each in thresholds:
        if each.metric not in metrics:
            close = get_close_matches(each.metric, metrics, 2)
            hint = "The closest:" if close else "There are"
            raise UserError(f"{each}: no such metric. {hint} {quoted_list(close or metrics)}.")
        if each.metric in shares and not 0 <= each.bound <= 1:
            raise UserError(f"{each}: that metric is a share from 0 to 1. Write 90% as 0.9.")


def check_threshold(
    threshold: Threshold, metrics: Mapping[str, float | None], reasons: Mapping[str, str]
) -> ThresholdResult:
    """Compare a metric with its threshold. `reasons` says why a metric is null."""
    metric, kind, bound = threshold.metric, threshold.kind, threshold.bound
    if (value := metrics[metric]) is None:
        message = f"{metric} has no value, so {threshold} can't pass. {reasons[metric]}"
        return ThresholdResult(metric, kind, bound, None, False, message)
    passed = value >= bound if kind == "min" else value <= bound
    side = "at least" if kind == "min" else "at most"
    message = f"{metric} = {value:.6g} (must be {side} {bound:.10g})."
    return ThresholdResult(metric, kind, bound, value, passed, message)
