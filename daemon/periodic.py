"""The periodic tasks: what the writer does by itself for as long as it runs."""

import logging
import sqlite3
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio

from ..core import spool_limit
from ..store.cleanup import is_cleanup_pending
from ..store.lock import LEASE_SECONDS, end_lease, renew_lease
from .ingest.watching import Watcher
from .listeners import Listener
from .recorder import Recorder
from .retention import apply_limits
from .text_cleanup import clear_old_text, redact_again

logger = logging.getLogger(__name__)

_TICK_SECONDS = 1.0
_POLL_SECONDS = 0.05
_ANSWER_SECONDS = 0.5  # No hook tells when the user has answered.
_SWEEP_SECONDS = 300  # A sweep looks at every log in scope.
_PRUNE_SECONDS = 600
_FALLBACK_SWEEP_SECONDS = 10
_UNWATCHED_SECONDS = 30
_RETRY_SECONDS = 5
_QUIET_SECONDS = 60
_QUICKLY_REWRITTEN_BYTES = 50_000_000
_MEASURE_SECONDS = 2
_NOTIFY_SECONDS = 5.0  # Even with no change, since a wait grows long or a limit resets.

# The largest share of the daemon's time that each of these tasks may take.
_MEASURE_SHARE = 0.1
_CLEANUP_SHARE = 0.02
_NOTIFY_SHARE = 0.01


