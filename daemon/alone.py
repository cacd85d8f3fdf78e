"""With no daemon running, a command takes the lock and is the writer itself."""

import sqlite3
from collections.abc import Sequence

import anyio
from ctxstats.core.errors import UserError, first_cause
from ctxstats.core.paths import Paths
from ctxstats.core.protocol import CatchUp, Done, Forget, OnProgress, Operation, Progress, Prune
from ctxstats.daemon.duties import Duties
from ctxstats.daemon.ingest.spool_limit import is_full, is_marked_full, mark_full
from ctxstats.daemon.lock import WriterLock
from ctxstats.daemon.old_text import clear_old_text
from ctxstats.daemon.operations import carry_out
from ctxstats.daemon.own_log import own_log
from ctxstats.daemon.recorder import Follower, open_recorder
from ctxstats.store.bookkeeping import is_clearing_owed
from ctxstats.store.database import damaged
from msgspec.structs import replace


def perform_alone(
    paths: Paths,
    operation: Operation,
    followers: Sequence[Follower],
    on_progress: OnProgress | None,
) -> Done | None:
    """None if somebody else holds the lock."""
    paths.create()
    lock = WriterLock(paths)
    if not lock.try_acquire("command"):
        return None
    try:
        with lock.held(), own_log(paths):
            return anyio.run(_perform, paths, operation, followers, on_progress)
    except Exception as errors:
        # As the daemon would answer, so that a question can go on with what is stored.
        error = first_cause(errors)
        if isinstance(error, sqlite3.DatabaseError):
            raise damaged(paths.database, error) from errors
        if isinstance(error, UserError) and error is not errors:
            raise UserError(str(error)) from errors
        raise


async def _perform(
    paths: Paths,
    operation: Operation,
    followers: Sequence[Follower],
    on_progress: OnProgress | None,
) -> Done:
    async def tell(progress: Progress) -> None:
        if on_progress:
            on_progress(progress)

    async with open_recorder(paths, followers) as recorder, anyio.create_task_group() as tasks:
        # A long operation stands in for the daemon meanwhile, so live events still go first.
        brief = isinstance(operation, CatchUp)
        tasks.start_soon(recorder.backlog.run if brief else Duties(recorder, prunes=False).run)
        done = await carry_out(operation, recorder, tell, sweep=True)
        # No daemon will come to finish it. A prune or a forget has just tried.
        has_tried = isinstance(operation, Prune | Forget)
        if not (has_tried or done.partial) and is_clearing_owed(recorder.reads):
            warnings = filter(None, [done.warning, *await clear_old_text(recorder)])
            done = replace(done, warning=" ".join(dict.fromkeys(warnings)) or None)
        tasks.cancel_scope.cancel()
    if is_marked_full(paths):
        # Or hooks would go on dropping their events until the next launch measures the spool.
        mark_full(paths, is_full(paths))
    return done
