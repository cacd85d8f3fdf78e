"""Why a total is a lower bound."""

from enum import StrEnum


class Gap(StrEnum):
    """Something that was billed and that a total leaves out. The values are promised to users."""

    UNPRICED = "unpriced"
    USAGE_NOT_FINAL = "usage_not_final"
    UNLOGGED_COMPACTION = "unlogged_compaction"
    UNLOGGED_REQUEST = "unlogged_request"
    NO_LOG = "no_log"
    OLD_READER = "old_reader"


REASONS = {
    Gap.UNPRICED: "a model has no price",
    Gap.USAGE_NOT_FINAL: "some requests log a placeholder for their tokens, or no count",
    Gap.UNLOGGED_COMPACTION: "a compaction's own request is not in the log",
    Gap.UNLOGGED_REQUEST: "a web search or fetch made a request that is not in the log",
    Gap.NO_LOG: "the client's log of some requests is missing",
    Gap.OLD_READER: "an older ctx-stats missed some kinds of cost, and the log is gone",
}
