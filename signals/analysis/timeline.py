"""A session's records in order. Order holds within one agent: the main thread, or a subagent."""

import heapq
from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TypeVar

from ctxstats.events.types import MAIN, Context, HookRun, Injection, Prompt, Purpose
from ctxstats.signals.compactions import Compaction
from ctxstats.signals.declare import Analysis
from ctxstats.signals.records import Call, Request

Step = Prompt | Request | Call | Injection | Context | HookRun | Compaction
S = TypeVar("S", bound=Step)


@dataclass
class Segment:
    """The steps between two compactions: all that the model had in its context at once."""

    opened_by: Compaction | None
    steps: list[Step] = field(default_factory=list)

    @property
    def sized_turns(self) -> list[Request]:
        """The turns whose context size is logged."""
        return [turn for turn in only(Request, self.steps) if turn.usage.context]

    def before_first_turn(self) -> Iterator[Step]:
        for step in self.steps:
            if isinstance(step, Request):
                return
            yield step


class Thread:
    """One agent's steps, in order."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = _in_order(steps)
        self.calls = only(Call, self.steps)
        self.turns = only(Request, self.steps)
        self.segments = [Segment(opened_by=None)]
        for step in self.steps:
            if isinstance(step, Compaction):
                self.segments.append(Segment(opened_by=step))
            else:
                self.segments[-1].steps.append(step)


def only(kind: type[S], steps: Sequence[Step]) -> list[S]:
    return [step for step in steps if isinstance(step, kind)]


def by_outcome(calls: Iterable[Call]) -> Iterator[Call]:
    """Yield the calls in the order that decides which run of a check counts last.

    A run judges the files as they were when it started, so a late pass stays where it is. A late
    failure moves to where it became known, but not past an edit, which may have fixed it.
    """
    late: list[Call] = []
    for call in calls:
        while late and (call.edited or late[0].known_at <= call.at):
            yield late.pop(0)
        if call.ending and call.shows_failure and not call.edited:
            insort(late, call, key=lambda each: each.known_at)
        else:
            yield call
    yield from late


def threads(analysis: Analysis) -> dict[str, Thread]:
    """Return each agent's thread, by its id."""
    session = analysis.session
    turns = [request for request in session.all(Request) if request.purpose is Purpose.TURN]
    groups: list[Sequence[Step]] = [
        turns,
        session.compactions,
        session.all(Prompt),
        session.all(Call),
        session.all(Injection),
        session.all(Context),
        session.all(HookRun),
    ]
    by_agent: dict[str, list[Step]] = defaultdict(list, {MAIN: []})
    for group in groups:
        for step in group:
            by_agent[step.agent].append(step)
    return {agent: Thread(steps) for agent, steps in sorted(by_agent.items())}


def main_thread(analysis: Analysis) -> Thread:
    return analysis.get(threads)[MAIN]


def _in_order(steps: list[Step]) -> list[Step]:
    """Sort steps by position in the log, since its clock can run backwards.

    A step that only our hook has seen has no position, and is fitted in by time.
    """
    logged = [step for step in steps if step.position is not None]
    # Where one line holds both, the request comes before the calls that it makes.
    logged.sort(key=lambda s: (s.position, not isinstance(s, Request), s.id))
    if len(logged) == len(steps):
        return logged
    hooked = sorted((s for s in steps if s.position is None), key=lambda s: (s.at, s.id))
    clock = accumulate((step.at for step in logged), max)
    timed = heapq.merge(
        zip(clock, logged, strict=True), ((s.at, s) for s in hooked), key=lambda pair: pair[0]
    )
    return [step for _, step in timed]
