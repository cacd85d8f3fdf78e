"""What each request was billed, from two kinds of line that both tell it, and repeat themselves."""

from ctxstats.clients.codex import wire
from ctxstats.events.types import Usage
from msgspec import Struct


class Charge(Struct):
    usage: Usage
    totals: str
    """The thread's running totals after it, which tell it from every other request."""
    follows_gap: bool = False
    """The totals grew by more than this request, so the count of an earlier one is missing."""


class Meter(Struct):
    total: Usage | None = None
    inherits: bool = False
    """The totals go on from a parent's, whose lines are not replayed here."""
    last_record: str = ""
    recorded: Usage | None = None
    """The latest `token_usage_record`, until a `token_count` repeats it."""
    recorded_input: int = 0
    """The thread's input by this turn's latest record. Counts up to it repeat earlier records."""
    counted: Usage | None = None
    """The latest `token_count`, until a record repeats it."""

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
        if usage == self.recorded:
            self.recorded = None
            return None
        if total.context <= self.recorded_input:
            return None
        if before is None and self.inherits and not answered:
            return None
        self.counted = usage
        follows_gap = before is not None and total.context - before.context > usage.context
        return _charge(usage, _spelled(total), follows_gap=follows_gap)

    def record(self, record: wire.UsageRecord) -> Charge | None:
        usage, total = record.usage.billed(), record.thread_token_usage
        totals = _spelled(total.billed()) if total else record.response_id or _spelled(usage)
        if totals == self.last_record:
            return None
        self.last_record = totals
        counted, self.counted = self.counted, None
        if usage == counted and (total is None or total.billed() == self.total):
            return None
        self.recorded = usage
        self.recorded_input = total.billed().context if total else 0
        return _charge(usage, totals)

    def begin_turn(self) -> None:
        """Forget the records' total: an older client, which writes none, may resume the thread."""
        self.recorded_input = 0


def _charge(usage: Usage, totals: str, *, follows_gap: bool = False) -> Charge | None:
    # When the context overflows, the client writes a count of nothing.
    return Charge(usage, totals, follows_gap) if usage.context or usage.output else None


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
