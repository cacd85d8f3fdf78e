"""The table `parts`: each part of a session's bill, in all and request by request."""

import zlib
from array import array
from collections.abc import Sequence

from ..signals.report import PartRow


def part_row(part: PartRow) -> tuple[object, ...]:
    series = zlib.compress(array("f", [*part.tokens, *part.dollars]).tobytes(), 1)
    return part.kind, part.name, float(sum(part.tokens)), sum(part.dollars), series


def by_request(series: bytes) -> tuple[Sequence[float], Sequence[float]]:
    """Return a part's tokens and dollars in each request, ordered by time and id."""
    values = array("f", zlib.decompress(series))
    return values[: len(values) // 2], values[len(values) // 2 :]


def dollars_by_request(series: bytes) -> Sequence[float]:
    return by_request(series)[1]


def sum_between(series: bytes, start: int, end: int) -> tuple[float, float]:
    """Return a part's tokens and dollars in a range of requests, ordered by time and id."""
    tokens, dollars = by_request(series)
    return sum(tokens[start:end]), sum(dollars[start:end])
