"""Watches the clients' processes, for the changes of state that fire no hook."""

import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from sqlite3 import Connection
from typing import TYPE_CHECKING, Protocol, cast

from msgspec.structs import replace

from ..clients.registry import CLIENTS
from ..events.collector import Collector
from ..events.measures import content_hash
from ..events.types import MAIN, ClientStatus, Lifecycle, SessionMetadata, StatusSeen, Step
from ..signals.report import Overview
from ..signals.states import Reason, State
from ..store.sessions import open_commands, watched_sessions

if TYPE_CHECKING:  # It is imported once there is a process to watch.
    from psutil import Process

_PARENT_IN_NAME = re.compile(r"\d+-\d+-(\d{1,9})\.json")
_RIVAL_SECONDS = 600  # A command begun this long before an ask may still own a new child.
_WORD = re.compile(r"\w+")
_HOOK_DELAY_SECONDS = 0.1  # A command that needed no permission can start this long after an ask.


class RunningClient(Protocol):
    """What a client's module `running` knows of its processes."""

    def is_client(self, pid: int, arguments: list[str], session: str, log: str) -> bool: ...

    def own_status(self, pid: int, session: str, log: str) -> tuple[ClientStatus, float | None]: ...

    def is_command(self, child: "Process", thread: str) -> bool: ...


def add_process(collector: Collector, spool_name: str) -> None:
    """Name the client's process in a payload's start, prompt or end, if it ran the hook itself."""
    if not (parent := _PARENT_IN_NAME.fullmatch(spool_name)):
        return
    places = (event for _, event in collector.events if isinstance(event, SessionMetadata))
    pid, place = int(parent[1]), next(places, None)
    if not (place and (client := _running(place.client))):
        return
    for index, (session, event) in enumerate(collector.events):
        if not (isinstance(event, Lifecycle) and event.agent == MAIN):
            continue
        opens = event.step in (Step.STARTED, Step.PROMPTED)
        # After an end the process is gone, and its name only has to match that of a start.
        if event.step is Step.ENDED or (
            opens and client.is_client(pid, _arguments_of(pid), session, place.log)
        ):
            collector.events[index] = (session, replace(event, process=f"{pid}@{_pid_domain()}"))


class ProcessWatcher:
    """Looks at the processes of each running session, and gives what has changed as events."""

    def __init__(self) -> None:
        self._watches: dict[tuple[str, str], _Watch] = {}
        self.awaits_answer = False  # Whether any session was waiting for the user.

    def look(self, db: Connection, *, is_wanted: bool) -> list[tuple[str, StatusSeen]]:
        """Return the new statuses, by session. Unless `is_wanted`, every process is let go."""
        found, earlier, self._watches = [], self._watches, {}
        sessions = watched_sessions(db)
        self.awaits_answer = any(session.state == State.WAITING for session in sessions)
        for session in sessions:
            for name in (session.process or "").split():
                watch = earlier.get((session.id, name)) or _Watch(name)
                self._watches[session.id, name] = watch
                found += [(session.id, seen) for seen in watch.changes(db, session, is_wanted)]
        return found

    def start_over(self) -> None:
        """Give each status again, as after the last ones could not be stored."""
        self._watches.clear()


