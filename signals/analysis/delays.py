"""Finds each time that a session waited for hooks, and whose wait it was.

The client times only the hooks that print. The rest show as a gap between our own hook's time and
the log's next. Hooks of one event run side by side, so a gap is one owner's only where no other
could have caused it.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from math import inf
from typing import NamedTuple

from ...events.moments import MOMENTS, Moment
from ...events.types import MAIN, HookRun, HooksEnded, Lifecycle, Outcome, Step
from ..bill import Told, is_clearly_longer
from ..declare import Analysis
from ..display_names import RECORDER, hook_name
from ..records import Call, by_time, needed_permission, wait_after, wait_before
from .owners import SLACK_SECONDS, Owner, Owners

TIMED_EVENTS = MOMENTS.keys() - {"PostToolBatch"}
"""The events whose logged runs are in the waits."""

_MAX_WAIT_MS = 600_000  # The client ends a hook by then, so the machine was asleep.
_OUR_HOOK_SECONDS = 0.05  # With no other hook, the client can go on before ours has started.
_STEP_EVENTS = {
    Step.STARTED: "SessionStart",
    Step.COMPACTED: "SessionStart",
    Step.PROMPTED: "UserPromptSubmit",
    Step.STOPPED: "Stop",
}
_FIRES_THE_FAILURE_EVENT = (Outcome.FAILED, Outcome.INTERRUPTED)


class Occasion(NamedTuple):
    """One firing of a hook event."""

    event: str
    at: float
    subject: str | None
    """What matchers are tried on: the tool, or the source of a start."""
    gap_ms: float | None
    runs: Sequence[HookRun]


class Share(NamedTuple):
    """What is known of one owner's time on one occasion."""

    owner: Owner
    told: Told
    ms: float | None
    """Its own time, or where that is not known, the whole gap."""
    others: tuple[Owner, ...] = ()


class Wait(NamedTuple):
    event: str
    at: float
    subject: str
    shares: list[Share]

    @property
    def moment(self) -> Moment:
        return MOMENTS[self.event]

    @property
    def ms(self) -> float:
        """The time of the slowest hook, as far as that is known."""
        return max(share.ms or 0 for share in self.shares)


def hook_waits(analysis: Analysis) -> list[Wait]:
    """Return every wait for somebody else's hooks, oldest first."""
    owners, found = analysis.get(Owners), []
    of_calls = (each for call in analysis.calls for each in _occasions_of(call))
    for occasion in chain(of_calls, _other_occasions(analysis)):
        if (occasion.runs or owners.extensions) and (shares := _shares(occasion, owners)):
            found.append(Wait(occasion.event, occasion.at, occasion.subject or "", shares))
    return sorted(found, key=lambda wait: (wait.at, wait.event, wait.subject))


def _occasions_of(call: Call) -> Iterator[Occasion]:
    def occasion(event: str, gap_ms: float | None) -> Occasion:
        runs = [run for run in call.hook_runs if run.hook == event]
        return Occasion(event, call.at, call.input.tool, gap_ms, runs)

    if call.started and call.result and call.result.output.by_hook and not call.finished:
        yield occasion("PreToolUse", max((call.result.at - call.started.at) * 1000, 0))
    elif call.started or call.hook_runs:
        yield occasion("PreToolUse", None if needed_permission(call) else wait_before(call))
    if call.finished or (call.hook_runs and call.executed):
        output = call.finished.output if call.finished else call.output
        failed = output is not None and output.outcome in _FIRES_THE_FAILURE_EVENT
        yield occasion("PostToolUseFailure" if failed else "PostToolUse", wait_after(call))
    if call.finished:
        yield occasion("PostToolBatch", None)


def _other_occasions(analysis: Analysis) -> Iterator[Occasion]:
    """Yield the starts, prompts and stops. Where our hook did not see one, its runs show it."""
    session = analysis.session
    all_steps = sorted((s for s in session.all(Lifecycle) if s.agent == MAIN), key=by_time)
    steps: dict[str, list[Lifecycle]] = defaultdict(list)
    for step in all_steps:
        steps[_STEP_EVENTS.get(step.step, "")].append(step)
    steps.pop("", None)
    runs: dict[str, list[HookRun]] = defaultdict(list)
    unseen: dict[str, list[HookRun]] = defaultdict(list)
    for run in sorted(session.all(HookRun), key=by_time):
        if run.hook in _STEP_EVENTS.values() and run.agent == MAIN:
            began = _began(run)
            index = bisect_right(steps[run.hook], began + SLACK_SECONDS, key=lambda s: s.at)
            if index:
                runs[_nearest(steps[run.hook][max(index - 2, 0) : index], began).id].append(run)
            else:
                unseen[run.hook].append(run)
    for event, its_runs in unseen.items():
        yield from (
            Occasion(event, each[0].at, None, None, each) for each in _overlapping(its_runs)
        )
    gaps = _Gaps(analysis, all_steps)
    for event, its_steps in steps.items():
        for step in its_steps:
            source = step.detail if step.step is Step.STARTED else "compact"
            subject = source if MOMENTS[event] is Moment.START else None
            yield Occasion(event, step.at, subject, gaps.after(step, runs[step.id]), runs[step.id])


