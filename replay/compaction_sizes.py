"""What a compaction costs and leaves in the context, going by the user's own."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, stdev
from typing import NamedTuple

from ..signals.trace import Summary
from ..stats.distributions import t_quantile

INSTRUCTION_TOKENS = 1_700
"""What the request for a summary adds to the conversation."""
REREAD_OUTPUT_TOKENS = 150
"""The output of a request that only reads files."""

_UNLOGGED_OUTPUT = 1.5  # The model also writes an analysis, which the client drops.
_LEAST_ERROR, _MOST_ERROR, _ERROR_OF_ONE = 0.25, 1.0, 0.6
_CONFIDENCE, _ENOUGH = 0.9, 3
_SIZES = ("summary", "output", "restored", "reread", "reread_requests")
_PRIOR_TOKENS = 10_000  # With less evidence than this, the client is taken to estimate well.


class CompactionSizes(NamedTuple):
    """The means of one compaction. Sizes are in tokens."""

    compactions: int
    """How many of the user's own they are taken from. With none, they are from public logs."""
    summary: float
    output: float
    """Of the request that writes the summary."""
    restored: float
    reread: float
    reread_requests: float
    error: float
    """How far the true means may be from these, as a share."""
    estimate_factor: float = 1
    """The client's estimate of new text, for each billed token."""

    @property
    def added(self) -> int:
        """What the context holds afterwards, besides start-up text and the newest exchange."""
        return round(self.summary + self.restored + self.reread)

    def leaning(self, side: int) -> "CompactionSizes":
        if not side:
            return self
        sizes = [getattr(self, name) * (1 + side * self.error) for name in _SIZES]
        if side > 0 and self.compactions < _ENOUGH:  # They may all have been unusually small.
            sizes = [
                max(size, getattr(PUBLIC, name)) for size, name in zip(sizes, _SIZES, strict=True)
            ]
        return self._replace(**dict(zip(_SIZES, sizes, strict=True)))


# The means of 38 compactions in the published sessions of entireio/cli.
PUBLIC = CompactionSizes(0, 3_700, 3_700 * _UNLOGGED_OUTPUT, 9_300, 9_300, 1.5, _MOST_ERROR)


def output_of(summary: Summary) -> float:
    return summary.request.output if summary.request else summary.tokens * _UNLOGGED_OUTPUT


def sizes_of(summaries: Sequence[Summary]) -> CompactionSizes:
    if not summaries:
        return PUBLIC
    telling = [s for s in summaries if s.estimate_of_newest and s.newest]
    estimated = sum(each.estimate_of_newest for each in telling) + _PRIOR_TOKENS
    billed = sum(each.newest for each in telling) + _PRIOR_TOKENS
    return CompactionSizes(
        len(summaries),
        fmean(each.tokens for each in summaries),
        fmean(map(output_of, summaries)),
        fmean(each.restored for each in summaries),
        fmean(each.reread for each in summaries),
        fmean(each.reread_requests for each in summaries),
        _error([each.tokens + each.restored + each.reread for each in summaries]),
        min(max(estimated / billed, 0.5), 2),
    )


def _error(sizes: list[int]) -> float:
    if len(sizes) < 2 or not any(sizes):
        return _ERROR_OF_ONE
    margin = t_quantile((1 + _CONFIDENCE) / 2, len(sizes) - 1) * stdev(sizes) / sqrt(len(sizes))
    return min(max(margin / fmean(sizes), _LEAST_ERROR), _MOST_ERROR)
