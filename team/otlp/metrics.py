"""Turn a session into the amounts that it adds to its machine's sums.

Every attribute comes from a fixed list, so sessions and projects add no series. Nothing is a
quotient or a percentile, so every series can be added across machines.
"""

from collections.abc import Iterator

from ...sharing.summary import SharedReading
from ...signals.catalogue import SIGNALS
from ...signals.declare import Type
from ..record import SessionRecord
from .payload import Draft, Series, provider, token_counts, without_nulls

Count = tuple[Series, int | float]


def counts(record: SessionRecord) -> Iterator[Count]:
    summary = record.summary
    cohort = {
        "ctx_stats.client": summary.client,
        "ctx_stats.plugins": ",".join(summary.plugins) or None,
        "ctx_stats.helper_of": summary.helper_of,
    }
    yield _series("sessions", "{session}", cohort), 1
    if summary.lower_bound:
        yield _series("lower_bound.sessions", "{session}", cohort), 1
    for each in summary.lower_bound_reasons:
        why = cohort | {"ctx_stats.reason": each.reason}
        yield _series("lower_bound.reasons", "{session}", why), 1
    yield from _usage(record)
    for signal, reading in summary.signals.items():
        name, basis = signal.replace("-", "_"), reading.basis and reading.basis.value
        about = cohort | {"ctx_stats.basis": basis, "ctx_stats.limited": reading.limited or None}
        if isinstance(reading.value, str):
            yield _series(f"{name}.sessions", "", about | {"ctx_stats.value": reading.value}), 1
        for part, above, below in _fractions(SIGNALS[signal].type, reading):
            yield _series(f"{name}{part}.numerator", "", about), above
            yield _series(f"{name}{part}.denominator", "", about), below


def _series(name: str, unit: str, attributes: Draft, monotonic: bool = False) -> Series:
    return Series(f"ctx_stats.{name}", unit, without_nulls(attributes), monotonic)


def _usage(record: SessionRecord) -> Iterator[Count]:
    client = record.summary.client
    for row in record.usage:
        own = {"ctx_stats.client": client, "gen_ai.request.model": row.model}
        tokens = own | {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": provider(client),
            "gen_ai.token.modality": "unknown",
        }
        for name, count in token_counts(row).items():
            if count:
                name = f"gen_ai.client.inference.usage.{name}"
                yield Series(name, "{token}", without_nulls(tokens), monotonic=True), count
        for name, unit, amount in (
            ("requests", "{request}", row.requests),
            ("unpriced_requests", "{request}", row.unpriced_requests),
            ("cost_usd", "{USD}", row.cost_usd),
            ("unlogged_usd", "{USD}", row.unlogged_usd),
            ("unlogged_tokens", "{token}", row.unlogged_tokens),
            ("compactions", "{compaction}", row.compactions),
        ):
            if amount:
                yield _series(name, unit, own, monotonic=True), amount
    for use in record.tools:
        tool = {"ctx_stats.client": client, "gen_ai.tool.name": use.tool}
        yield _series("tool_calls", "{call}", tool, monotonic=True), use.tool_calls


def _fractions(kind: Type, reading: SharedReading) -> Iterator[tuple[str, float, float]]:
    """Yield each part's suffix, numerator and denominator. A plain number is over 1 session."""
    value = reading.value
    if kind in (Type.RATIO, Type.FACTOR):
        if value is not None and reading.numerator is not None and reading.denominator:
            yield "", reading.numerator, reading.denominator
    elif isinstance(value, int | float):
        yield "", float(value), 1
    elif kind is Type.RANGE and isinstance(value, dict):
        yield from ((f".{end}", bound, 1) for end, bound in value.items())
