"""Running an operation, whether it came over the socket or from a command with no daemon."""

import os
from collections.abc import Awaitable, Callable

import anyio
from ctxstats.core.files import sync_to_disk
from ctxstats.core.protocol import (
    CatchUp,
    Done,
    Forget,
    Import,
    Operation,
    Progress,
    Prune,
    Rebuild,
    Redact,
)
from ctxstats.daemon.recorder import Recorder
from ctxstats.daemon.retention import forget, prune
from ctxstats.daemon.text_cleanup import redact_again
from ctxstats.store import connection, derived, owners

SendProgress = Callable[[Progress], Awaitable[None]]

_PROGRESS_SECONDS = 0.2
_MAX_AWAITED_BYTES = 40_000_000
"""With more unread history than this, a catch-up gives a partial answer at once."""


async def run_operation(
    operation: Operation, recorder: Recorder, send_progress: SendProgress, *, sweep: bool
) -> Done:
    """Run one operation and return its result. The recorder's backlog must be running."""
    if isinstance(operation, CatchUp):
        return await _catch_up(operation, recorder, sweep)
    await recorder.reload_settings()
    warnings = await redact_again(recorder)
    match operation:
        case Redact():
            await recorder.recompute_stale(everything=True)
            return Done(warning=" ".join(warnings) or None)
        case Import():
            return await _import(operation, recorder, send_progress)
        case Forget():
            done = await forget(recorder, operation)
            await _sync_removals(recorder)
            await recorder.recompute_stale(everything=True)
            return done
        case Prune():
            return await prune(recorder, operation)
        case Rebuild():
            async with recorder.writer.transaction() as db:
                await derived.invalidate_all(db)
                await owners.clear_owners(db)
                await connection.rebuild_index(db)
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
        if recorder.backlog.unread > _MAX_AWAITED_BYTES:
            return Done(partial=True, warning=recorder.warning)
        if recorder.backlog.busy:
            await recorder.backlog.wait_until_done()
            recorder.backlog.raise_error()
            await recorder.catch_up(sweep=False)
    return Done(partial=deadline.cancelled_caught, warning=recorder.warning)


async def _import(operation: Import, recorder: Recorder, send_progress: SendProgress) -> Done:
    places = [os.fsdecode(place) for place in operation.places]
    count = await recorder.tailer.read_history(places)
    if operation.follow:
        await recorder.tailer.follow(places, since=0)
    return (
        await _wait_for_backlog(recorder, send_progress, count)
        if operation.wait
        else Done(count=count)
    )


async def _wait_for_backlog(recorder: Recorder, send_progress: SendProgress, count: int) -> Done:
    """Wait until everything is stored and recomputed, and send progress meanwhile."""
    while True:
        while recorder.backlog.busy:
            await send_progress(recorder.backlog.progress)
            with anyio.move_on_after(_PROGRESS_SECONDS):
                await recorder.backlog.wait_until_done()
        recorder.backlog.raise_error()
        await recorder.recompute_stale(everything=True)
        if not recorder.backlog.busy:
            return Done(count=count, warning=recorder.warning)
