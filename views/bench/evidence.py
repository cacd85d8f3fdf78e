"""The kinds of evidence, each on a line of its own: none of them stands in for another."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from ctxstats.core.formatting import UNKNOWN, compact
from ctxstats.stats.arms import MEASURES
from ctxstats.stats.results import Spread


class Change(NamedTuple):
    name: str
    baseline: str
    arm: str
    difference: str
    interval: str
    is_clear: bool
    """The interval excludes zero."""


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 10 else f"${amount:.4f}"


def _count(amount: float) -> str:
    return f"{amount:,.1f}".removesuffix(".0")


def _tokens(amount: float) -> str:
    return compact(round(amount))


def _seconds(amount: float) -> str:
    return f"{amount:,.1f} s"


_KINDS: dict[str, tuple[str, Callable[[float], str]]] = {
    "derived.cost_per_task_delta": ("cost at API prices", _dollars),
    "usage.client_cost_usd": ("the client's own cost", _dollars),
    "usage.input_tokens": ("input tokens", _tokens),
    "usage.cache_write_tokens": ("cache-write tokens", _tokens),
    "usage.cache_read_tokens": ("cache-read tokens", _tokens),
    "usage.output_tokens": ("output tokens", _tokens),
    "usage.reasoning_tokens": ("  of them reasoning", _tokens),
    "usage.estimated_tokens": ("~estimated tokens", _tokens),
    "usage.tool_output_tokens": ("~tool-output tokens", _tokens),
    "usage.injected_tokens": ("~injected tokens", _tokens),
    "waste.avoidable_tokens.low": ("~avoidable, at least", _tokens),
    "waste.avoidable_tokens.high": ("~avoidable, at most", _tokens),
    "derived.tool_calls_per_task_delta": ("tool calls", _count),
    "waste.failed_commands": ("failed commands", _count),
    "waste.rereads": ("rereads", _count),
    "waste.context_growth_events": ("growth events", _count),
    "derived.time_to_first_edit_delta": ("time to first edit", _seconds),
}


def changes(deltas: Mapping[str, Spread]) -> list[Change]:
    """What neither side had any of is left out."""
    return [
        _change(name, spread, show)
        for signal, (name, show) in _KINDS.items()
        if (spread := deltas.get(signal)) and (spread.baseline_mean or spread.arm_mean)
    ]


def measure_name(measure: str) -> str:
    names = (name for name, signal in MEASURES.items() if signal == measure)
    return next(names, "an unknown measure").replace("_", " ")


def signed_percent(share: float) -> str:
    return _signed(share * 100, lambda size: f"{size:.1f}%" if size < 99.95 else f"{size:,.0f}%")


def _change(name: str, spread: Spread, show: Callable[[float], str]) -> Change:
    baseline, arm = (
        UNKNOWN if m is None else show(m) for m in (spread.baseline_mean, spread.arm_mean)
    )
    ends = spread.ci95
    return Change(
        name=name,
        baseline=baseline,
        arm=arm,
        difference=UNKNOWN if spread.mean is None else _signed(spread.mean, show),
        interval=" to ".join(_signed(end, show) for end in ends) if ends else UNKNOWN,
        is_clear=bool(ends and (ends[0] > 0 or ends[1] < 0)),
    )


def _signed(amount: float, show: Callable[[float], str]) -> str:
    return f"{'-' if amount < 0 else '+' if amount else ''}{show(abs(amount))}"
