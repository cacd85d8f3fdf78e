"""Format a signal's value."""

from collections.abc import Callable
from typing import Any

from ..core.formatting import UNKNOWN, counted, milliseconds, money, percent
from ..core.sanitize import one_line
from ..signals.declare import Signal, Type
from ..signals.reading import Basis, Reading
from .cost_text import marked_money
from .labels import latency


def format_reading(signal: Signal, reading: Reading) -> str:
    """Return the value in a few words, with `~` if it is an estimate."""
    if reading.value is None:
        return UNKNOWN
    shown = _FORMATS[signal.type](reading.value)
    if signal.type is Type.DOLLARS and reading.is_lower_bound:
        shown = marked_money(reading.value, True)
    if reading.denominator is not None and signal.type in (Type.RATIO, Type.BOOL):
        shown += f" ({reading.numerator:,.0f}/{reading.denominator:,.0f})"
    if reading.basis is Basis.JUDGED:
        # "Calibrated" would read as approval, whatever the agreement was.
        return f"{shown} ({'uncalibrated' if reading.is_uncalibrated else 'spot-checked'})"
    return f"~{shown}" if reading.basis is Basis.ESTIMATED else shown


_FORMATS: dict[Type, Callable[[Any], str]] = {
    Type.BOOL: lambda value: "yes" if value else "no",
    Type.ENUM: one_line,
    Type.TEXT: one_line,
    Type.COUNT: "{:,}".format,
    Type.TURNS: lambda value: counted(value, "turn"),
    Type.CALLS: lambda value: counted(value, "call"),
    Type.RATIO: percent,
    Type.SCORE: "{:.2f}".format,
    Type.FACTOR: "{:.2f}".format,
    Type.DELTA: lambda value: f"{value:+,.0f}" if abs(value) >= 100 else f"{value:+.3g}",
    Type.TOKENS: lambda value: counted(value, "token"),
    Type.RANGE: "{0[low]:,} to {0[high]:,} tokens".format,
    Type.DOLLARS: money,
    Type.MS: milliseconds,
    Type.LATENCY: latency,
    Type.LIST: lambda value: counted(len(value), "entry", "entries"),
    Type.TABLE: lambda value: counted(len(value), "row"),
}
