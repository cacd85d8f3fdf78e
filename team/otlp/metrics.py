"""Turn a session into the amounts that it adds to its machine's sums.

Every attribute comes from a fixed list, so sessions and projects add no series. Nothing is a
quotient or a percentile, so every series can be added across machines.
"""

from collections.abc import Iterator

from ctxstats.sharing.summary import SharedReading, SharedSession
from ctxstats.signals.catalogue import SIGNALS
from ctxstats.signals.declare import Type
from ctxstats.team.otlp.payload import Attributes, Series, provider, token_counts, without_nulls
from ctxstats.team.record import SessionRecord

Count = tuple[Series, int | float]


def counts(record: SessionRecord) -> Iterator[Count]:
    """Yield each series that the session adds to, with the amount."""
    summary = record.summary
    cohort = without_nulls(
        {
            "ctx_stats.client": summary.client,
            "ctx_stats.plugins": ",".join(summary.plugins) or None,
            "ctx_stats.helper_of": summary.helper_of,
        }
    )
    yield Series("ctx_stats.sessions", "{session}", cohort), 1
    if summary.lower_bound:
        yield Series("ctx_stats.lower_bound.sessions", "{session}", cohort), 1
    for each in summary.lower_bound_reasons:
        why = cohort | {"ctx_stats.reason": each.reason}
        yield Series("ctx_stats.lower_bound.reasons", "{session}", why), 1
    yield from _usage(record)
    yield from _signals(summary, cohort)


def _usage(record: SessionRecord) -> Iterator[Count]:
    client = record.summary.client
    for row in record.usage:
        own = without_nulls({"ctx_stats.client": client, "gen_ai.request.model": row.model})
        tokens = own | without_nulls(
            {
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": provider(client),
                "gen_ai.token.modality": "unknown",
            }
        )
        for name, count in token_counts(row).items():
            if count:
                name = f"gen_ai.client.inference.usage.{name}"
                yield Series(name, "{token}", tokens, monotonic=True), count
        for name, unit, amount in (
            ("requests", "{request}", row.requests),
            ("unpriced_requests", "{request}", row.unpriced_requests),
            ("cost_usd", "{USD}", row.cost_usd),
            ("unlogged_usd", "{USD}", row.unlogged_usd),
            ("unlogged_tokens", "{token}", row.unlogged_tokens),
            ("compactions", "{compaction}", row.compactions),
        ):
            if amount:
                yield Series(f"ctx_stats.{name}", unit, own, monotonic=True), amount
    for use in record.tools:
        tool = without_nulls({"ctx_stats.client": client, "gen_ai.tool.name": use.tool})
        yield Series("ctx_stats.tool_calls", "{call}", tool, monotonic=True), use.tool_calls


def _signals(summary: SharedSession, cohort: Attributes) -> Iterator[Count]:
    for signal, reading in summary.signals.items():
        attributes = cohort | without_nulls(
            {
                "ctx_stats.basis": reading.basis and reading.basis.value,
                "ctx_stats.limited": reading.limited or None,
            }
        )
        name = f"ctx_stats.{signal.replace('-', '_')}"
        if isinstance(reading.value, str):
            yield Series(f"{name}.sessions", "", attributes | {"ctx_stats.value": reading.value}), 1
        for part, above, below in _fractions(SIGNALS[signal].type, reading):
            yield Series(f"{name}{part}.numerator", "", attributes), above
            yield Series(f"{name}{part}.denominator", "", attributes), below


def _fractions(kind: Type, reading: SharedReading) -> Iterator[tuple[str, float, float]]:
    """Yield a name suffix, a numerator and a denominator for each part of the reading.

    A ratio has its own. Any other number has the denominator 1, which counts the sessions.
    """
    value = reading.value
    if kind in (Type.RATIO, Type.FACTOR):
        if value is not None and reading.numerator is not None and reading.denominator:
            yield "", reading.numerator, reading.denominator
    elif isinstance(value, int | float):
        yield "", float(value), 1
    elif kind is Type.RANGE and isinstance(value, dict):
        yield from ((f".{end}", bound, 1) for end, bound in value.items())
