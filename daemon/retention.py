"""Pruning and forgetting, in steps short enough for live events to pass between them."""

import logging
import time
from collections.abc import Collection, Sequence
from contextlib import closing
from typing import Protocol, runtime_checkable

from anyio import to_thread
from ctxstats.core.protocol import Done, Forget, Prune
from ctxstats.daemon.project_grouping import drop_choices
from ctxstats.daemon.recorder import Recorder
from ctxstats.daemon.recovery import damaged_stores
from ctxstats.daemon.text_cleanup import clear_old_text
from ctxstats.daemon.writer import Writer
from ctxstats.store import cleanup, forgetting, log, prune_history, pruning, space
from ctxstats.store.bookkeeping import read_note
from ctxstats.store.connection import Db
from ctxstats.store.database import open_for_reading
from ctxstats.store.projects import known_projects
from ctxstats.store.prune_history import PruneRecord
from ctxstats.store.prune_plan import DAY, PruneLimits, PrunePlan, plan_prune
from msgspec import json
from msgspec.structs import replace

logger = logging.getLogger(__name__)


@runtime_checkable
class Keeper(Protocol):
    """A follower with sessions' text of its own. It is called in a thread."""

    def forget(self, sessions: Sequence[str], folders: Sequence[str]) -> list[str]:
        """Returns warnings of what may remain."""

    def sessions_before(self, before: float) -> list[str]:
        """Return the sessions whose data a prune with this cut-off takes."""

    def prune(self, sessions: Collection[str], before: float) -> tuple[int, list[str]]:
        """Return how many of these went, and warnings of what may remain."""

    def tidy(self) -> None:
        """Remove what is no longer needed and is nothing of the user's."""


def _keepers(recorder: Recorder) -> list[Keeper]:
    return [each for each in recorder.followers if isinstance(each, Keeper)]


async def apply_limits(recorder: Recorder) -> None:
    """Prune by the configuration's limits. With none set, nothing of the user's is deleted."""
    # First, or room that is only waiting to be given back would be paid for with more text.
    done = await prune(recorder, Prune())
    for keeper in _keepers(recorder):
        await to_thread.run_sync(keeper.tidy)
    if due := await to_thread.run_sync(_due, recorder):
        done = await prune(recorder, due)
    if done.warning:
        logger.warning("%s", done.warning)


def _due(recorder: Recorder) -> Prune | None:
    now = time.time()
    limits = PruneLimits.configured(recorder.writer.settings.config.store, now)
    if not (limits.before or limits.megabytes):
        return None
    with closing(open_for_reading(recorder.paths.database)) as db:
        plan = plan_prune(db, limits, now)
        moves_with_clock = plan.is_held_back or plan.limit == limits.age_name
        if moves_with_clock and any(
            _is_too_soon(plan, last) for last in prune_history.prune_records(db)
        ):
            return None
    runtime = None
    if limits.before:
        runtime = [s for each in _keepers(recorder) for s in each.sessions_before(limits.before)]
    sessions = [loss.session for loss in plan.losses]
    return Prune(plan.before, plan.limit, sessions, runtime) if sessions or runtime else None


def _is_too_soon(plan: PrunePlan, last: PruneRecord) -> bool:
    """Each prune rewrites the store's file, so a cut-off follows the clock a day at a time."""
    has_older = any(loss.oldest_at < last.before for loss in plan.losses)
    return last.limit == plan.limit and plan.before < last.before + DAY and not has_older


async def prune(recorder: Recorder, operation: Prune) -> Done:
    async with recorder.pruning_turn:
        await _record_earlier_pruning(recorder)
        if read_note(recorder.reads, cleanup.REWRITE_PENDING):
            await _give_back_space(recorder.writer)  # On a full disk, only this can be done.
        count = await _finish_pruning(recorder)
        # A date still to come would also keep out text that is yet to be written.
        operation = replace(operation, before=min(operation.before, time.time()))
        # First, since only what has begun in the store is finished after a crash.
        runtime_sessions, warnings = await _prune_keepers(recorder, operation)
        if operation.before > 0:
            await _set_cutoffs(recorder, operation)
            count += await _finish_pruning(recorder)
        # Last, since it needs room that only pruning may be able to make.
        warnings += await clear_old_text(recorder)
    for file in damaged_stores(recorder.paths) if count else ():
        warnings.append(f"{file} may hold that text too: delete it.")
    return Done(count=count, runtime_sessions=runtime_sessions, warning=" ".join(warnings) or None)


