"""One record per call and per request, merged from the two sources: our hook and the log.

The log wins for what the model saw, and the hook for timing and for what was executed. Each record
is derived afresh from its events, so their order of arrival makes no difference. Where a client's
hooks tell too little (`needs_log`), the log alone decides how calls ended and, if the session has
one, which there are.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from ..events.collector import TextKind, text_key
from ..events.types import (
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
from .prices import PICO, PriceBook, Rates
from .totals import total_cost

UNKNOWN_PLUGIN = "unknown"
CallEvent = CallStarted | CallFinished | ToolUse | ToolResult
by_time = attrgetter("at", "id")
by_position = attrgetter("position", "id")

_RAN = (Outcome.OK, Outcome.FAILED)


class Call(Struct, eq=False):
    """One tool use. Its first fields are its events, and `merge` derives the rest from them."""

    id: str
    started: CallStarted | None = None
    finished: CallFinished | None = None
    use: ToolUse | None = None
    result: ToolResult | None = None
    hook_runs: tuple[HookRun, ...] = ()
    permission_times: tuple[Sequence[float], ...] = ()
    """When permission was asked for its input, as it was given and as it was executed."""
    updates: Sequence[TaskUpdate] = ()
    """The updates of its background task, in any order."""
    session_has_log: bool = True

    input: CallInput = CallInput(tool="", hash="")
    output: CallOutput | None = None
    outcome: Outcome | None = None
    decided_by: str = ""
    agent: str = MAIN
    at: float = 0.0
    position: int | None = None
    known: bool = False
    """False while only a result or somebody's hook has mentioned it."""
    valid: bool = True
    ran: bool = False
    """Whether it finished with a known result, good or bad."""
    succeeded: bool = False
    ending: TaskUpdate | None = None
    """The first update that showed its background task had ended."""
    result_name: str = ""
    """The name of the stored text that best shows how it ended."""

    @property
    def task(self) -> str:
        sources = (self.result, self.finished)
        return next((s.output.background for s in sources if s and s.output.background), "")

    @property
    def needs_log(self) -> bool:
        hooked = self.started or self.finished
        return hooked is not None and hooked.needs_log

    @property
    def fires_hooks(self) -> bool:
        """Whether our hook should have seen it."""
        return self.valid and (self.use is None or self.use.fires_hooks)

    def merge(self) -> None:
        started, finished = (None, None) if self.needs_log else (self.started, self.finished)
        first = self.use or started or finished
        if not (first or self.session_has_log):
            first = self.started or self.finished
        if first is None:
            return
        last = self.result or finished
        self.known = True
        self.input = first.input
        self.agent = first.agent
        self.at = (started or first).at
        self.position = self.use.position if self.use else None
        self.output = last.output if last else None
        self.ending, self.result_name = None, self.id
        if self.output and self.task:
            self.output = self._after_updates(self.output)
        self.outcome = self.output.outcome if self.output else None
        self.decided_by = self.output.decided_by if self.output else ""
        self.valid = bool(started) or self.outcome not in (Outcome.INVALID, Outcome.CANCELLED)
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
        updates = sorted(self.updates, key=by_time)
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
        return self.output is None or self.output.outcome is Outcome.RUNNING

    @property
    def executed(self) -> bool:
        """Whether it ran, or was started in the background, whatever became of it there."""
        return self.ran or self.ending is not None or (self.output is not None and self.pending)

    @property
    def known_at(self) -> float:
        """When its outcome became known: for a background task, when that ended."""
        return max(self.ending.at, self.at) if self.ending else self.at

    @property
    def result_key(self) -> str:
        return text_key(TextKind.RESULT, self.result_name)

    @property
    def raw(self) -> bool:
        """Whether it is a valid call to anything but a context plugin's tool."""
        return self.valid and self.input.role is None

    @property
    def failed(self) -> bool:
        """Whether it gave a non-zero exit or an error result, even if a hook rewrote it."""
        return self.output is not None and self.output.outcome in (Outcome.FAILED, Outcome.INVALID)

    @property
    def shows_failure(self) -> bool:
        """Whether it failed, or is a check that exited 0 (as in a pipe) but printed a failure."""
        return self.failed or (self.ran and not self.passed)

    @property
    def edited(self) -> bool:
        """Whether it changed a file. In `sed -i … && pytest` the edit stands if the check fails."""
        inputs = self.input
        return bool(inputs.edits) and (self.succeeded or (self.executed and inputs.verifies))

    @property
    def passed(self) -> bool:
        """Whether it succeeded, both by its exit code and by its own summary."""
        return self.ran and self.succeeded and not (self.output and self.output.reports_failure)

    @property
    def duration_ms(self) -> float | None:
        """The client's own timing, without hooks and prompts; or the time until its task ended."""
        if self.ending and self.ending.at and self.at:
            return round((self.known_at - self.at) * 1000, 1)
        if self.task:
            return None
        if self.finished and self.finished.duration_ms is not None:
            return self.finished.duration_ms
        return self.result.duration_ms if self.result else None

    @property
    def elapsed_ms(self) -> float | None:
        """The time from its start to its end in one source, with all waiting included."""
        # Codex reports a command that it left running only when a later call sees it exit.
        finished = None if self.needs_log and self.task else self.finished
        for start, end in ((self.started, finished), (self.use, self.result)):
            if start and end and start.at and end.at:
                return round(max(end.at - start.at, 0) * 1000, 1)
        return None

    @property
    def elapsed_seconds(self) -> float:
        return (self.elapsed_ms or 0) / 1000

    def _rewritten_by(self) -> str:
        """Return the plugin whose hook rewrote the command, or "" if none did."""
        if self.needs_log:
            return ""
        # The client tidies a command before hooks see it, so both spellings are the original.
        originals = {seen.input.command for seen in (self.use, self.started) if seen}
        rewrites = [run for run in self.hook_runs if run.rewrote_to not in ("", *originals)]
        if rewrites:
            return max(run.plugin for run in rewrites) or UNKNOWN_PLUGIN
        if self.started and self.finished and self.finished.input.command not in originals:
            return UNKNOWN_PLUGIN
        return ""


