"""The daemon's main loop: take the writer's lock, serve until stopped, and clean up."""

import gc
import logging
import os
import signal
import time

import anyio

from .. import __version__
from ..core.errors import UserError
from ..core.install_info import installed_at
from ..core.paths import Paths
from ..store.lock import IN_USE, WriterLock, is_held_by, locking_daemon, renew_lease, try_lock
from ..store.log_file import log_to_file
from . import control
from .periodic import PeriodicTasks
from .price_process import PriceProcess
from .recorder import all_listeners, open_recorder
from .runtime_supervisor import supervise_hook_server
from .server import Server

logger = logging.getLogger(__name__)

_HUNG_SECONDS = 8
_WAIT_FOR_A_COMMAND_SECONDS = 60
_CHECK_SECONDS = 1


def run_in_foreground(paths: Paths) -> None:
    os.umask(0o077)
    paths.create()
    with log_to_file(paths, also_to_stderr=True):
        run_daemon(paths, take_over=True)


def run_daemon(paths: Paths, *, take_over: bool) -> None:
    """Serve until stopped. If a healthy daemon runs already, return, unless `take_over`."""
    # Collect garbage rarely: a running session is many live objects, and each pass visits them.
    gc.set_threshold(10_000)
    if not (lock := _acquire(paths, take_over)):
        # Hooks can't see a daemon outside their container, and would launch one on every event.
        if locking_daemon(paths):
            paths.launch_stamp.unlink(missing_ok=True)
        return
    # Start the server before `nice`: the agent waits for it, and a Linux thread keeps its priority.
    with lock.held(), supervise_hook_server(paths):
        os.nice(5)  # When the cores are short, the user's session comes first.
        anyio.run(_serve, paths, lock)


def _acquire(paths: Paths, take_over: bool) -> WriterLock | None:
    """Take the lock, replacing an older or hung daemon. Return None if a daemon is to keep it."""
    began = time.monotonic()
    silent_since: dict[int, float] = {}
    while not (lock := try_lock(paths, "starting")):
        hello, holder = control.status(paths, timeout=1), locking_daemon(paths)
        if hello and not (holder and (take_over or hello.is_older_than_us())):
            return None
        now = time.monotonic()
        if not is_held_by(paths, "daemon"):
            silent_since.clear()  # A migration may take any time, and would only begin again.
        elif holder:
            silent_since.setdefault(holder, now)
        if holder and (hello or now - silent_since.get(holder, now) > _HUNG_SECONDS):
            logger.info("Replacing daemon %d", holder)
            control.stop(paths, only=holder)
        elif now - began > _WAIT_FOR_A_COMMAND_SECONDS:
            raise UserError(IN_USE)
        time.sleep(0.05)
    return lock


async def _serve(paths: Paths, lock: WriterLock) -> None:
    """Run the recorder, the socket and the periodic tasks until a signal comes."""
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        async with (
            open_recorder(paths, all_listeners(paths), PriceProcess().look_up) as recorder,
            anyio.create_task_group() as tasks,
        ):
            periodic = PeriodicTasks(recorder)
            server = Server(recorder, periodic)
            renew_lease(paths)
            await tasks.start(server.run)
            lock.label("daemon")
            tasks.start_soon(periodic.run)
            paths.launch_stamp.unlink(missing_ok=True)
            logger.info("Started ctx-stats %s, pid %d", __version__, os.getpid())

            async def stop_when_obsolete() -> None:
                """Stop once ctx-stats or its files are replaced. The next hook starts anew."""
                while (
                    lock.is_intact()
                    and recorder.store_is_in_place
                    and server.is_reachable
                    and installed_at() == server.hello.installed_at
                ):
                    await anyio.sleep(_CHECK_SECONDS)
                logger.info("The program, the store or the socket was replaced or removed")
                tasks.cancel_scope.cancel()

            tasks.start_soon(stop_when_obsolete)
            await anext(signals)
            tasks.cancel_scope.cancel()
    logger.info("Stopped")
