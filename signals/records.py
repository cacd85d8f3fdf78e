"""One record per call, request and compaction, merged from whatever witnesses saw it.

The transcript wins for what the model saw, and the hook for timing and for what was executed.
Each record is derived afresh from its witnesses, so their order of arrival leaves no trace.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from typing import Self

from ctxstats.events.collector import TextKind, text_key
from ctxstats.events.types import (
    MAIN,
    CallFinished,
    CallInput,
    CallOutput,
    CallStarted,
    HookRun,
    LogRank,
    Outcome,
    Purpose,
    Reply,
    TaskUpdate,
    ToolResult,
    ToolUse,
    Usage,
)
from ctxstats.signals.prices import PICO, PriceBook, Rates
from msgspec.structs import replace

UNKNOWN_PLUGIN = "unknown"

_NO_INPUT = CallInput(tool="", hash="")
_RAN = (Outcome.OK, Outcome.FAILED)


class Call:
    """One tool use."""

    def __init__(self, call_id: str) -> None:
        self.id = call_id
        self.started: CallStarted | None = None
        self.finished: CallFinished | None = None
        self.use: ToolUse | None = None
        self.result: ToolResult | None = None
        self.hook_runs: tuple[HookRun, ...] = ()
        self.permission_times: Sequence[float] = ()
        self.updates: Sequence[TaskUpdate] = ()
        """The news of its background task, in any order."""

        self.input = _NO_INPUT
        self.output: CallOutput | None = None
        self.outcome: Outcome | None = None
        self.decided_by = ""
        self.agent = MAIN
        self.at = 0.0
        self.position: int | None = None
        self.known = False
        """False while only a result or somebody's hook has mentioned it."""
        self.valid = True
        self.ran = False
        """It came to its end, and whether that went well is known."""
        self.succeeded = False
        self.ending: TaskUpdate | None = None
        """The first news that its background task was over."""
        self.result_name = call_id
        """The name of the stored text that best shows how it ended."""

    @property
    def task(self) -> str:
        """The id of its background task, if it has one."""
        return next(
            filter(None, (w.output.background for w in (self.result, self.finished) if w)), ""
        )

    def merge(self) -> None:
        asked = self.use or self.started or self.finished
        if asked is None:
            return
        answer = self.result or self.finished
        self.known = True
        self.input = asked.input
        self.agent = asked.agent
        self.at = (self.started or asked).at
        self.position = self.use.position if self.use else None
        self.output = answer.output if answer else None
        self.ending, self.result_name = None, self.id
        if self.output and self.task:
            self.output = self._after_updates(self.output)
        self.outcome = self.output.outcome if self.output else None
        self.decided_by = self.output.decided_by if self.output else ""
        self.valid = bool(self.started) or self.outcome not in (Outcome.INVALID, Outcome.CANCELLED)
        self.ran = self.outcome in _RAN and not self._is_unread_check()
        self.succeeded = self.outcome is Outcome.OK
        if self.executed and self.input.command and (plugin := self._rewritten_by()):
            self.outcome, self.decided_by = Outcome.SUBSTITUTED, plugin

    def _is_unread_check(self) -> bool:
        """Return whether it is a background check with a hidden exit code and unread output."""
        has_no_verdict = self.input.hides_exit_code and self.outcome is Outcome.OK
        return has_no_verdict and bool(self.ending) and not any(u.is_output for u in self.updates)

    def _after_updates(self, launch: CallOutput) -> CallOutput:
        """Return a backgrounded call's output, with the outcome that its task has had so far."""
        updates = sorted(self.updates, key=lambda update: (update.at, update.id))
        self.ending = next((u for u in updates if u.outcome is not Outcome.RUNNING), None)
        if self.ending is None:
            return replace(launch, outcome=Outcome.RUNNING)
        outputs = [update for update in updates if update.is_output]
        final = [update for update in outputs if update.at >= self.ending.at] or outputs[-1:]
        failing = [update for update in final if update.reports_failure]
        self.result_name = [*failing, *final, self.ending][0].result
        hides_failure = self.input.verifies and self.ending.outcome is Outcome.OK and bool(failing)
        return replace(launch, outcome=self.ending.outcome, reports_failure=hides_failure)

    @property
    def pending(self) -> bool:
        """Its outcome is not known yet."""
        return self.output is None or self.output.outcome is Outcome.RUNNING

    @property
    def executed(self) -> bool:
        """It ran, or was started in the background, whatever became of it there."""
        return self.ran or self.ending is not None or (self.output is not None and self.pending)

    @property
    def known_at(self) -> float:
        """When its outcome counts: for a background task, when that ended."""
        return max(self.ending.at, self.at) if self.ending else self.at

    @property
    def result_key(self) -> str:
        return text_key(TextKind.RESULT, self.result_name)

    @property
    def raw(self) -> bool:
        return self.valid and self.input.role is None

    @property
    def failed(self) -> bool:
        """It gave a non-zero exit or an error result, even if a hook rewrote it."""
        return self.output is not None and self.output.outcome in (Outcome.FAILED, Outcome.INVALID)

    @property
    def shows_failure(self) -> bool:
        """It failed, or is a check whose output says so though it exited 0, as through a pipe."""
        return self.failed or (self.ran and not self.passed)

    @property
    def edited(self) -> bool:
        """The exit code of `sed -i … && pytest` is the check's, and the edit stands."""
        return bool(self.input.edits) and (
            self.succeeded or (self.executed and self.input.verifies)
        )

    @property
    def passed(self) -> bool:
        """It ran well, by its exit code and by its own summary."""
        return self.ran and self.succeeded and not (self.output and self.output.reports_failure)

    @property
    def result_tokens(self) -> int:
        return self.output.tokens if self.output else 0

    @property
    def ended_at(self) -> float | None:
        answer = self.finished or self.result
        return answer.at if answer else None

    @property
    def duration_ms(self) -> float | None:
        """As the client timed it, without hooks and permission prompts; or to its task's end."""
        if self.ending and self.ending.at and self.at:
            return round((self.known_at - self.at) * 1000, 1)
        if self.task:
            return None
        if self.finished and self.finished.duration_ms is not None:
            return self.finished.duration_ms
        return self.result.duration_ms if self.result else None

    @property
    def elapsed_ms(self) -> float | None:
        """Between two timestamps of one witness, with all waiting included."""
        for start, end in ((self.started, self.finished), (self.use, self.result)):
            if start and end and start.at and end.at:
                return round(max(end.at - start.at, 0) * 1000, 1)
        return None

    def _rewritten_by(self) -> str:
        # The client tidies a command before hooks see it, so both spellings are the original.
        originals = {seen.input.command for seen in (self.use, self.started) if seen}
        rewrites = [run for run in self.hook_runs if run.rewrote_to not in ("", *originals)]
        if rewrites:
            return max(run.plugin for run in rewrites) or UNKNOWN_PLUGIN
        if self.started and self.finished and self.finished.input.command not in originals:
            return UNKNOWN_PLUGIN
        return ""


