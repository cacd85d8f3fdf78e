"""What a session is doing now, and since when.

Theory of operation
-------------------

Events come late, twice and in any order, so the machine keeps only the latest input of each kind,
and derives the state from those. It has two steps.

1. The main thread's *turn* is where its latest input leads (`_AFTER_STEP`, `_AFTER_TURN`):

       start, stop, interrupt, manual compaction, idle notice    idle
       prompt, start of a call                                    working
       error of the API                                           stopped

2. The state is the first of these that holds (`LiveState.now`):

       ended        each client that had it open said so, or its process is gone
       waiting      a request for permission, a question or a plan has no answer yet
       compacting   a compaction has begun, and nothing has followed
       background   the turn is idle, but a subagent or command of it still runs
       the turn's   otherwise

No hook tells that a request was approved, that another hook refused a prompt or, in older clients,
that Esc came before the first reply. So where a client publishes its own *status*, that decides
between waiting, working and idle, and the events add only the reason.

A state that could end without our seeing it has a time `holds_until`, after which it is unknown:

    a wait for the user         at once, unless the client's status or the start of the command
                                would show the answer, or the call would end as soon as it came
    any state                   after a long silence, unless the client's process is watched
"""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from ..events.traits import Asking
from ..events.types import (
    MAIN,
    AnyEvent,
    CallStarted,
    ClientStatus,
    Compacted,
    Context,
    ContextKind,
    Lifecycle,
    Outcome,
    Reply,
    Setting,
    SettingSeen,
    StatusSeen,
    Step,
    ToolUse,
    TurnEnded,
    TurnStarted,
)
from .records import Call, by_position, by_time
from .states import QUIET_SECONDS, Reason, State

Input = TypeVar("Input", Lifecycle, StatusSeen)

_ANSWER_SECONDS = 2  # How long a request counts as unanswered if no answer would show.
_WORK_SECONDS = 600  # The longest that a client lets one command run.
_JITTER_SECONDS = 1  # How far apart the hooks of one moment may be stamped.
_STATUS_LAG_SECONDS = 5  # A status that ignores a call for this long is no longer kept up.


class Activity(NamedTuple):
    since: float
    state: State
    reason: str = ""
    """A `Reason`, or for `stopped` the client's name of the error."""
    call: str = ""
    """The call that it runs or waits on."""
    holds_until: float | None = None


_NOTHING = Activity(0, State.UNKNOWN)
_AFTER_STEP = {
    Step.STOPPED: (State.IDLE, Reason.FINISHED),
    Step.INTERRUPTED: (State.IDLE, Reason.INTERRUPTED),
    Step.FAILED: (State.STOPPED, ""),
}
_AFTER_TURN = {
    Outcome.OK: _AFTER_STEP[Step.STOPPED],
    Outcome.INTERRUPTED: _AFTER_STEP[Step.INTERRUPTED],
    Outcome.FAILED: _AFTER_STEP[Step.FAILED],
}
_IDLE_NOTICE = "idle_prompt"
_NOTICES = {"permission_prompt": Reason.PERMISSION, "elicitation_dialog": Reason.QUESTION}
_ASKS = {
    ClientStatus.ASKS_PERMISSION: Reason.PERMISSION,
    ClientStatus.ASKS_QUESTION: Reason.QUESTION,
}
_BETWEEN_TURNS = (ClientStatus.BACKGROUND, ClientStatus.DIALOG, ClientStatus.IDLE)
# Where a session is open in several clients, the first of these that one of them has.
_BY_URGENCY = (*_ASKS, ClientStatus.BUSY, *_BETWEEN_TURNS, ClientStatus.SUSPENDED)


class _Latest(dict[str, float]):
    """The latest time of each key, which is 0 until it has one."""

    def __missing__(self, key: str) -> float:
        return 0.0

    def note(self, key: str, at: float) -> None:
        self[key] = max(self[key], at)


