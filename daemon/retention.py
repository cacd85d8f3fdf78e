"""Pruning old text and forgetting sessions, in steps short enough for live events to pass."""

import logging
import time
from contextlib import closing

from anyio import to_thread
from msgspec import json
from msgspec.structs import replace

from ..core.protocol import Done, Forget, Prune
from ..store import cleanup, connection, forgetting, prune_history, pruning
from ..store.bookkeeping import read_note
from ..store.connection import Db
from ..store.database import open_for_reading
from ..store.projects import known_projects
from ..store.prune_history import PruneRecord
from ..store.prune_plan import DAY, PruneLimits, PrunePlan, plan_prune
from .project_grouping import drop_choices
from .recorder import Recorder
from .state_folder import damaged_stores
from .text_cleanup import clear_old_text
from .writer import Writer

logger = logging.getLogger(__name__)


async def apply_limits(recorder: Recorder) -> None:
    """Prune by the configuration's limits. With none set, nothing of the user's is deleted."""
    # Finish any earlier prune first, or space that it has yet to free would cost more text.
    done = await prune(recorder, Prune())
    await to_thread.run_sync(recorder.runtime_data.tidy)
    if due := await to_thread.run_sync(_due_prune, recorder):
        done = await prune(recorder, due)
    if done.warning:
        logger.warning("%s", done.warning)


def _due_prune(recorder: Recorder) -> Prune | None:
    now = time.time()
    limits = PruneLimits.configured(recorder.writer.settings.config.store, now)
    if not (limits.before or limits.megabytes):
        return None
    with closing(open_for_reading(recorder.paths.database)) as db:
        plan = plan_prune(db, limits, now)
        moves_with_clock = plan.is_held_back or plan.limit == limits.age_name
        records = prune_history.prune_records(db) if moves_with_clock else []
        if any(_is_too_soon(plan, last) for last in records):
            return None
    runtime = recorder.runtime_data.sessions_before(limits.before) if limits.before else None
    sessions = [loss.session for loss in plan.losses]
    return Prune(plan.before, plan.limit, sessions, runtime) if sessions or runtime else None


def _is_too_soon(plan: PrunePlan, last: PruneRecord) -> bool:
    """Return whether the cut-off moves by less than a day, which is not worth a rewrite."""
    has_older = any(loss.oldest_at < last.before for loss in plan.losses)
    return last.limit == plan.limit and plan.before < last.before + DAY and not has_older


async def prune(recorder: Recorder, operation: Prune) -> Done:
    """Finish any earlier prune, delete the text that the operation names, and clear its traces."""
    async with recorder.pruning_lock:
        await _record_earlier_pruning(recorder)
        if read_note(recorder.read_db, cleanup.REWRITE_PENDING):
            await _reclaim_space(recorder.writer)  # On a full disk, only this can be done.
        count = await _finish_pruning(recorder)
        # A cut-off in the future would also keep out text that is yet to be written.
        operation = replace(operation, before=min(operation.before, time.time()))
        # The runtime's data goes first, since after a crash only the store's part is finished.
        runtime_sessions, warnings = await _prune_runtime_data(recorder, operation)
        if operation.before > 0:
            await _set_cutoffs(recorder, operation)
            count += await _finish_pruning(recorder)
        # This comes last, since it needs room that only pruning may be able to make.
        warnings += await clear_old_text(recorder)
    for file in damaged_stores(recorder.paths) if count else ():
        warnings.append(f"{file} may hold that text too: delete it.")
    return Done(count=count, runtime_sessions=runtime_sessions, warning=" ".join(warnings) or None)


async def _prune_runtime_data(recorder: Recorder, operation: Prune) -> tuple[int, list[str]]:
    """Prune the runtime's data. Return how many sessions lost theirs, and warnings."""
    if (sessions := operation.runtime_sessions) is None:
        return 0, []
    prune_data = recorder.runtime_data.prune
    count, warnings = await to_thread.run_sync(prune_data, set(sessions), operation.before)
    if count:
        async with recorder.writer.transaction() as db:
            entry = PruneRecord(operation.limit, operation.before, runtime_sessions=count)
            await _add_record(recorder, db, entry)
    return count, warnings


