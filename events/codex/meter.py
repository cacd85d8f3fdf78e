"""What each request was billed, from two kinds of line that both tell it, and repeat themselves."""

from msgspec import Struct

from ..types import Usage
from . import wire

_MOST_UNECHOED = 8


class Charge(Struct):
    usage: Usage
    totals: str
    """The thread's running totals after it, which tell it from every other request."""


class Meter(Struct):
    total: Usage | None = None
    inherits: bool = False
    """The totals go on from a parent's, whose lines are not replayed here."""
    last_record: str = ""
    recorded: list[Usage] = []
    """Told by a `token_usage_record`, and not yet echoed by a `token_count`."""
    counted: Usage | None = None
    """The other way round."""

    def count(self, info: wire.TokenInfo | None, *, answered: bool) -> Charge | None:
        """`answered` says whether the model has written anything that is not yet billed."""
        if info is None:
            return None
        last = info.last_token_usage.billed() if info.last_token_usage else None
        total = info.total_token_usage.billed() if info.total_token_usage else last
        before, self.total = self.total, total or self.total
        if total is None or total == before:
            return None
        usage = last or _growth(before, total)
        if usage in self.recorded:
            self.recorded.remove(usage)
            return None
        if before is None and self.inherits and not answered:
            return None
        self.counted = usage
        return _charge(usage, _spelled(total))

    def record(self, record: wire.UsageRecord) -> Charge | None:
        usage, total = record.usage.billed(), record.thread_token_usage
        totals = _spelled(total.billed()) if total else record.response_id or _spelled(usage)
        if totals == self.last_record:
            return None
        self.last_record = totals
        counted, self.counted = self.counted, None
        if usage == counted and (total is None or total.billed() == self.total):
            return None
        self.recorded = [*self.recorded, usage][-_MOST_UNECHOED:]
        return _charge(usage, totals)


def _charge(usage: Usage, totals: str) -> Charge | None:
    # When the context overflows, the client writes a count of nothing.
    return Charge(usage, totals) if usage.context or usage.output else None


def _spelled(usage: Usage) -> str:
    return f"{usage.context} {usage.cache_read} {usage.output}"


def _growth(before: Usage | None, total: Usage) -> Usage:
    # Old clients count from zero again when a thread is resumed.
    if before is None or total.context < before.context:
        return total
    return Usage(
        input=max(total.input - before.input, 0),
        output=max(total.output - before.output, 0),
        cache_read=max(total.cache_read - before.cache_read, 0),
        cache_write=max(total.cache_write - before.cache_write, 0),
        reasoning=total.reasoning and max(total.reasoning - (before.reasoning or 0), 0),
    )
