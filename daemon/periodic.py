"""What the writer does unasked for as long as it runs."""

import logging
import sqlite3
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
from ctxstats.core import spool_limit
from ctxstats.daemon.ingest.watching import Watcher
from ctxstats.daemon.lookouts import Lookouts
from ctxstats.daemon.recorder import Recorder
from ctxstats.daemon.redacting import redact_again
from ctxstats.daemon.retention import apply_limits
from ctxstats.daemon.text_cleanup import clear_old_text
from ctxstats.store.bookkeeping import is_clearing_owed
from ctxstats.store.lock import LEASE_SECONDS, end_lease, renew_lease

logger = logging.getLogger(__name__)

_TICK_SECONDS = 1.0
_POLL_SECONDS = 0.05
_SWEEP_SECONDS = 300
_PRUNE_SECONDS = 600
_BLIND_SWEEP_SECONDS = 10
_UNWATCHED_SECONDS = 30
_PAUSE_AFTER_FAULT_SECONDS = 5
_QUIET_SECONDS = 60
_QUICKLY_REWRITTEN_BYTES = 50_000_000
_MEASURE_SECONDS = 2
_MEASURE_SHARE = 0.1
_CLEARING_SHARE = 0.02
"""Of the time, at most."""


class PeriodicTasks:
    def __init__(self, recorder: Recorder, *, prunes: bool = True) -> None:
        """A command that stands in for the daemon deletes only what it has announced."""
        self._recorder = recorder
        self._prunes = prunes
        self._spool = Watcher(self._spool_changed, step_ms=25, debounce_ms=55)
        self._logs = Watcher(self._logs_changed, step_ms=100, debounce_ms=100)
        self._sweep_at = 0.0
        self._poll_at = 0.0
        self._lease_at = 0.0

    @property
    def question_needs_sweep(self) -> bool:
        """A watcher lags, so it is relied on only where looking at every log would take long."""
        blind = self._watch_logs() or self._logs.failed or time.monotonic() >= self._sweep_at
        return blind or self._recorder.tailer.sweep_is_cheap

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._spool.run)
            tasks.start_soon(self._logs.run)
            tasks.start_soon(self._repeat, self._mind_spool)
            tasks.start_soon(self._repeat, self._limit_spool)
            tasks.start_soon(self._repeat, self._mind_logs)
            if self._prunes:
                tasks.start_soon(self._repeat, self._clear_secrets)
                tasks.start_soon(self._repeat, self._mind_size)
            tasks.start_soon(self._repeat, Lookouts(self._recorder).mind_lookouts)
            tasks.start_soon(self._recorder.backlog.run)
            try:
                await anyio.sleep_forever()
            finally:
                self._spool.stop()
                self._logs.stop()
                end_lease(self._recorder.paths)

    async def _repeat(self, duty: Callable[[], Awaitable[float]]) -> None:
        """A duty returns how long to wait. A full disk or a locked store must not end it."""
        while True:
            try:
                pause = await duty()
            except Exception:
                logger.exception("%s failed, and will be tried again", duty.__name__)
                pause = _PAUSE_AFTER_FAULT_SECONDS
            await anyio.sleep(pause)

    async def _mind_spool(self) -> float:
        # By the wall clock, which unlike the monotonic one runs on while a laptop sleeps.
        if abs(time.time() - self._lease_at) > LEASE_SECONDS / 3:
            renew_lease(self._recorder.paths)
            self._lease_at = time.time()
        self._spool.watch([str(self._recorder.paths.spool)])
        await self._recorder.take_spool()
        return _POLL_SECONDS if self._spool.failed else _TICK_SECONDS

    async def _limit_spool(self) -> float:
        """It never waits for the store, since it matters when the other duties are stuck."""
        paths, began = self._recorder.paths, time.monotonic()
        with suppress(OSError):
            paths.spool.mkdir(mode=0o700, exist_ok=True)  # In case a cleaner took it.
            full = await anyio.to_thread.run_sync(spool_limit.is_full, paths)
            if full != spool_limit.is_marked_full(paths):
                spool_limit.mark_full(paths, full)
                logger.warning("The spool %s", "is full: dropping events" if full else "has room")
        pause = (time.monotonic() - began) / _MEASURE_SHARE
        return min(max(_MEASURE_SECONDS, pause), LEASE_SECONDS)

    async def _mind_logs(self) -> float:
        recorder = self._recorder
        self._watch_logs()
        if time.monotonic() >= self._poll_at:
            recorder.tailer.notice_unwatched()
            self._poll_at = time.monotonic() + _UNWATCHED_SECONDS
        sweep = time.monotonic() >= self._sweep_at
        await recorder.tailer.read_new(sweep=sweep, asked=False)
        if sweep:
            blind = self._logs.failed
            self._sweep_at = time.monotonic() + (_BLIND_SWEEP_SECONDS if blind else _SWEEP_SECONDS)
        await recorder.settle(everything=False)
        recorder.writer.unload_idle()
        return _TICK_SECONDS

    async def _clear_secrets(self) -> float:
        """Redact what an earlier release stored, and clear away the traces of masked text."""
        recorder, began = self._recorder, time.monotonic()
        warnings = await redact_again(recorder)
        if is_clearing_owed(recorder.reads) and self._can_pause_recording():
            async with recorder.pruning_turn:
                warnings += await clear_old_text(recorder)
        for warning in warnings:
            logger.warning("%s", warning)
        pause = max(_TICK_SECONDS, (time.monotonic() - began) / _CLEARING_SHARE)
        return _PRUNE_SECONDS if warnings else min(pause, _PRUNE_SECONDS)

    def _can_pause_recording(self) -> bool:
        """Rewriting a large store takes seconds, so it waits for a minute with no event."""
        recorder, lately = self._recorder, time.monotonic() - _QUIET_SECONDS
        is_quiet = all(each.touched_at < lately for each in recorder.writer.running.values())
        is_small = recorder.paths.database.stat().st_size < _QUICKLY_REWRITTEN_BYTES
        return not recorder.backlog.busy and (is_small or is_quiet)

    async def _mind_size(self) -> float:
        await anyio.sleep(_TICK_SECONDS)
        if self._recorder.backlog.busy:
            return _TICK_SECONDS
        await self._recorder.reload_settings()
        try:
            await apply_limits(self._recorder)
        except sqlite3.OperationalError as error:
            # Not again in seconds: each try at rewriting the file fills the disk anew.
            logger.warning("Pruning failed, and will be tried again: %s", error)
        return _PRUNE_SECONDS

    def _watch_logs(self) -> bool:
        if restarted := self._logs.watch(self._recorder.tailer.watchable):
            self._sweep_at = 0.0
        return restarted

    async def _spool_changed(self, _: set[str]) -> None:
        # The next tick meets the same fault, and reports it.
        with suppress(Exception):
            await self._recorder.take_spool()

    async def _logs_changed(self, paths: set[str]) -> None:
        self._recorder.tailer.notice(paths)
