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
from ..store.sessions import agents_of, watched_sessions

if TYPE_CHECKING:  # It is imported once there is a process to watch.
    from psutil import Process

_PARENT_IN_NAME = re.compile(r"\d+-\d+-(\d{1,9})\.json")
_HOOK_DELAY_SECONDS = 0.1  # A command that needed no permission can start this long after an ask.


class RunningClient(Protocol):
    """What a client's module `running` knows of its processes."""

    def is_client(self, pid: int, arguments: list[str], session: str, log: str) -> bool: ...

    def own_status(self, pid: int, session: str, log: str) -> tuple[ClientStatus, float | None]: ...

    def is_command(self, child: "Process", threads: set[str]) -> bool: ...


def add_process(collector: Collector, spool_name: str) -> None:
    """Name the client's process in a payload's start or prompt, if the hook's parent was that."""
    if not (parent := _PARENT_IN_NAME.fullmatch(spool_name)):
        return
    places = (event for _, event in collector.events if isinstance(event, SessionMetadata))
    pid, place = int(parent[1]), next(places, None)
    for index, (session, event) in enumerate(collector.events):
        opens = isinstance(event, Lifecycle) and event.step in (Step.STARTED, Step.PROMPTED)
        if not (opens and event.agent == MAIN and place and (client := _running(place.client))):
            continue
        if client.is_client(pid, _arguments_of(pid), session, place.log):
            named = replace(event, process=f"{pid}@{_pid_domain()}")
            collector.events[index] = (session, named)


Status = tuple[ClientStatus, float]
"""A status, and since when it holds."""


class ProcessWatcher:
    """Looks at the process of each running session, and gives what has changed as events."""

    def __init__(self) -> None:
        self._watches: dict[tuple[str, str], _Watch] = {}
        self.awaits_answer = False  # Whether any session was waiting for the user.

    def look(self, db: Connection, *, is_wanted: bool) -> list[tuple[str, StatusSeen]]:
        """Return the new statuses, by session. Unless `is_wanted`, every process is let go."""
        found, earlier, self._watches = [], self._watches, {}
        sessions = watched_sessions(db)
        self.awaits_answer = any(session.state == State.WAITING for session in sessions)
        for session in sessions:
            key = (session.id, session.process or "")
            watch = self._watches[key] = earlier.get(key) or _Watch()
            for status, at in watch.changes(db, session, is_wanted=is_wanted):
                seen = StatusSeen(id=f"{at:.6f}:{status}", at=at, status=status, process=key[1])
                found.append((session.id, seen))
        return found

    def start_over(self) -> None:
        """Give each status again, as after the last ones could not be stored."""
        self._watches.clear()


class _Watch:
    """One session's process, and what has already been said of it."""

    def __init__(self) -> None:
        self._process: Process | None = None
        self._lost_at = 0.0
        self._status: tuple[ClientStatus, float | None] | None = None
        self._answer: tuple[ClientStatus, float] | None = None

    def changes(self, db: Connection, session: Overview, *, is_wanted: bool) -> Iterator[Status]:
        last_at = session.last_at or 0
        if self._lost_at > last_at:
            return
        number, _, domain = (session.process or "").partition("@")
        now = max(time.time(), last_at + _HOOK_DELAY_SECONDS)
        client = _running(session.client or "") if is_wanted and domain == _pid_domain() else None
        process = client and (self._process or _find(int(number), client, session))
        self._process = process if process and _is_alive(process) else None
        if not (client and self._process):
            self._lost_at = now
            yield ClientStatus.GONE if client else ClientStatus.OUT_OF_SIGHT, now
            return
        try:
            status, since = client.own_status(self._process.pid, session.id, session.log or "")
        except ValueError:
            return
        if self._status != (status, since):
            self._status = (status, since)
            yield status, since or time.time()
        asks = (session.state, session.state_reason) == (State.WAITING, Reason.PERMISSION)
        if status is ClientStatus.UNTOLD and asks and (asked_at := session.state_since):
            threads = {session.id, *agents_of(db, session.id)}
            answer = _answer(self._process, client, threads, asked_at)
            if answer and self._answer != (answer[0], asked_at):
                self._answer = (answer[0], asked_at)
                yield answer


def _answer(
    process: "Process", client: RunningClient, threads: set[str], asked_at: float
) -> Status | None:
    """Return whether a command has started since the client asked, or None if we may not look."""
    import psutil

    with suppress(psutil.Error):
        for child in process.children():
            with suppress(psutil.NoSuchProcess):
                born_at = _born_at(child)
                if born_at > asked_at + _HOOK_DELAY_SECONDS and client.is_command(child, threads):
                    return ClientStatus.COMMAND_STARTED, born_at
        return ClientStatus.COMMAND_AWAITED, asked_at
    return None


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


def _is_alive(process: "Process") -> bool:
    import psutil

    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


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
