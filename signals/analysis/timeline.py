"""A session's records in order. Order holds within one agent: the main thread, or a subagent."""

import heapq
from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, takewhile
from typing import TypeVar

from msgspec import Struct

from ...events.types import MAIN, Context, Event, HookRun, Injection, Marker, Prompt, Purpose
from ..compactions import Compaction
from ..declare import Analysis
from ..records import Call, Request, by_time
from ..session import Session

Step = Prompt | Request | Call | Injection | Context | HookRun | Compaction
S = TypeVar("S", bound=Step)
Placed = TypeVar("Placed", bound=Step | Event)


class Segment(Struct):
    """The steps between two compactions: all that the model had in its context at once."""

    opened_by: Compaction | None
    steps: list[Step] = []

    @property
    def calls(self) -> list[Call]:
        return only(Call, self.steps)

    @property
    def turns(self) -> list[Request]:
        return only(Request, self.steps)

    @property
    def sized_turns(self) -> list[Request]:
        return [turn for turn in self.turns if turn.usage.context]

    @property
    def opening(self) -> list[Step]:
        """The steps before the first turn."""
        return list(takewhile(lambda step: not isinstance(step, Request), self.steps))


class Thread:
    def __init__(self, steps: list[Step]) -> None:
        self.steps = in_order(steps)
        self.calls = only(Call, self.steps)
        self.turns = only(Request, self.steps)
        self.prompts = only(Prompt, self.steps)
        self.segments = [Segment(opened_by=None)]
        for step in self.steps:
            if isinstance(step, Compaction):
                self.segments.append(Segment(opened_by=step))
            else:
                self.segments[-1].steps.append(step)

    @cached_property
    def prompt_times(self) -> list[float]:
        return sorted(prompt.at for prompt in self.prompts)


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


def steps_of(session: Session) -> Iterator[Step]:
    """Yield the steps of every agent, in no particular order."""
    turns = (request for request in session.all(Request) if request.purpose is Purpose.TURN)
    kinds: tuple[type[Step], ...] = (Prompt, Call, Injection, Context, HookRun)
    return chain(turns, session.compactions, *map(session.all, kinds))


def copies(analysis: Analysis) -> Session:
    """Return the events that a fork copied from its parent, as a session."""
    session = analysis.session
    copied = Session(session.id, session.config)
    copied.apply(session.parent.copies() if session.parent else ())
    return copied


def threads(analysis: Analysis) -> dict[str, Thread]:
    by_agent: dict[str, list[Step]] = defaultdict(list, {MAIN: []})
    for step in steps_of(analysis.session):
        by_agent[step.agent].append(step)
    return {agent: Thread(steps) for agent, steps in sorted(by_agent.items())}


def main_thread(analysis: Analysis) -> Thread:
    return analysis.get(threads)[MAIN]


def in_order(steps: list[Placed]) -> list[Placed]:
    """Sort steps by position in the log, since its clock can run backwards.

    A step that only our hook has seen has no position, and is fitted in by time.
    """
    logged = [step for step in steps if step.position is not None]
    # Within a line, its markers come first, and a request before the calls that it makes.
    logged.sort(
        key=lambda s: (s.position, not isinstance(s, Marker), not isinstance(s, Request), s.id)
    )
    if len(logged) == len(steps):
        return logged
    hooked = sorted((s for s in steps if s.position is None), key=by_time)
    clocked = zip(accumulate((step.at for step in logged), max), logged, strict=True)
    timed = heapq.merge(clocked, ((step.at, step) for step in hooked), key=lambda pair: pair[0])
    return [step for _, step in timed]
