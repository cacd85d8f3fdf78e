"""Carrying out an operation, whether it came over the socket or from a lone command."""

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
from ctxstats.daemon.redacting import redact_again
from ctxstats.daemon.retention import forget, prune
from ctxstats.store import derived, owners, space

SendProgress = Callable[[Progress], Awaitable[None]]

_PROGRESS_SECONDS = 0.2
_WORTH_WAITING_BYTES = 40_000_000


async def run_operation(
    operation: Operation, recorder: Recorder, tell: SendProgress, *, sweep: bool
) -> Done:
    """The recorder's backlog must be running meanwhile."""
    if isinstance(operation, CatchUp):
        return await _catch_up(operation, recorder, sweep)
    await recorder.reload_settings()
    warnings = await redact_again(recorder)
    match operation:
        case Redact():
            await recorder.settle(everything=True)
            return Done(warning=" ".join(warnings) or None)
        case Import():
            return await _import(operation, recorder, tell)
        case Forget():
            done = await forget(recorder, operation)
            await _sync_removals(recorder)
            await recorder.settle(everything=True)
            return done
        case Prune():
            return await prune(recorder, operation)
        case Rebuild():
            async with recorder.writer.transaction() as db:
                await derived.mark_all_stale(db)
                await owners.clear_owners(db)
                await space.rebuild_index(db)
                recorder.writer.running.clear()
            return await _finish(recorder, tell, 0)


async def _sync_removals(recorder: Recorder) -> None:
    """Keep a power cut from bringing back what was forgotten, in the store or beside it."""
    await recorder.writer.sync()
    paths = recorder.paths
    summaries = recorder.writer.settings.config.summary_folders(paths)
    places = [*paths.runtime.glob("*-wal"), *filter(os.path.isdir, [*summaries, paths.runtime])]
    await anyio.to_thread.run_sync(sync_to_disk, *places)


async def _catch_up(operation: CatchUp, recorder: Recorder, sweep: bool) -> Done:
    with anyio.move_on_after(operation.timeout) as patience:
        await recorder.catch_up(sweep=sweep)
        if recorder.backlog.unread > _WORTH_WAITING_BYTES:
            return Done(partial=True, warning=recorder.warning)
        if recorder.backlog.busy:
            await recorder.backlog.cleared()
            recorder.backlog.raise_fault()
            await recorder.catch_up(sweep=False)
    return Done(partial=patience.cancelled_caught, warning=recorder.warning)


async def _import(operation: Import, recorder: Recorder, tell: SendProgress) -> Done:
    places = [os.fsdecode(place) for place in operation.places]
    count = await recorder.tailer.read_history(places)
    if operation.follow:
        await recorder.tailer.follow(places, since=0)
    return await _finish(recorder, tell, count) if operation.wait else Done(count=count)


async def _finish(recorder: Recorder, tell: SendProgress, count: int) -> Done:
    """Wait until everything is stored and worked out, saying how far that is."""
    while True:
        while recorder.backlog.busy:
            await tell(recorder.backlog.progress)
            with anyio.move_on_after(_PROGRESS_SECONDS):
                await recorder.backlog.cleared()
        recorder.backlog.raise_fault()
        await recorder.settle(everything=True)
        if not recorder.backlog.busy:
            return Done(count=count, warning=recorder.warning)
