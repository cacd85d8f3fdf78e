"""Running an operation, whether it came over the socket or from a command with no daemon."""

import os
import time
from collections.abc import Awaitable, Callable, Sequence

import anyio
from msgspec.structs import replace

from ..core import protocol, spool_limit
from ..core.files import sync_to_disk
from ..core.paths import Paths
from ..core.protocol import CatchUp, Done, OnProgress, Operation, Progress
from ..core.stages import Stage
from ..store import cleanup, connection, derived, measurements, owners
from ..store.bookkeeping import READING_PUT_OFF, REDACTION_PENDING, is_reading_due, read_note
from .listeners import Listener
from .periodic import PeriodicTasks
from .recorder import Recorder, open_recorder
from .retention import forget, prune
from .text_cleanup import clear_old_text, redact_again, redact_next_session

SendProgress = Callable[[Progress], Awaitable[None]]

_PROGRESS_SECONDS = 0.2
_UPGRADE_SECONDS = 1  # An upgrade keeps the writer busy, so a longer wait would gain little.


async def run_without_daemon(
    paths: Paths, operation: Operation, listeners: Sequence[Listener], notify: OnProgress | None
) -> Done:
    """Be the writer until the operation is done. The caller holds the writer's lock."""

    async def send_progress(progress: Progress) -> None:
        if notify:
            notify(progress)

    async with open_recorder(paths, listeners) as recorder, anyio.create_task_group() as tasks:
        recorder.is_daemon = False
        recorder.backlog.goal = goal = _goal_of(operation)
        # During a long operation this process does the daemon's work, so live events go first.
        is_long = not isinstance(operation, CatchUp) and goal is Stage.SIGNALS
        background = PeriodicTasks(recorder, prunes=False) if is_long else recorder.backlog
        tasks.start_soon(background.run)
        done = await run_operation(operation, recorder, send_progress, sweep=True)
        # No daemon will finish clearing deleted text. A prune or a forget has just tried to.
        has_tried = isinstance(operation, protocol.Prune | protocol.Forget)
        if not (has_tried or done.partial) and cleanup.is_cleanup_pending(recorder.read_db):
            warnings = filter(None, [done.warning, *await clear_old_text(recorder)])
            done = replace(done, warning=" ".join(dict.fromkeys(warnings)) or None)
        tasks.cancel_scope.cancel()
    if spool_limit.is_marked_full(paths):
        # Measure the spool again, so that hooks stop dropping events before the next launch.
        spool_limit.mark_full(paths, spool_limit.is_full(paths))
    return done


def _goal_of(operation: Operation) -> Stage:
    if isinstance(operation, protocol.Import):
        return operation.until
    return operation.needs if isinstance(operation, CatchUp) else Stage.SIGNALS


async def run_operation(
    operation: Operation, recorder: Recorder, send_progress: SendProgress, *, sweep: bool
) -> Done:
    """Run one operation. The recorder's backlog must be running."""
    if isinstance(operation, CatchUp):
        return await _catch_up(operation, recorder, sweep)
    await recorder.reload_settings()
    is_for_later = isinstance(operation, protocol.Import) and not operation.wait
    warnings = [] if is_for_later and recorder.is_daemon else await redact_again(recorder)
    match operation:
        case protocol.Redact():
            await recorder.recompute_stale(everything=True)
            return Done(warning=" ".join(warnings) or None)
        case protocol.Import():
            return await _import(operation, recorder, send_progress)
        case protocol.Forget():
            done = await forget(recorder, operation)
            await _sync_removals(recorder)
            await recorder.recompute_stale(everything=True)
            return done
        case protocol.Prune():
            return await prune(recorder, operation)
        case protocol.KeepMeasurements():
            async with recorder.writer.transaction() as db:
                await measurements.keep(db, operation.measurements)
            return Done()
        case protocol.Rebuild():
            async with recorder.writer.transaction() as db:
                await derived.invalidate_all(db)
                await owners.clear_owners(db)
                for statement in connection.REBUILD_INDEX:
                    await db.run(statement)
                recorder.writer.running.clear()
            return await _wait_for_backlog(recorder, send_progress, 0)