def _began(run: HookRun) -> float:
    return run.at - (run.duration_ms or 0) / 1000


def _overlapping(runs: list[HookRun]) -> list[list[HookRun]]:
    """Group the runs, given in the order that they ended, that ran side by side."""
    groups: list[list[HookRun]] = []
    for run in runs:
        if not groups or _began(run) > groups[-1][0].at + SLACK_SECONDS:
            groups.append([])
        groups[-1].append(run)
    return groups


def _nearest(steps: list[Lifecycle], at: float) -> Lifecycle:
    return min(steps, key=lambda step: abs(step.at - at))


class _Gaps:
    def __init__(self, analysis: Analysis, steps: list[Lifecycle]) -> None:
        self._owners = analysis.get(Owners)
        self._ends = sorted(analysis.session.all(HooksEnded), key=by_time)
        self._limits = [s for s in steps if s.step in _STEP_EVENTS or s.step is Step.COMPACTING]

    def after(self, step: Lifecycle, runs: list[HookRun]) -> float | None:
        """Return the milliseconds from our hook at this step until the client went on."""
        if step.step is Step.STOPPED:
            end = max((run.at for run in runs), default=None)
        else:
            end = next((each.at for each in self._ends_after(step)), None)
        return None if end is None else max((end - step.at) * 1000, 0)

    def _ends_after(self, step: Lifecycle) -> Iterator[HooksEnded]:
        """Yield the signs that its hooks had ended, up to the session's next step."""
        period, moment = self._owners.in_force(step.at), MOMENTS[_STEP_EVENTS[step.step]]
        following = bisect_right(self._limits, step.at, key=lambda each: each.at)
        limit = self._limits[following].at if following < len(self._limits) else inf
        first = bisect_left(self._ends, step.at - _OUR_HOOK_SECONDS, key=lambda each: each.at)
        last = bisect_right(self._ends, limit, key=lambda each: each.at)
        for end in self._ends[first:last]:
            if end.moment is moment and (
                not end.is_prompt_queued or (period and period.is_headless)
            ):
                yield end


def _shares(occasion: Occasion, owners: Owners) -> list[Share]:
    times: dict[tuple[Owner, ...], list[float]] = defaultdict(list)
    for run in occasion.runs:
        if run.duration_ms is not None and hook_name(run.command) != RECORDER:
            times[owners.of_run(run)].append(run.duration_ms)
    hooks: dict[Owner, int] = defaultdict(int)
    period = owners.in_force(occasion.at)
    for owner, hook in period.by_event.get(occasion.event, ()) if period else ():
        if hook.moment and (occasion.subject is None or hook.matches(occasion.subject)):
            hooks[owner] += 1

    gap = occasion.gap_ms if (occasion.gap_ms or 0) <= _MAX_WAIT_MS else None
    slowest = max((ms for each_ms in times.values() for ms in each_ms), default=None)
    is_explained = slowest is not None and (gap is None or not is_clearly_longer(gap, slowest))
    timed: dict[Owner, float] = {}
    for possible, each_ms in times.items():
        # Runs that can't be told apart need not be, if all took as long.
        is_alike = len(each_ms) >= len(possible) and not is_clearly_longer(
            max(each_ms), min(each_ms)
        )
        # An owner's silent hook beside its timed one matters only if something took longer.
        is_whole = is_explained or len(each_ms) >= sum(hooks.get(owner, 1) for owner in possible)
        if is_whole and (len(possible) == 1 or is_alike):
            timed |= {owner: max(timed.get(owner, 0), *each_ms) for owner in possible}
    untimed = sorted(hooks.keys() - timed.keys())
    shares = [Share(owner, Told.TIMED, ms) for owner, ms in sorted(timed.items())]
    if gap is None:
        return shares + [Share(owner, Told.UNTIMED, None) for owner in untimed]
    if timed and not is_clearly_longer(gap, max(timed.values())):
        told, everyone = Told.HIDDEN, sorted([*timed, *untimed])
    else:
        told, everyone = Told.ALONE if len(untimed) == 1 else Told.SHARED, untimed
    return shares + [
        Share(owner, told, gap, tuple(other for other in everyone if other != owner))
        for owner in untimed
    ]
