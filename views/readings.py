"""A reading in a few words."""

from ..signals.declare import Signal, Type
from ..signals.reading import Basis, Reading
from .numbers import UNKNOWN, counted, latency, milliseconds, money, percent


def describe(signal: Signal, reading: Reading) -> str:
    if reading.value is None:
        return UNKNOWN
    shown = _value(signal.type, reading)
    if reading.denominator is not None and signal.type in (Type.RATIO, Type.BOOL):
        shown += f" ({reading.numerator:,.0f}/{reading.denominator:,.0f})"
    return f"~{shown}" if reading.basis is Basis.ESTIMATED else shown


def _value(kind: Type, reading: Reading) -> str:
    value = reading.value
    match kind:
        case Type.BOOL:
            return "yes" if value else "no"
        case Type.RATIO:
            return percent(value)
        case Type.FACTOR:
            return f"{value:.2f}"
        case Type.DOLLARS:
            return money(value)
        case Type.MS:
            return milliseconds(value)
        case Type.LATENCY:
            return latency(value)
        case Type.LIST | Type.TABLE:
            return counted(len(value), "entry", "entries")
        case _:
            return f"{value:,}"
