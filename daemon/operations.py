"""Running an operation, whether it came over the socket or from a command with no daemon."""

import os
from collections.abc import Awaitable, Callable, Sequence

import anyio
from msgspec.structs import replace

from ..core import protocol, spool_limit
from ..core.files import sync_to_disk
from ..core.paths import Paths
from ..core.protocol import CatchUp, Done, OnProgress, Operation, Progress
from ..store import cleanup, connection, derived, measurements, owners
from .listeners import Listener
from .periodic import PeriodicTasks
from .recorder import Recorder, open_recorder
from .retention import forget, prune
from .text_cleanup import clear_old_text, redact_again

SendProgress = Callable[[Progress], Awaitable[None]]

_PROGRESS_SECONDS = 0.2
_MAX_AWAITED_BYTES = 40_000_000  # With more history unread, a catch-up answers at once, in part.


async def run_without_daemon(
    paths: Paths, operation: Operation, listeners: Sequence[Listener], notify: OnProgress | None
) -> Done:
    """Be the writer until the operation is done. The caller holds the writer's lock."""

    async def send_progress(progress: Progress) -> None:
        if notify:
            notify(progress)

    async with open_recorder(paths, listeners) as recorder, anyio.create_task_group() as tasks:
        # During a long operation this process does the daemon's work, so live events go first.
        is_long = not isinstance(operation, CatchUp)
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


async def run_operation(
    operation: Operation, recorder: Recorder, send_progress: SendProgress, *, sweep: bool
) -> Done:
    """Run one operation. The recorder's backlog must be running."""
    if isinstance(operation, CatchUp):
        return await _catch_up(operation, recorder, sweep)
    await recorder.reload_settings()
    warnings = await redact_again(recorder)
    match operation:
        case protocol.Redact():
            await recorder.recompute_stale(everything=True)
            return Done(warning=" ".join(warnings) or None)
        case protocol.Import():
            places = [os.fsdecode(place) for place in operation.places]
            count = await recorder.tailer.read_history(places)
            if operation.follow:
                await recorder.tailer.follow(places, since=0)
            if not operation.wait:
                return Done(count=count)
            return await _wait_for_backlog(recorder, send_progress, count)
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
                await db.run(connection.REBUILD_INDEX)
                recorder.writer.running.clear()
            return await _wait_for_backlog(recorder, send_progress, 0)


async def _sync_removals(recorder: Recorder) -> None:
    """Keep a power cut from bringing back what was forgotten, in the store or beside it."""
    await recorder.writer.sync()
    paths = recorder.paths
    summaries = recorder.writer.settings.config.summary_folders(paths)
    places = [*paths.runtime.glob("*-wal"), *filter(os.path.isdir, [*summaries, paths.runtime])]
    await anyio.to_thread.run_sync(sync_to_disk, *places)


async def _catch_up(operation: CatchUp, recorder: Recorder, sweep: bool) -> Done:
    with anyio.move_on_after(operation.timeout) as deadline:
        await recorder.catch_up(sweep=sweep)
        if recorder.backlog.unread_bytes > _MAX_AWAITED_BYTES:
            return Done(partial=True, warning=recorder.warning)
        if recorder.backlog.busy:
            await recorder.backlog.wait_until_done()
            recorder.backlog.raise_error()
            await recorder.catch_up(sweep=False)
    return Done(partial=deadline.cancelled_caught, warning=recorder.warning)


async def _wait_for_backlog(recorder: Recorder, send_progress: SendProgress, count: int) -> Done:
    while True:
        while recorder.backlog.busy:
            await send_progress(recorder.backlog.progress)
            with anyio.move_on_after(_PROGRESS_SECONDS):
                await recorder.backlog.wait_until_done()
        recorder.backlog.raise_error()
        await recorder.recompute_stale(everything=True)
        if not recorder.backlog.busy:
            return Done(count=count, warning=recorder.warning)