async def _set_cutoffs(recorder: Recorder, operation: Prune) -> None:
    """Commit all cut-offs in one transaction. From then on, even a crash only delays the prune."""
    async with recorder.writer.transaction() as db:
        await pruning.set_cutoff(db, operation.sessions, operation.before)
        if await pruning.prune_samples(db, operation.before):
            await cleanup.mark_text_changed(db, [])
        if operation.sessions:
            await db.set_note(prune_history.UNFINISHED, operation.limit)
            await _add_record(recorder, db, PruneRecord(operation.limit, operation.before))


async def _add_record(recorder: Recorder, db: Db, entry: PruneRecord) -> None:
    entry.last_at = time.time()
    await db.set_note(prune_history.RECORD, prune_history.record_with(recorder.read_db, entry))


async def _record_earlier_pruning(recorder: Recorder) -> None:
    """Start the record of a store that was pruned before there was one."""
    if read_note(recorder.read_db, prune_history.RECORD):
        return
    if records := prune_history.prune_records(recorder.read_db):
        async with recorder.writer.transaction() as db:
            await db.set_note(prune_history.RECORD, json.encode(records).decode())


async def _finish_pruning(recorder: Recorder) -> int:
    """Delete the text from before each session's cut-off, and return how many texts went."""
    writer, count = recorder.writer, 0
    if (limit := read_note(recorder.read_db, prune_history.UNFINISHED)) is None:
        return 0
    async with writer.exclusively() as db:
        sessions = await pruning.sessions_past_cutoff(db)
    for session in sessions:
        async with writer.transaction() as db:
            count += (texts := await pruning.prune_session(db, session))
            await cleanup.mark_text_changed(db, [session])
            await _add_record(recorder, db, PruneRecord(limit, 0, texts=texts))
    await _reclaim_space(writer)
    async with writer.transaction() as db:
        await db.drop_note(prune_history.UNFINISHED)
    return count


async def _reclaim_space(writer: Writer) -> None:
    more = begin = True
    while more:
        async with writer.transaction() as db:
            more, begin = await connection.merge_index(db, begin=begin), False
    more = True
    while more:
        async with writer.exclusively() as db:
            more = await connection.release_pages(db)
    async with writer.exclusively() as db:
        await connection.empty_wal(db, timeout_ms=100)


async def forget(recorder: Recorder, operation: Forget) -> Done:
    """Remove sessions for good: from the runtime's data, the store and the listeners' files."""
    writer, now = recorder.writer, time.time()
    # The runtime's data goes first: while the store has a session, the command can be run again.
    forget_data = recorder.runtime_data.forget
    warnings = await to_thread.run_sync(forget_data, operation.sessions, operation.folders)
    projects = known_projects(recorder.read_db)
    async with writer.transaction() as db:
        await cleanup.mark_text_changed(db, [])
        await forgetting.forget_folders(db, operation.folders, projects, now)
        gone = [*operation.sessions, *await forgetting.empty_ids_in(db, operation.folders)]
        holders = await forgetting.forget_sessions(db, gone, now)
        for session in gone:
            for listener in recorder.listeners:
                listener.on_session_forgotten(session, writer.settings.config)
        await forgetting.remember_repositories(db, projects, now)
        writer.unload(gone)
    excluded = writer.settings.config.team.exclude_projects
    warnings += drop_choices(recorder.paths, projects, known_projects(recorder.read_db), excluded)
    warnings += await clear_old_text(recorder)
    if others := sorted(holders):
        warnings.append(f"Copies of some messages remain in {', '.join(others)}: forget those too.")
    warnings += [f"{file} may hold them too: delete it." for file in damaged_stores(recorder.paths)]
    return Done(count=len(operation.sessions), warning=" ".join(warnings) or None)