class LiveState:
    def __init__(self, asking_tools: Mapping[str, Asking]) -> None:
        self._asking_tools = asking_tools
        self._began = self._ended = _NOTHING  # The latest inputs that begin and end a turn.
        self._prompted_at = self._proposed_at = 0.0
        self._listing: Lifecycle | None = None  # The latest list of background tasks.
        self._notice: Lifecycle | None = None
        self._approver: SettingSeen | None = None
        self._steps = _Latest()
        self._tells_of_background = False
        self._opened = _Latest()  # By process, as are the next three. An unknown one is "".
        self._exited = _Latest()
        self._losses: dict[str, StatusSeen] = {}
        self._statuses: dict[str, StatusSeen] = {}
        self._awaited: set[str] = set()  # The calls whose command would show if it started.
        self._approved = _Latest()  # By call.
        self._asked = _Latest()  # By the hash of the call's input.
        self._last_asks: dict[str, Lifecycle] = {}  # By agent, as are the next five.
        self._went_on = _Latest()
        self._replies = _Latest()
        self._closed = _Latest()
        self._running_agents = _Latest()
        self._logged_turns = _Latest()
        self._open: dict[str, Call] = {}
        self._tasks: dict[str, Call] = {}
        self._ended_tasks: set[str] = set()

    def add(self, event: AnyEvent) -> None:
        if isinstance(event, Reply):
            self._went_on.note(event.agent, event.at)
            self._replies.note(event.agent, event.at)
        elif isinstance(event, Lifecycle):
            self._add_step(event)
        elif isinstance(event, StatusSeen):
            self._add_status(event)
        elif isinstance(event, TurnStarted):
            self._logged_turns.note(event.agent, event.at)
            self._begin(event.agent, event.at)
        elif isinstance(event, TurnEnded):
            state, reason = _AFTER_TURN.get(event.outcome, (State.IDLE, ""))
            self._end(event.agent, Activity(event.at, state, reason or event.error))
        elif isinstance(event, SettingSeen) and event.setting is Setting.APPROVER:
            if event.agent == MAIN:
                self._approver = max(self._approver or event, event, key=by_position)
        elif isinstance(event, Compacted):
            self._steps.note(Step.COMPACTED, event.at)
        elif isinstance(event, Context) and event.material is ContextKind.INTERRUPT:
            self._end(event.agent, Activity(event.at, *_AFTER_STEP[Step.INTERRUPTED]))

    def add_call(self, call: Call) -> None:
        """Take note of a call that is new or has changed."""
        first, last = call.started or call.use, (call.finished, call.result)
        if first and not any(last):
            self._open[call.id] = call
        else:
            self._open.pop(call.id, None)
        for event in filter(None, last):
            self._went_on.note(event.agent, event.at)
        if call.started and call.started.agent == MAIN:
            self._began = max(self._began, Activity(call.started.at, State.WORKING))
        if call.use and self._asking_tools.get(call.use.input.tool) is Asking.PROPOSAL:
            self._proposed_at = max(self._proposed_at, call.use.at)
        if call.outcome is Outcome.RUNNING and call.task:
            self._tasks[call.task] = call
        elif call.ending:
            self._tasks.pop(call.task, None)
            self._ended_tasks.add(call.task)

    @property
    def processes(self) -> list[str]:
        """The processes that have the session open, and that can be watched."""
        return sorted(
            process
            for process, at in self._opened.items()
            if process and not (self._loss_of(process) or self._has_exited(process, at))
        )

    @property
    def ending(self) -> Activity | None:
        if self.processes:
            return None
        # The last hooks are asynchronous, and can land after the end.
        opened_at, process = max(((at, name) for name, at in self._opened.items()), default=(0, ""))
        if (ended_at := self._steps[Step.ENDED]) and ended_at >= opened_at:
            return Activity(ended_at, State.ENDED)
        if (loss := self._loss_of(process)) and loss.status is ClientStatus.GONE:
            return Activity(loss.at, State.ENDED, Reason.KILLED)
        return None

    def now(self, last_at: float) -> Activity | None:
        """Return the session's state, or None before any input. `last_at` is its latest event."""
        if ending := self.ending:
            return ending
        status = self._own_status
        if status and status.status is ClientStatus.SUSPENDED:
            return Activity(status.at, State.IDLE, Reason.SUSPENDED)
        turn = self._turn(status)
        found = self._waiting(status, turn) or self._compacting(status)
        found = found or self._in_background(status, turn) or turn
        if found is _NOTHING:
            return None
        if self.processes or found.holds_until:
            return found
        is_at_work = found.state in (State.WORKING, State.COMPACTING)
        silence = _WORK_SECONDS if is_at_work else QUIET_SECONDS
        return found._replace(holds_until=last_at + silence)

    # The inputs.

    def _add_step(self, event: Lifecycle) -> None:
        step, agent, at = event.step, event.agent, event.at
        if step is Step.PERMISSION_ASKED:
            self._asked.note(event.detail, at)
            self._last_asks[agent] = _later(self._last_asks.get(agent), event)
        elif step in (Step.PROMPTED, Step.AGENT_STARTED):
            self._begin(agent, at)
        elif step in _AFTER_STEP:
            state, reason = _AFTER_STEP[step]
            self._end(agent, Activity(at, state, reason or event.detail))
        elif step is Step.AGENT_STOPPED and agent != MAIN:
            self._closed.note(agent, at)
        if agent == MAIN:
            self._add_main_step(event)

    def _add_main_step(self, event: Lifecycle) -> None:
        if event.step is not Step.NOTIFIED or event.detail == _IDLE_NOTICE:
            self._steps.note(event.step, event.at)
        elif event.detail in _NOTICES:
            self._notice = _later(self._notice, event)
        if event.step in (Step.STARTED, Step.PROMPTED):
            self._opened.note(event.process, event.at)
        elif event.step is Step.ENDED:
            self._exited.note(event.process, event.at)
        elif event.step is Step.COMPACTING and event.detail == "manual":
            self._ended = max(self._ended, Activity(event.at, State.IDLE))
        elif event.tasks is not None:
            self._listing = _later(self._listing, event)

    def _add_status(self, seen: StatusSeen) -> None:
        if seen.status in (ClientStatus.GONE, ClientStatus.OUT_OF_SIGHT):
            self._losses[seen.process] = _later(self._losses.get(seen.process), seen)
        elif seen.status is ClientStatus.COMMAND_AWAITED:
            self._awaited.add(seen.call)
        elif seen.status is ClientStatus.COMMAND_STARTED:
            self._approved.note(seen.call, seen.at)
        else:
            self._statuses[seen.process] = _later(self._statuses.get(seen.process), seen)
            self._tells_of_background |= seen.status is ClientStatus.BACKGROUND

    def _begin(self, agent: str, at: float) -> None:
        if agent == MAIN:
            self._began = max(self._began, Activity(at, State.WORKING))
            self._prompted_at = max(self._prompted_at, at)
        else:
            self._running_agents.note(agent, at)

    def _end(self, agent: str, ending: Activity) -> None:
        self._closed.note(agent, ending.since)
        if agent == MAIN:
            self._ended = max(self._ended, ending)

    # The rules.

    def _loss_of(self, process: str) -> StatusSeen | None:
        """Return the sign that a process is gone or out of sight, unless its hook came since."""
        loss = self._losses.get(process)
        return loss if loss and loss.at >= self._opened[process] else None

    def _has_exited(self, process: str, opened_at: float) -> bool:
        return max(self._exited[process], self._exited[""]) >= opened_at

    @property
    def _own_status(self) -> StatusSeen | None:
        """What the running client says of itself, if it keeps that up."""
        told = (self._statuses.get(process) for process in self.processes)
        known = (seen for seen in told if seen and seen.status in _BY_URGENCY)
        seen = min(known, key=lambda each: _BY_URGENCY.index(each.status), default=None)
        if seen is None or seen.status not in _BETWEEN_TURNS:
            return seen
        is_outdated = self._began.since > max(seen.at + _STATUS_LAG_SECONDS, self._prompted_at)
        return None if is_outdated else seen

    @property
    def _is_approved_by_model(self) -> bool:
        return self._approver is not None and self._approver.value != "user"

    def _turn(self, status: StatusSeen | None) -> Activity:
        """Return the main thread's state."""
        began, ended, started_at = self._began, self._ended, self._steps[Step.STARTED]
        # A client that starts with a prompt may run the two hooks in either order.
        if started_at > max(began.since, ended.since) + _JITTER_SECONDS:
            ended = Activity(started_at, State.IDLE)
        if status and status.status in _BETWEEN_TURNS:
            is_of_last_turn = ended.since and ended.since > began.since - _JITTER_SECONDS
            return ended if is_of_last_turn else Activity(status.at, State.IDLE)
        if ended.since >= began.since or self._has_logged_end(MAIN, began.since):
            if status and status.status is ClientStatus.BUSY and not self._running_subagent():
                return self._working(status.at)
            return ended
        if not status and (idle_at := self._steps[Step.NOTIFIED]) > began.since:
            return Activity(idle_at, State.IDLE)
        return self._working(max(self._prompted_at, status.at if status else 0))

    def _working(self, since: float) -> Activity:
        # Some calls fire a hook as they start, but none as they end, and are never logged.
        calls = (c for c in self._open_calls() if c.use or _start_of(c).at > self._replied_at(c))
        call = max(calls, key=_began_at, default=None)
        call_id = call.id if call else ""
        return Activity(
            max(since, self._approved[call_id]) or self._began.since, State.WORKING, call=call_id
        )

    def _replied_at(self, call: Call) -> float:
        return self._replies[_start_of(call).agent] - _JITTER_SECONDS

    def _waiting(self, status: StatusSeen | None, turn: Activity) -> Activity | None:
        if status is None:
            return self._unanswered() or self._proposal(turn)
        if not (reason := _ASKS.get(status.status)):
            return None
        asked = self._unanswered()
        if asked is None or (reason is Reason.QUESTION and asked.reason != reason):
            return Activity(status.at, State.WAITING, reason)
        return asked._replace(since=status.at, holds_until=None)

    def _unanswered(self) -> Activity | None:
        """Return the first thing that the user was asked, and that no event has answered."""
        calls = self._open_calls()
        asks = [(call, ask) for call in calls if (ask := self._ask_for(call))]
        if asks or self._is_approved_by_model:
            # A request whose answer can't show may have had one, so it must not hide the others.
            ranked = ((bool(a.holds_until) and not _is_command(call), a) for call, a in asks)
            return min(ranked, default=(False, None))[1]
        # Another hook may have rewritten the call, and an MCP server's question names none.
        unmatched = [
            (each.at, each.agent, _NOTICES.get(each.detail, Reason.PERMISSION))
            for each in filter(None, [*self._last_asks.values(), self._notice])
            if each.at > max(self._went_on[each.agent], self._over_at(each.agent))
        ]
        if not unmatched:
            return None
        (at, agent, reason), (confirmed_at, _, _) = min(unmatched), max(unmatched)
        own = (each for each in calls if _start_of(each).agent == agent)
        _, call = max(map(_began_at, own), default=(0, ""))
        if self._approved[call]:
            return None
        return Activity(at, State.WAITING, reason, call, confirmed_at + _ANSWER_SECONDS)

    def _ask_for(self, call: Call) -> Activity | None:
        """Return the wait for the user that an open call is in, if it is in one."""
        first = _start_of(call)
        if asking := self._asking_tools.get(first.input.tool):
            reason = Reason.QUESTION if asking is Asking.QUESTION else Reason.PLAN
            return Activity(first.at, State.WAITING, reason, call.id)
        at = self._asked[first.input.hash]
        if at < first.at - _JITTER_SECONDS or self._is_approved_by_model:
            return None
        waiting = Activity(at, State.WAITING, Reason.PERMISSION, call.id)
        if _is_command(call) and self._approved[call.id]:
            return None
        is_watched = call.id in self._awaited and self.processes
        if is_watched if _is_command(call) else first.input.edits:
            return waiting
        confirmed_at = max(at, self._notice.at if self._notice else 0)
        return waiting._replace(holds_until=confirmed_at + _ANSWER_SECONDS)

    def _proposal(self, turn: Activity) -> Activity | None:
        """Return the wait after a plan that ended the turn. Only one of its answers would show."""
        if turn.reason != Reason.FINISHED or self._proposed_at <= self._prompted_at:
            return None
        return Activity(turn.since, State.WAITING, Reason.PLAN, "", turn.since + _ANSWER_SECONDS)

    def _compacting(self, status: StatusSeen | None) -> Activity | None:
        at = self._steps[Step.COMPACTING]
        is_idle = status and status.status is not ClientStatus.BUSY
        # Even the quickest compaction's two hooks may be stamped in either order.
        is_over = self._steps[Step.COMPACTED] > at - _JITTER_SECONDS
        has_moved_on = max(self._closed[MAIN], self._began.since - _JITTER_SECONDS) > at
        if not at or is_idle or is_over or has_moved_on:
            return None
        return Activity(at, State.COMPACTING)

    def _in_background(self, status: StatusSeen | None, turn: Activity) -> Activity | None:
        if turn.state is not State.IDLE:
            return None
        told = status.status if status else None
        # A client that has said `background` would say it again.
        if told is ClientStatus.IDLE and self._tells_of_background:
            return None
        if subagent := self._running_subagent():
            launch = self._tasks.get(subagent)
            return Activity(
                turn.since, State.BACKGROUND, Reason.SUBAGENT, launch.id if launch else ""
            )
        launches = [self._tasks[task] for task in self._running_tasks() if task in self._tasks]
        call = max(launches, key=by_time, default=None)
        if call or told is ClientStatus.BACKGROUND:
            return Activity(turn.since, State.BACKGROUND, Reason.COMMAND, call.id if call else "")
        return None

    def _running_subagent(self) -> str:
        """Return the id of a subagent that still runs, or "" if none does."""
        listed = self._listing.subagents if self._listing else ()
        tasks = [
            task
            for task in self._running_tasks()
            if task in listed or (task in self._tasks and self._tasks[task].input.spawns)
        ]
        started = [
            agent
            for agent, at in self._running_agents.items()
            if at > self._over_at(agent) and not self._has_logged_end(agent, at)
        ]
        return max([*tasks, *started], default="")

    def _running_tasks(self) -> list[str]:
        """Return the background tasks: those in the client's last list, and those begun since."""
        listed_at = self._listing.at if self._listing else 0
        since = {task: call.at for task, call in self._tasks.items() if call.at > listed_at}
        if self._listing:
            listed = set(self._listing.tasks or ()) - self._ended_tasks
            since |= dict.fromkeys({*listed, *self._listing.subagents}, listed_at)
        return [task for task, at in since.items() if at > self._over_at(task)]

    def _open_calls(self) -> list[Call]:
        """Return the calls that have begun, and that may still be running or waiting."""
        for call in list(self._open.values()):
            first = _start_of(call)
            if first.at < self._over_at(first.agent):
                del self._open[call.id]
        return list(self._open.values())

    def _has_logged_end(self, agent: str, began_at: float) -> bool:
        """Return whether the log's last turn is over, and an input at this time was part of it."""
        start, end = self._logged_turns[agent], self._closed[agent]
        return 0 < start <= end and began_at < end + _JITTER_SECONDS

    def _over_at(self, agent: str) -> float:
        """Return when all that this agent or task had begun was last known to be over."""
        return max(self._closed[agent], self._steps[Step.STARTED] - _JITTER_SECONDS)


def _later(known: Input | None, new: Input) -> Input:
    return max(known or new, new, key=by_time)


def _start_of(call: Call) -> CallStarted | ToolUse:
    start = call.started or call.use
    assert start, "only a call that has begun is open"
    return start


def _is_command(call: Call) -> bool:
    return bool(_start_of(call).input.command)


def _began_at(call: Call) -> tuple[float, str]:
    return _start_of(call).at, call.id
