"""The reasons why a cost is only a lower bound, and how they are counted and worded."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum

from msgspec import Struct

from ..core.formatting import counted
from .reading import LOWER_BOUND


class Gap(StrEnum):
    """Something that was billed and that a total leaves out. The values are promised to users."""

    UNPRICED = "unpriced"
    USAGE_NOT_FINAL = "usage_not_final"
    UNLOGGED_COMPACTION = "unlogged_compaction"
    UNLOGGED_REQUEST = "unlogged_request"
    NO_LOG = "no_log"
    OLD_READER = "old_reader"


REASONS: dict[str, str] = {
    Gap.UNPRICED: "a model has no price",
    Gap.USAGE_NOT_FINAL: "some requests log a placeholder for their tokens, or no count",
    Gap.UNLOGGED_COMPACTION: "a compaction's own request is not in the log",
    Gap.UNLOGGED_REQUEST: "a web search or fetch made a request that is not in the log",
    Gap.NO_LOG: "the client's log of some requests is missing",
    Gap.OLD_READER: "an older ctx-stats missed some kinds of cost, and the log can't be reread",
}

_UNKNOWN_REASON = "a newer ctx-stats found something missing"


class Reason(Struct):
    reason: str
    """A value of `Gap`."""
    text: str
    sessions: int


def counted_reasons(counts: Iterable[tuple[str, int]]) -> list[Reason]:
    sums: Counter[str] = Counter()
    for reason, sessions in counts:
        sums[str(reason)] += sessions
    ranked = sorted((+sums).items(), key=lambda each: (-each[1], each[0]))
    return [Reason(name, REASONS.get(name, _UNKNOWN_REASON), count) for name, count in ranked]


def reasons_of(sessions: Iterable[str | None]) -> list[Reason]:
    """Count the reasons in each session's `Overview.gaps`."""
    return counted_reasons((gap, 1) for gaps in sessions if gaps for gap in gaps.split(","))


def added_reasons(reasons: Iterable[Reason]) -> list[Reason]:
    """Add up the reasons of totals that share no session."""
    return counted_reasons((each.reason, each.sessions) for each in reasons)


def why_lower_bound(reasons: Sequence[Reason], *, count: bool = True) -> str:
    parts = (r.text + f" ({counted(r.sessions, 'session')})" * count for r in reasons)
    return f"{LOWER_BOUND}: {'; '.join(parts)}." if reasons else ""