async def _import(operation: protocol.Import, recorder: Recorder, progress: SendProgress) -> Done:
    places = [os.fsdecode(place) for place in operation.places]
    count = await recorder.tailer.read_history(places)
    if operation.until is Stage.TOTALS or not operation.wait:
        recorder.backlog.count_first()
    if operation.until is Stage.TOTALS:
        async with recorder.writer.transaction() as db:
            await db.set_note(READING_PUT_OFF, str(time.time()))
    if operation.follow:
        await recorder.tailer.follow(places, since=0)
    if not operation.wait:
        return Done(count=count)
    return await _wait_for_backlog(recorder, progress, count, operation.until)


async def _sync_removals(recorder: Recorder) -> None:
    """Keep a power cut from bringing back what was forgotten, in the store or beside it."""
    await recorder.writer.sync()
    paths = recorder.paths
    summaries = recorder.writer.settings.config.summary_folders(paths)
    places = [*paths.runtime.glob("*-wal"), *filter(os.path.isdir, [*summaries, paths.runtime])]
    await anyio.to_thread.run_sync(sync_to_disk, *places)


async def _catch_up(operation: CatchUp, recorder: Recorder, sweep: bool) -> Done:
    if operation.session:
        return await _complete(operation, recorder, sweep)
    backlog, needs, warnings = recorder.backlog, operation.needs, []
    is_met, timeout = False, operation.timeout
    is_upgrading = read_note(recorder.read_db, REDACTION_PENDING) is not None
    if is_upgrading and recorder.is_daemon:
        timeout = min(timeout, _UPGRADE_SECONDS)
    with anyio.move_on_after(timeout):
        await recorder.catch_up(sweep=sweep)
        if _is_worth_waiting(operation, recorder):
            if recorder.is_daemon:  # Otherwise the command does this, with no time limit.
                warnings = await redact_again(recorder)
            if backlog.busy and backlog.reached < needs:
                await backlog.wait_for(needs)
                backlog.raise_error()
                await recorder.catch_up(sweep=False)
            is_met = True
            # No daemon will read what was only counted, and the client deletes its old logs.
            if not recorder.is_daemon and is_reading_due(recorder.read_db):
                backlog.goal = max(backlog.goal, Stage.SEARCH)
                backlog.add()
                await backlog.wait_for(Stage.SEARCH)
    reached = max(backlog.reached, needs) if is_met else backlog.reached
    warning = " ".join(filter(None, [recorder.warning, *warnings])) or None
    return Done(partial=not is_met, reached=reached, warning=warning)


def _is_worth_waiting(operation: CatchUp, recorder: Recorder) -> bool:
    """Have totals come first if they are all there is time for. Return whether to wait for more."""
    backlog = recorder.backlog
    if not backlog.busy:
        return True
    is_far = backlog.seconds_to(operation.needs) > operation.timeout
    if is_far or operation.needs is Stage.TOTALS:
        backlog.count_first()
    # With no daemon, only a question's own waiting gets the work done.
    return not (is_far and recorder.is_daemon)


async def _complete(operation: CatchUp, recorder: Recorder, sweep: bool) -> Done:
    """Make one session ready, for a question that has just had its catch-up."""
    with anyio.move_on_after(operation.timeout) as deadline:
        await redact_next_session(recorder, only=operation.session)
        if not recorder.is_daemon:
            await recorder.catch_up(sweep=sweep)
        await recorder.backlog.finish(operation.session)
        recorder.backlog.raise_error()
    return Done(partial=deadline.cancelled_caught, reached=recorder.backlog.reached)


async def _wait_for_backlog(
    recorder: Recorder, send_progress: SendProgress, count: int, until: Stage = Stage.SIGNALS
) -> Done:
    backlog = recorder.backlog
    while True:
        while backlog.busy and backlog.reached < until:
            await send_progress(backlog.progress)
            with anyio.move_on_after(_PROGRESS_SECONDS):
                await backlog.wait_for(until)
        backlog.raise_error()
        await recorder.recompute_stale(everything=True)
        if not backlog.busy or backlog.reached >= until:
            return Done(count=count, reached=backlog.reached, warning=recorder.warning)