class Request(Struct, eq=False):
    """One request to a model, merged from the log lines of its reply."""

    id: str
    at: float = 0.0
    model: str = ""
    usage: Usage = Usage()
    purpose: Purpose = Purpose.TURN
    lines: list[Reply] = []
    """In the order of the log."""
    agent: str = MAIN
    position: int = 0
    prose_tokens: int = 0
    words: int = 0
    hedges: int = 0
    output_is_floor: bool = False
    rates: Rates | None = None
    cost: int | None = None
    """In picodollars; None if the model has no known price."""

    @classmethod
    def unlogged(cls, name: str, at: float, model: str, usage: Usage, prices: PriceBook) -> Self:
        """Make the record of what was billed outside the logged requests."""
        part = cls(f"{Purpose.UNLOGGED}:{name}", at, model, usage, Purpose.UNLOGGED)
        # The tokens are those of several requests, so their sum must not pick a costlier tier.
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
        """Whether the log lacks its input count, which is then stored as 0."""
        return self.output_is_floor and not self.usage.input

    def add(self, line: Reply, prices: PriceBook) -> None:
        insort(self.lines, line, key=by_position)
        priced = None
        if line is self.lines[0]:
            self._merge_all()
        else:
            priced = self.usage
            self._merge_line(line)
        if self.usage is not priced:
            self.rates = prices.rates(self.model, self.at, self.usage)
            self.cost = self.rates.cost(self.usage) if self.rates else None

    def _merge_all(self) -> None:
        first = self.lines[0]
        self.model, self.agent, self.purpose = first.model, first.agent, first.purpose
        self.at, self.position = first.at, first.position
        self.output_is_floor = first.output_is_floor
        self.usage = first.usage
        self.prose_tokens, self.words, self.hedges = first.prose_tokens, first.words, first.hedges
        for line in self.lines[1:]:
            self._merge_line(line)

    def _merge_line(self, line: Reply) -> None:
        self.usage = _largest(self.usage, line.usage)
        self.output_is_floor = self.output_is_floor and line.output_is_floor
        if LogRank.of(line.position) == LogRank.of(self.position):
            self.prose_tokens += line.prose_tokens
            self.words += line.words
            self.hedges += line.hedges


def dollars_of(requests: Iterable[Request]) -> float | None:
    """Return the requests' total cost, or None if any has no known price."""
    return total_cost(request.cost_usd for request in requests)


def price_of(request: Request, start: float, end: float) -> float:
    """Return the picodollars of a stretch of a request's tokens. The cached ones come first."""
    usage, rates = request.usage, request.rates
    if rates is None:
        return 0
    cost, edge = 0.0, 0
    for tokens, rate in (
        (usage.cache_read, rates.cache_read),
        (usage.cache_write_1h, rates.cache_write_1h),
        (usage.cache_write - usage.cache_write_1h, rates.cache_write),
        (usage.input, rates.input),
    ):
        cost += max(min(end, edge + tokens) - max(start, edge), 0) * rate
        edge += tokens
    return cost


def _largest(a: Usage, b: Usage) -> Usage:
    """Return the larger of each count. A reply's usage grows from line to line as it streams."""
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
    """Return how long an MCP call took, or None for any other call or one that did not run."""
    if not (call.input.server and call.ran):
        return None
    return call.elapsed_ms if call.duration_ms is None else call.duration_ms


def wait_before(call: Call) -> float | None:
    """Return the milliseconds from our PreToolUse to the call's own start, if that was timed."""
    if call.started and call.finished and call.result and call.result.began_at:
        return max((call.result.began_at - call.started.at) * 1000, 0.0)
    if call.started and call.finished and call.finished.duration_ms is not None:
        return max((call.finished.at - call.started.at) * 1000 - call.finished.duration_ms, 0.0)
    return None


def wait_after(call: Call) -> float | None:
    """Return the milliseconds from our PostToolUse to the result, which is logged after hooks."""
    if call.finished and call.result and call.result.at and not call.needs_log:
        return max((call.result.at - call.finished.at) * 1000, 0.0)
    return None


def needed_permission(call: Call) -> bool:
    """Return whether a person or a model may have been asked before the call ran."""
    if not (call.started and call.finished):
        return False
    # The two hooks run side by side, so the request can be stamped just before the call.
    start, end = call.started.at - 0.05, call.finished.at
    asked = (
        bisect_left(times, start) < bisect_right(times, end) for times in call.permission_times
    )
    return call.started.is_screened or any(asked)


def waits(call: Call) -> Iterator[tuple[str, float]]:
    """Yield what the call waited for, "hooks" or "permission", and for how many milliseconds."""
    if (before := wait_before(call)) is not None:
        cause = "permission" if needed_permission(call) else "hooks"
        yield cause, round(before + (wait_after(call) or 0), 1)