class PeriodicTasks:
    """Runs each task in a loop of its own, and the watchers that wake them early."""

    def __init__(self, recorder: Recorder, *, prunes: bool = True) -> None:
        self._recorder = recorder
        self._prunes = prunes  # A command must delete only what it announced.
        self._spool_watcher = Watcher(self._spool_changed, step_ms=25, debounce_ms=55)
        self._log_watcher = Watcher(self._logs_changed, step_ms=100, debounce_ms=100)
        self._sweep_at = self._poll_at = self._lease_at = self._notify_at = 0.0
        self._changes_notified = -1
        self._listener_errors: dict[Listener, str] = {}

    @property
    def question_needs_sweep(self) -> bool:
        """Whether a catch-up must sweep. A watcher lags, so it is trusted only if that is slow."""
        unwatched = self._watch_logs() or self._log_watcher.failed
        is_due = time.monotonic() >= self._sweep_at
        return unwatched or is_due or self._recorder.tailer.sweep_is_cheap

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._spool_watcher.run)
            tasks.start_soon(self._log_watcher.run)
            tasks.start_soon(self._repeat, self._ingest_spool)
            tasks.start_soon(self._repeat, self._measure_spool)
            tasks.start_soon(self._repeat, self._ingest_logs)
            if self._prunes:
                tasks.start_soon(self._repeat, self._clean_up_text)
                tasks.start_soon(self._repeat, self._apply_limits)
            tasks.start_soon(self._repeat, self._notify_listeners)
            tasks.start_soon(self._recorder.backlog.run)
            try:
                await anyio.sleep_forever()
            finally:
                self._spool_watcher.stop()
                self._log_watcher.stop()
                end_lease(self._recorder.paths)

    async def _repeat(self, task: Callable[[], Awaitable[float]]) -> None:
        """Run a task for ever, even on a full disk, waiting as many seconds as it returns."""
        while True:
            try:
                pause = await task()
            except Exception:
                logger.exception("%s failed, and will be tried again", task.__name__)
                pause = _RETRY_SECONDS
            await anyio.sleep(pause)

    async def _ingest_spool(self) -> float:
        # Use the wall clock, which unlike the monotonic one runs on while a laptop sleeps.
        if abs(time.time() - self._lease_at) > LEASE_SECONDS / 3:
            renew_lease(self._recorder.paths)
            self._lease_at = time.time()
        self._spool_watcher.watch([str(self._recorder.paths.spool)])
        await self._recorder.ingest_spool()
        await self._recorder.watch_processes()
        if self._spool_watcher.failed:
            return _POLL_SECONDS
        return _ANSWER_SECONDS if self._recorder.processes.awaits_answer else _TICK_SECONDS

    async def _measure_spool(self) -> float:
        """Update `spool.full`. This never waits for the store, which may be why the spool fills."""
        paths, began = self._recorder.paths, time.monotonic()
        with suppress(OSError):
            paths.spool.mkdir(mode=0o700, exist_ok=True)  # In case a cleaner took it.
            full = await anyio.to_thread.run_sync(spool_limit.is_full, paths)
            if full != spool_limit.is_marked_full(paths):
                spool_limit.mark_full(paths, full)
                logger.warning("The spool %s", "is full: dropping events" if full else "has room")
        pause = (time.monotonic() - began) / _MEASURE_SHARE
        return min(max(_MEASURE_SECONDS, pause), LEASE_SECONDS)

    async def _ingest_logs(self) -> float:
        recorder = self._recorder
        self._watch_logs()
        if time.monotonic() >= self._poll_at:
            recorder.tailer.notice_unwatched()
            self._poll_at = time.monotonic() + _UNWATCHED_SECONDS
        sweep = time.monotonic() >= self._sweep_at
        await recorder.tailer.read_new(sweep=sweep, asked=False)
        if sweep:
            pause = _FALLBACK_SWEEP_SECONDS if self._log_watcher.failed else _SWEEP_SECONDS
            self._sweep_at = time.monotonic() + pause
        await recorder.recompute_stale(everything=False)
        recorder.writer.unload_idle()
        return _TICK_SECONDS

    async def _notify_listeners(self) -> float:
        # Hold the writer, so that no listener writes down a session that is being forgotten.
        async with self._recorder.writer.exclusively() as db:
            began, now = time.thread_time(), time.monotonic()
            if db.total_changes != self._changes_notified or now >= self._notify_at:
                self._changes_notified, self._notify_at = db.total_changes, now + _NOTIFY_SECONDS
                for listener in self._recorder.listeners:
                    self._notify(listener)
            return max(_TICK_SECONDS, (time.thread_time() - began) / _NOTIFY_SHARE)

    def _notify(self, listener: Listener) -> None:
        recorder = self._recorder
        try:
            listener.on_change(recorder.read_db, recorder.writer.settings.config, time.time())
        except Exception as error:  # noqa: BLE001 (one listener must not stop the others)
            if self._listener_errors.get(listener) != repr(error):
                logger.warning("%s failed: %r", type(listener).__name__, error)
            self._listener_errors[listener] = repr(error)

    async def _clean_up_text(self) -> float:
        recorder, began = self._recorder, time.monotonic()
        warnings = await redact_again(recorder)
        if is_cleanup_pending(recorder.read_db) and self._can_pause_recording():
            async with recorder.pruning_lock:
                warnings += await clear_old_text(recorder)
        for warning in warnings:
            logger.warning("%s", warning)
        pause = max(_TICK_SECONDS, (time.monotonic() - began) / _CLEANUP_SHARE)
        return _PRUNE_SECONDS if warnings else min(pause, _PRUNE_SECONDS)

    def _can_pause_recording(self) -> bool:
        """Return whether the store may be rewritten now. A large one takes seconds."""
        recorder, quiet_since = self._recorder, time.monotonic() - _QUIET_SECONDS
        is_quiet = all(each.touched_at < quiet_since for each in recorder.writer.running.values())
        is_small = recorder.paths.database.stat().st_size < _QUICKLY_REWRITTEN_BYTES
        return not recorder.backlog.busy and (is_small or is_quiet)

    async def _apply_limits(self) -> float:
        await anyio.sleep(_TICK_SECONDS)
        if self._recorder.backlog.busy:
            return _TICK_SECONDS
        await self._recorder.reload_settings()
        try:
            await apply_limits(self._recorder)
        except sqlite3.OperationalError as error:
            # Don't retry within seconds: each try at rewriting the file fills the disk again.
            logger.warning("Pruning failed, and will be tried again: %s", error)
        return _PRUNE_SECONDS

    def _watch_logs(self) -> bool:
        """Watch the followed folders, and return whether the watcher had to restart."""
        if restarted := self._log_watcher.watch(self._recorder.tailer.watchable):
            self._sweep_at = 0.0
        return restarted

    async def _spool_changed(self, _: set[str]) -> None:
        # The next tick meets the same error, and reports it.
        with suppress(Exception):
            await self._recorder.ingest_spool()
            await self._recorder.watch_processes()

    async def _logs_changed(self, paths: set[str]) -> None:
        self._recorder.tailer.notice(paths)
