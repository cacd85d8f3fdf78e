"""The plain values of a request to a receiver, which `--dry-run` prints without the SDK."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from ...clients.registry import CLIENTS
from ...sharing.steps import SharedTokens
from ...sharing.usage_rows import SharedUsage

Attributes = dict[str, str | bool | int | float]
Draft = Mapping[str, str | bool | int | float | None]  # Attributes of which some may be unknown.


class Span(Struct, kw_only=True):
    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    kind: Literal["internal", "client"] = "internal"
    start_ns: int
    end_ns: int
    failed: bool = False
    attributes: Attributes


class Series(Struct, frozen=True):
    name: str
    unit: str
    attributes: Attributes
    monotonic: bool = False


class Point(Struct):
    """A cumulative sum."""

    series: Series
    value: int | float
    start_ns: int
    time_ns: int


class Traces(Struct, tag="traces"):
    resource: Attributes
    spans: list[Span]


class Metrics(Struct, tag="metrics"):
    resource: Attributes
    points: list[Point]


def without_nulls(attributes: Draft) -> Attributes:
    """Drop the unknown attributes. OTLP has no null, and a zero would be summed as a fact."""
    return {name: value for name, value in attributes.items() if value is not None}


def provider(client: str | None) -> str | None:
    """Return whose API the client speaks. Its logs don't say if a gateway stood between."""
    return CLIENTS[client].provider if client in CLIENTS else None


def token_counts(used: SharedTokens | SharedUsage) -> dict[str, int]:
    """Return the counts by the ending of their names. Unlike ours, input includes the cache."""
    return {
        "input_tokens": used.input + used.cache_read + used.cache_write,
        "output_tokens": used.output,
        "cache_read.input_tokens": used.cache_read,
        "cache_write.input_tokens": used.cache_write,
    }
