"""Clearing text that has left the store from all that was made of it, and from the store's file."""

import sqlite3
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from anyio import to_thread
from ctxstats.core.config import Config
from ctxstats.core.errors import UserError
from ctxstats.daemon.recorder import Recorder
from ctxstats.signals.report import Report
from ctxstats.store import cleanup, log, space
from ctxstats.store.bookkeeping import read_note
from ctxstats.store.sessions import last_seen, load_report

_SESSIONS_A_STEP = 20
"""Live events wait for one step at most."""


@runtime_checkable
class WritesFiles(Protocol):
    """A follower whose files quote sessions. It is called in a thread, in the writer's turn."""

    def on_text_changed(self, reports: Sequence[Report], config: Config) -> None:
        """Replace or remove each file that was made of these sessions, and create none."""


async def clear_old_text(recorder: Recorder) -> list[str]:
    """Recompute the marked sessions, rewrite the files made of them, then the store's file.

    `owed.text_changed` makes the marks. The recorder's backlog must be running.
    Returns warnings of what remains, which the next call tries again.
    """
    warnings = []
    if marks := cleanup.marked_sessions(recorder.reads):
        await _recompute(recorder)
        # Logs that were read meanwhile may have named further secrets.
        marks = cleanup.marked_sessions(recorder.reads)
    for start in range(0, len(marks), _SESSIONS_A_STEP):
        try:
            await _rewrite_files(recorder, marks[start : start + _SESSIONS_A_STEP])
        except (OSError, UserError) as error:
            warnings = [f"Old text stays in a summary until `ctx-stats store prune` runs: {error}"]
    if read_note(recorder.reads, cleanup.REWRITE_PENDING):
        warnings += await _rewrite_store(recorder)
    return warnings


async def _recompute(recorder: Recorder) -> None:
    await recorder.settle(everything=True)
    while recorder.backlog.busy:
        await recorder.backlog.cleared()
        recorder.backlog.raise_fault()
        await recorder.settle(everything=True)
    async with recorder.writer.transaction() as db:
        await cleanup.drop_stuck_readings(db)


async def _rewrite_files(recorder: Recorder, marks: list[cleanup.Mark]) -> None:
    writer, reads = recorder.writer, recorder.reads
    async with writer.transaction() as db:
        sessions = [mark.session for mark in marks if mark.session]
        reports = [load_report(reads, each) for each in sessions if last_seen(reads, each)]
        for follower in recorder.followers:
            if isinstance(follower, WritesFiles):
                await to_thread.run_sync(follower.on_text_changed, reports, writer.settings.config)
        await cleanup.drop_marks(db, marks)


async def _rewrite_store(recorder: Recorder) -> list[str]:
    try:
        async with recorder.writer.exclusively() as db:
            if not await space.rewrite_file(db):
                return ["Another program is reading the store: old pages stay until it stops."]
            await log.drop_note(db, cleanup.REWRITE_PENDING)
    except sqlite3.OperationalError as error:
        return [
            f"Old pages stay in the store's file ({error}). With room for two copies of it, "
            "`ctx-stats store prune` clears them."
        ]
    return []
