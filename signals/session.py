"""A session: its events, merged into records. Their order and any duplicates don't matter."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ..core.config import SignalSettings
from ..events.precedence import APP_POSITION, is_full_log, is_provisional
from ..events.profile import Profiles
from ..events.traits import ClientTraits
from ..events.types import (
    LOG_TYPES,
    MAIN,
    AnyEvent,
    ApiError,
    CallFinished,
    CallStarted,
    ClientCost,
    Compacted,
    Context,
    HookRun,
    Lifecycle,
    LogEvent,
    Prompt,
    Reply,
    SessionMetadata,
    Step,
    TaskUpdate,
    ToolResult,
    ToolUse,
    TurnEnded,
)
from .aggregates import Aggregate
from .compactions import Compaction, merge_compactions
from .live_state import LiveState
from .prices import PriceBook
from .reconciliation import Parent, Reconciliation, reconcile
from .records import Call, CallEvent, Request
from .session_info import SessionInfo

Record = TypeVar("Record")
State = TypeVar("State")

_SAME_TURN_SECONDS = 30


@dataclass(frozen=True)
class SignalConfig:
    """What signals need besides a session's own events."""

    profiles: Profiles
    prices: PriceBook
    settings: SignalSettings
    clients: ClientTraits


class Session:
    """A session's events, the calls and requests merged from them, and running totals of those."""

    def __init__(self, session_id: str, config: SignalConfig, parent: Parent | None = None) -> None:
        self.id = session_id
        self.config = config
        self.parent = parent
        """Set if its log also holds messages that belong to another session."""
        self._events: dict[tuple[type, str], AnyEvent] = {}
        self._has_full_log = False
        self._has_app_log = False
        self._has_log = False
        self._reset_derived()

    def _reset_derived(self) -> None:
        self.info = SessionInfo(self.config.clients)
        self._state: LiveState | None = None
        self._calls: dict[str, Call] = {}
        self._requests: dict[str, Request] = {}
        self._records: dict[type, list[Any]] = defaultdict(list)
        self._aggregates: dict[type, dict[Aggregate[Any, Any], Any]] = defaultdict(dict)
        self._permission_times: dict[str, list[float]] = defaultdict(list)
        self._calls_by_input: dict[str, list[tuple[float, str, Call]]] = defaultdict(list)
        self._task_updates: dict[str, list[TaskUpdate]] = defaultdict(list)
        self._calls_by_task: dict[str, set[Call]] = defaultdict(set)
        self._compaction_steps: list[Lifecycle] = []
        self._compactions: list[Compaction] | None = None
        self._reconciliation: Reconciliation | None = None
        self.stops = UnansweredStops()

    def apply(self, events: Iterable[AnyEvent]) -> None:
        """Add events. One that supersedes a known event replaces it."""
        superseded = False
        for event in events:
            if self._has_full_log and is_provisional(event):
                continue
            if not self._has_full_log and is_full_log(event):
                self._has_full_log = True
                kept = {k: e for k, e in self._events.items() if not is_provisional(e)}
                superseded = superseded or len(kept) < len(self._events)
                self._events = kept
            if type(event) in LOG_TYPES:
                superseded = superseded or (not self._has_log and self.lacks_results)
                self._has_log = True
                self._has_app_log |= event.position >= APP_POSITION
            key = (type(event), event.id)
            known = self._events.get(key)
            if known is None:
                self._events[key] = event
                self._add(event)
            elif event.supersedes(known):
                self._events[key] = event
                superseded = True
        for copy in app_copies(self._events.values()) if self._has_app_log else ():
            del self._events[type(copy), copy.id]
            superseded = True
        if superseded:
            # This is rare, so everything is rebuilt and no record needs to undo an event.
            self._reset_derived()
            for event in self._events.values():
                self._add(event)

    def all(self, kind: type[Record]) -> Sequence[Record]:
        """Return every call, every request, or every event of one type, in no particular order."""
        return self._records[kind]

    def call(self, call_id: str) -> Call | None:
        call = self._calls.get(call_id)
        return call if call and call.known else None

    def request(self, request_id: str) -> Request | None:
        return self._requests.get(request_id)

    @property
    def has_only_stream(self) -> bool:
        """Whether it is known only from a client's output stream, such as `codex exec --json`."""
        return not self._has_full_log and any(map(is_provisional, self.all(SessionMetadata)))

    @property
    def lacks_results(self) -> bool:
        """Whether it has no log, and calls of which its hooks tell only the input and the time."""
        first = None if self._has_log else next(iter(self._calls.values()), None)
        return first is not None and first.needs_log

    @property
    def hides_hook_text(self) -> bool:
        return self.info.client in self.config.clients.unmarked_hook_text

    @property
    def compactions(self) -> list[Compaction]:
        """The compactions of every agent, oldest first."""
        if self._compactions is None:
            self._compactions = merge_compactions(self.all(Compacted), self._compaction_steps)
        return self._compactions

    @property
    def state(self) -> LiveState | None:
        """Its live state, or None if no hook of ours saw it. Once asked for, it is kept current."""
        if self._state is None and self.info.live:
            self._state = LiveState(self.config.clients.asking_tools)
            for event in self._events.values():
                self._state.add(event)
            for call in self._calls.values():
                self._state.add_call(call)
        return self._state

    @property
    def has_ended(self) -> bool:
        return self.state is not None and self.state.ending is not None

    @property
    def forked(self) -> bool:
        return self.parent is not None

    @property
    def reconciliation(self) -> Reconciliation:
        """The comparison with the client's own totals, cached until an event can change it."""
        if self._reconciliation is None:
            lines = (event for event in self._events.values() if isinstance(event, LogEvent))
            self._reconciliation = reconcile(
                self.all(ClientCost), self.all(Request), lines, self.parent, self.config.prices
            )
        return self._reconciliation

    def total(self, aggregate: Aggregate[Record, State]) -> State:
        """Return a running total. It is counted in full the first time, and then kept current."""
        running = self._aggregates[aggregate.over]
        if aggregate not in running:
            running[aggregate] = aggregate.empty()
            for record in self._records[aggregate.over]:
                aggregate.count(running[aggregate], record, +1)
        state: State = running[aggregate]
        return state

    def _add(self, event: AnyEvent) -> None:
        self.info.add(event)
        if self._state:
            self._state.add(event)
        self._records[type(event)].append(event)
        self._count(event, +1)
        if self._reconciliation and self._reconciliation.depends_on(event):
            self._reconciliation = None
        if isinstance(event, Reply):
            self.stops.add_reply(event)
            self._add_to_request(event)
        elif isinstance(event, CallEvent):
            self._add_to_call(event.id, event)
        elif isinstance(event, TurnEnded):
            # A Codex reply has the time of its first line, which may be minutes before the stop.
            self.stops.add_reply(event)
        elif isinstance(event, HookRun) and event.call:
            self._add_to_call(event.call, event)
        elif isinstance(event, TaskUpdate):
            self._add_task_update(event)
        elif isinstance(event, Compacted):
            self._compactions = None
        elif isinstance(event, Lifecycle):
            self._add_step(event)

    def _add_step(self, event: Lifecycle) -> None:
        if event.step in (Step.COMPACTING, Step.COMPACTED):
            self._compaction_steps.append(event)
            self._compactions = None
        elif event.step is Step.STOPPED:
            self.stops.add_stop(event)
        elif event.step is Step.PERMISSION_ASKED:
            # Calls with this input share the list of times, so count again those that ended since.
            timed = self._calls_by_input[event.detail] if self._aggregates[Call] else []
            calls = [call for _, _, call in timed[bisect_left(timed, (event.at,)) :]]
            for call in calls:
                self._count(call, -1)
            insort(self._permission_times[event.detail], event.at)
            for call in calls:
                self._count(call, +1)

    def _add_task_update(self, update: TaskUpdate) -> None:
        self._task_updates[update.task].append(update)
        for call in self._calls_by_task[update.task]:
            if call.known:
                self._count(call, -1)
                self._merge(call)
                self._count(call, +1)

    def _add_to_request(self, reply: Reply) -> None:
        request = self._requests.get(reply.request)
        if request is None:
            request = self._requests[reply.request] = Request(reply.request)
            self._records[Request].append(request)
        else:
            self._count(request, -1)
        request.add(reply, self.config.prices)
        self._count(request, +1)

    def _add_to_call(self, call_id: str, event: CallEvent | HookRun) -> None:
        call = self._calls.get(call_id) or self._calls.setdefault(call_id, Call(call_id))
        was_known, call.session_has_log = call.known, self._has_log
        if was_known:
            self._count(call, -1)
        if isinstance(event, ToolUse):
            call.use = event
        elif isinstance(event, ToolResult):
            call.result = event
        elif isinstance(event, CallStarted):
            call.started = event
        elif isinstance(event, CallFinished):
            call.finished = event
        else:
            call.hook_runs += (event,)
        if task := call.task:
            call.updates = self._task_updates[task]
            self._calls_by_task[task].add(call)
        if call.started and call.finished and isinstance(event, CallStarted | CallFinished):
            self._watch_permission(call, call.started, call.finished)
        self._merge(call)
        if call.known:
            self._count(call, +1)
            if not was_known:
                self._records[Call].append(call)

    def _merge(self, call: Call) -> None:
        call.merge()
        if self._state:
            self._state.add_call(call)

    def _watch_permission(self, call: Call, started: CallStarted, finished: CallFinished) -> None:
        # After a hook's rewrite, permission is asked for the new input.
        inputs = {started.input.hash, finished.input.hash}
        call.permission_times = tuple(self._permission_times[each] for each in inputs)
        for each in inputs:
            insort(self._calls_by_input[each], (finished.at, call.id, call))

    def _count(self, record: object, sign: int) -> None:
        if running := self._aggregates.get(type(record)):
            for aggregate, state in running.items():
                aggregate.count(state, record, sign)