class Request:
    """One request to a model."""

    def __init__(self, request_id: str) -> None:
        self.id = request_id
        self.lines: list[Reply] = []
        """In the order of the log."""

        self.usage = Usage()
        self.model = ""
        self.agent = MAIN
        self.at = 0.0
        self.position = 0
        self.purpose = Purpose.TURN
        self.prose_tokens = self.words = self.hedges = 0
        self.output_is_floor = False
        self.rates: Rates | None = None
        self.cost: int | None = None
        """In picodollars; None if the model has no known price."""

    @classmethod
    def unlogged(cls, name: str, at: float, model: str, usage: Usage, prices: PriceBook) -> Self:
        """Make the record of what was billed outside the logged requests."""
        part = cls(f"{Purpose.UNLOGGED}:{name}")
        part.at, part.model, part.usage, part.purpose = at, model, usage, Purpose.UNLOGGED
        # The tokens are those of several requests, so their sum must not pick a dearer tier.
        writes = min(usage.cache_write_1h, 1)
        one_of_each = replace(
            usage,
            input=min(usage.input, 1),
            cache_read=min(usage.cache_read, 1),
            cache_write_1h=writes,
            cache_write=writes + (usage.cache_write > usage.cache_write_1h),
        )
        part.rates = prices.rates(model, at, one_of_each)
        part.cost = part.rates.cost(usage) if part.rates else None
        return part

    @property
    def cost_usd(self) -> float | None:
        return None if self.cost is None else self.cost / PICO

    @property
    def input_is_floor(self) -> bool:
        """A count that the log lacks is stored as 0, and marks its line as a floor."""
        return self.output_is_floor and not self.usage.input

    def add(self, line: Reply, prices: PriceBook) -> None:
        insort(self.lines, line, key=lambda each: (each.position, each.id))
        priced = None
        if line is self.lines[0]:
            self._start_over()
        else:
            priced = self.usage
            self._take(line)
        if self.usage is not priced:
            self.rates = prices.rates(self.model, self.at, self.usage)
            self.cost = self.rates.cost(self.usage) if self.rates else None

    def _start_over(self) -> None:
        first = self.lines[0]
        self.model, self.agent, self.purpose = first.model, first.agent, first.purpose
        self.at, self.position = first.at, first.position
        self.output_is_floor = first.output_is_floor
        self.usage = first.usage
        self.prose_tokens, self.words, self.hedges = first.prose_tokens, first.words, first.hedges
        for line in self.lines[1:]:
            self._take(line)

    def _take(self, line: Reply) -> None:
        self.usage = _largest(self.usage, line.usage)
        self.output_is_floor = self.output_is_floor and line.output_is_floor
        if LogRank.of(line.position) == LogRank.of(self.position):
            self.prose_tokens += line.prose_tokens
            self.words += line.words
            self.hedges += line.hedges


def _largest(a: Usage, b: Usage) -> Usage:
    """Every line of a reply repeats its usage, and the counts grow as it streams."""
    if a == b:
        return a
    reasoning = [count for count in (a.reasoning, b.reasoning) if count is not None]
    return Usage(
        input=max(a.input, b.input),
        output=max(a.output, b.output),
        cache_read=max(a.cache_read, b.cache_read),
        cache_write=max(a.cache_write, b.cache_write),
        cache_write_1h=max(a.cache_write_1h, b.cache_write_1h),
        web_searches=max(a.web_searches, b.web_searches),
        reasoning=max(reasoning, default=None),
        fast=a.fast or b.fast,
        tier=max(a.tier, b.tier),
        region=max(a.region, b.region),
    )


def round_trip_ms(call: Call) -> float | None:
    if not (call.input.server and call.ran):
        return None
    return call.elapsed_ms if call.duration_ms is None else call.duration_ms


def _asked_permission(call: Call, start: float, end: float) -> bool:
    # The two hooks run side by side, so the request can be stamped just before the call.
    index = bisect_left(call.permission_times, start - 0.05)
    return index < len(call.permission_times) and call.permission_times[index] <= end


def waits(call: Call) -> Iterator[tuple[str, float]]:
    if call.started and call.finished and call.finished.duration_ms is not None:
        start, end = call.started.at, call.finished.at
        wait = max((end - start) * 1000 - call.finished.duration_ms, 0.0)
        yield "permission" if _asked_permission(call, start, end) else "hooks", round(wait, 1)