async def _prune_keepers(recorder: Recorder, operation: Prune) -> tuple[int, list[str]]:
    count, warnings = 0, []
    if (sessions := operation.runtime_sessions) is not None:
        for keeper in _keepers(recorder):
            gone, remains = await to_thread.run_sync(keeper.prune, set(sessions), operation.before)
            count += gone
            warnings += remains
    if count:
        async with recorder.writer.transaction() as db:
            entry = PruneRecord(operation.limit, operation.before, runtime_sessions=count)
            await _record(recorder, db, entry)
    return count, warnings


async def _set_cutoffs(recorder: Recorder, operation: Prune) -> None:
    """All in one transaction, after which the prune is finished whatever happens."""
    async with recorder.writer.transaction() as db:
        await pruning.set_cutoff(db, operation.sessions, operation.before)
        if await pruning.prune_samples(db, operation.before):
            await cleanup.mark_text_changed(db, [])
        if operation.sessions:
            await log.set_note(db, prune_history.UNFINISHED, operation.limit)
            await _record(recorder, db, PruneRecord(operation.limit, operation.before))


async def _record(recorder: Recorder, db: Db, entry: PruneRecord) -> None:
    entry.last_at = time.time()
    await log.set_note(db, prune_history.RECORD, prune_history.record_with(recorder.reads, entry))


async def _record_earlier_pruning(recorder: Recorder) -> None:
    """Start the record of a store that was pruned before there was one."""
    reads = recorder.reads
    if not read_note(reads, prune_history.RECORD) and prune_history.prune_records(reads):
        async with recorder.writer.transaction() as db:
            await log.set_note(
                db, prune_history.RECORD, json.encode(prune_history.prune_records(reads)).decode()
            )


async def _finish_pruning(recorder: Recorder) -> int:
    """Delete the text from before each session's cut-off, and return how many texts went."""
    writer, count = recorder.writer, 0
    if (limit := read_note(recorder.reads, prune_history.UNFINISHED)) is None:
        return 0
    async with writer.exclusively() as db:
        sessions = await pruning.sessions_past_cutoff(db)
    for session in sessions:
        async with writer.transaction() as db:
            count += (texts := await pruning.prune_session(db, session))
            await cleanup.mark_text_changed(db, [session])
            await _record(recorder, db, PruneRecord(limit, 0, texts=texts))
    await _give_back_space(writer)
    async with writer.transaction() as db:
        await log.drop_note(db, prune_history.UNFINISHED)
    return count


async def _give_back_space(writer: Writer) -> None:
    more = begin = True
    while more:
        async with writer.transaction() as db:
            more, begin = await space.merge_index(db, begin=begin), False
    more = True
    while more:
        async with writer.exclusively() as db:
            more = await space.release_pages(db)
    async with writer.exclusively() as db:
        await space.empty_wal(db, patience_ms=100)


async def forget(recorder: Recorder, operation: Forget) -> Done:
    writer, now = recorder.writer, time.time()
    # These go first: until the store has let go of a session, the command can be run again.
    warnings = []
    for keeper in _keepers(recorder):
        warnings += await to_thread.run_sync(keeper.forget, operation.sessions, operation.folders)
    projects = known_projects(recorder.reads)
    async with writer.transaction() as db:
        await cleanup.mark_text_changed(db, [])
        await forgetting.forget_folders(db, operation.folders, projects, now)
        gone = [*operation.sessions, *await forgetting.empty_ids_in(db, operation.folders)]
        holders = await forgetting.forget_sessions(db, gone, now)
        for session in gone:
            for follower in recorder.followers:
                follower.on_session_forgotten(session, writer.settings.config)
        await forgetting.remember_repositories(db, projects, now)
        writer.unload(gone)
    excluded = writer.settings.config.team.exclude_projects
    warnings += drop_choices(recorder.paths, projects, known_projects(recorder.reads), excluded)
    warnings += await clear_old_text(recorder)
    if others := sorted(holders):
        warnings.append(f"Copies of some messages remain in {', '.join(others)}: forget those too.")
    warnings += [f"{file} may hold them too: delete it." for file in damaged_stores(recorder.paths)]
    return Done(count=len(operation.sessions), warning=" ".join(warnings) or None)