class _Watch:
    """One process of a session, and what has already been said of it."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._process: Process | None = None
        self._lost_at = 0.0
        self._status: tuple[ClientStatus, float | None] | None = None
        self._answer: tuple[ClientStatus, str] | None = None
        self._commands: dict[str, tuple[str | None, str]] = {}
        self._read_for: tuple[str, int] | None = None
        self._ruled_out: set[int] = set()  # Processes that are not the command that was asked for.

    def changes(self, db: Connection, session: Overview, is_wanted: bool) -> Iterator[StatusSeen]:
        last_at = session.last_at or 0
        if self._lost_at > last_at:
            return
        number, _, domain = self._name.partition("@")
        client = _running(session.client or "") if is_wanted and domain == _pid_domain() else None
        process = client and (self._process or _find(int(number), client, session))
        is_suspended = _is_suspended(process) if process else None
        if not (client and process) or is_suspended is None:
            self._process, self._lost_at = None, max(time.time(), last_at + _HOOK_DELAY_SECONDS)
            loss = ClientStatus.GONE if client else ClientStatus.OUT_OF_SIGHT
            yield self._seen(loss, self._lost_at)
            return
        self._process = process
        try:
            told = client.own_status(process.pid, session.id, session.log or "")
        except ValueError:
            return
        status, since = (ClientStatus.SUSPENDED, None) if is_suspended else told
        if self._status != (status, since):
            self._status = (status, since)
            is_back = session.state_reason == Reason.SUSPENDED
            yield self._seen(status, time.time() if is_back or not since else since)
        if (session.state, session.state_reason) == (State.WAITING, Reason.PERMISSION):
            yield from self._answers(db, session, client, process.pid)

    def _answers(
        self, db: Connection, session: Overview, client: RunningClient, pid: int
    ) -> Iterator[StatusSeen]:
        """Yield whether the call that asked has started its command, unless we may not look."""
        import psutil

        if not ((call := session.call_in_flight) and (asked_at := session.state_since)):
            return
        if self._read_for != (call, session.tool_calls):
            self._read_for = (call, session.tool_calls)
            self._commands = open_commands(db, session.id, asked_at - _RIVAL_SECONDS)
        if call not in self._commands:
            return
        thread = self._commands[call][0] or session.id
        status, at = ClientStatus.COMMAND_AWAITED, asked_at
        with suppress(psutil.AccessDenied):
            for child in self._children(pid):
                with suppress(psutil.NoSuchProcess):
                    born_at = _born_at(child)
                    is_new = born_at > asked_at + _HOOK_DELAY_SECONDS
                    if is_new and client.is_command(child, thread) and self._fits(child, call):
                        self._ruled_out.add(child.pid)
                        status, at = ClientStatus.COMMAND_STARTED, born_at
                        break
            if self._answer not in ((status, call), (ClientStatus.COMMAND_STARTED, call)):
                self._answer = (status, call)
                yield self._seen(status, at, call)

    def _fits(self, child: "Process", call: str) -> bool:
        """Return whether no other open command is more like the child's command line.

        They need not be equal: a shell replaces itself with its last program, and text is masked.
        """
        own = set(_WORD.findall(" ".join(child.cmdline())))
        texts = {name: set(_WORD.findall(text)) for name, (_, text) in self._commands.items()}
        likeness = {
            name: len(own & words) / len(own | words or {""}) for name, words in texts.items()
        }
        return likeness[call] == max(likeness.values())

    def _children(self, parent: int) -> Iterator["Process"]:
        """Yield the children that are not ruled out. Reading all processes each time is slow."""
        import psutil

        pids = set(psutil.pids())
        self._ruled_out &= pids
        for pid in sorted(pids - self._ruled_out):
            with suppress(psutil.Error):
                if (process := psutil.Process(pid)).ppid() == parent:
                    yield process
                    continue
            self._ruled_out.add(pid)

    def _seen(self, status: ClientStatus, at: float, call: str = "") -> StatusSeen:
        name = f"{at:.6f}:{status}:{self._name}:{call}"
        return StatusSeen(id=name, at=at, status=status, process=self._name, call=call)


def _born_at(process: "Process") -> float:
    import psutil

    if not psutil.LINUX:
        return process.create_time()
    # Linux gives the time of the boot in whole seconds, and a process's time from there.
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - (process.create_time() - psutil.boot_time())
    return time.time() - age


def _find(pid: int, client: RunningClient, session: Overview) -> "Process | None":
    """Return the session's process, or None if its number is free or is now another program's."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        process, arguments = psutil.Process(pid), _arguments_of(pid)
        if arguments and client.is_client(pid, arguments, session.id, session.log or ""):
            return process
    return None


def _is_suspended(process: "Process") -> bool | None:
    """Return whether a process is suspended, as by Ctrl+Z, or None if it is gone."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        if process.is_running() and (status := process.status()) != psutil.STATUS_ZOMBIE:
            return status == psutil.STATUS_STOPPED
    return None


def _arguments_of(pid: int) -> list[str]:
    import psutil

    with suppress(psutil.Error):
        return psutil.Process(pid).cmdline()
    return []


def _running(client: str) -> RunningClient | None:
    module = CLIENTS[client].running if client in CLIENTS else ""
    return cast("RunningClient", import_module(module)) if module else None


@cache
def _pid_domain() -> str:
    """Return a name for where our process numbers hold. A container has numbers of its own."""
    with suppress(OSError):
        return content_hash(socket.gethostname() + os.readlink("/proc/self/ns/pid"))
    return ""
