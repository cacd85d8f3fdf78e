"""Finds which of the team's totals are lower bounds, and in how many sessions."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ctxstats.signals.answers import Totals
from ctxstats.signals.gaps import Gap, counted_reasons
from ctxstats.team.clickhouse.scanning import Scanner


class Bound(NamedTuple):
    gaps: list[tuple[str, int]]
    """Reasons, each with a number of sessions."""
    unmarked: int
    """Sessions whose row does not say whether anything is missing."""

    def apply(self, totals: Totals) -> None:
        totals.mark(counted_reasons(self.gaps))
        if self.unmarked and not totals.lower_bound:
            totals.lower_bound = None


NO_GAP = Bound([], 0)


def bounds_by(scanner: Scanner, key: str) -> dict[object, Bound]:
    """Return the bound of each group that has one. In the SQL of `key`, `{0}` is the nest."""
    gaps: dict[object, list[tuple[str, int]]] = defaultdict(list)
    if scanner.has_marks:
        keys, where = [key.format("gaps"), "gaps.reason"], scanner.in_period("gaps.at")
        for name, *gap in scanner.grouped(keys, ["uniqExact(session)"], where, nest="gaps"):
            gaps[name].append(tuple(gap))
    unmarked = {}
    if scanner.has_unmarked:
        # Of a row with no mark, only what had no price is known to be missing.
        sums = ["uniqExact(session)", "uniqExactIf(session, usage.unpriced_requests > 0)"]
        keys, where = (
            [key.format("usage")],
            f"{scanner.unmarked} AND {scanner.in_period('usage.at')}",
        )
        for name, sessions, unpriced in scanner.grouped(keys, sums, where, nest="usage"):
            unmarked[name] = sessions
            gaps[name].append((Gap.UNPRICED, unpriced))
    return {name: Bound(own, unmarked.get(name, 0)) for name, own in gaps.items()}


def bound_of_session(reasons: Iterable[str], unmarked: int, unpriced_requests: int) -> Bound:
    known = {*reasons, *([Gap.UNPRICED] if unpriced_requests else [])}
    return Bound([(reason, 1) for reason in known], unmarked)