class UnansweredStops:
    """The times of Stop hooks with no logged reply near, as with `--no-session-persistence`."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self._replies: list[float] = []

    def add_reply(self, reply: Reply | TurnEnded) -> None:
        if reply.agent == MAIN:
            insort(self._replies, reply.at)
            if self.times:
                self.times = [at for at in self.times if not self._is_answered(at)]

    def add_stop(self, stop: Lifecycle) -> None:
        if stop.agent == MAIN and not self._is_answered(stop.at):
            insort(self.times, stop.at)

    def _is_answered(self, at: float) -> bool:
        first = bisect_left(self._replies, at - _SAME_TURN_SECONDS)
        return first < len(self._replies) and self._replies[first] <= at + _SAME_TURN_SECONDS


def app_copies(events: Collection[AnyEvent]) -> list[AnyEvent]:
    """Return the events of a host app's log that the client's own log has too.

    Most copies share their id with the client's event, which supersedes them. These are the rest.
    """
    own = {_subject(event) for event in events if event.position < APP_POSITION} - {None}
    return [each for each in events if each.position >= APP_POSITION and _subject(each) in own]


def _subject(event: AnyEvent) -> Hashable:
    """Return what an event and its copy share: a message's id, a prompt's text, or only a type."""
    if isinstance(event, Reply):
        return Reply, event.request.partition("@")[0]
    if isinstance(event, Prompt):
        return Prompt, event.text
    return type(event) if isinstance(event, Context | Compacted | ApiError) else None
