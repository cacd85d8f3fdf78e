"""Removing the traces of text that must go: what was pruned, forgotten or found to be a secret.

Both jobs here work in short steps, so live events pass between them and a kill loses one step.
"""

import sqlite3

from anyio import to_thread

from ..core.errors import UserError
from ..core.stages import Stage
from ..store import cleanup, connection, prune_history, redacting
from ..store.bookkeeping import REDACTION_PENDING, read_note
from ..store.log_file import redact_log_files
from ..store.sessions import last_seen, load_report
from .recorder import Recorder
from .state_folder import damaged_stores

_SESSIONS_PER_STEP = 20


async def clear_old_text(recorder: Recorder) -> list[str]:
    """Recompute the marked sessions, rewrite the files made of them, then the store's file.

    The backlog must be running. Return warnings of what remains, which the next call tries again.
    """
    warnings = []
    if marks := cleanup.marked_sessions(recorder.read_db):
        await _recompute(recorder)
        # Logs that were read meanwhile may have named further secrets.
        marks = cleanup.marked_sessions(recorder.read_db)
    for start in range(0, len(marks), _SESSIONS_PER_STEP):
        try:
            await _rewrite_files(recorder, marks[start : start + _SESSIONS_PER_STEP])
        except (OSError, UserError) as error:
            warnings = [f"Old text stays in a summary until `ctx-stats store prune` runs: {error}"]
    if read_note(recorder.read_db, cleanup.REWRITE_PENDING):
        warnings += await _rewrite_store(recorder)
    return warnings


async def _recompute(recorder: Recorder) -> None:
    await recorder.recompute_stale(everything=True)
    while recorder.backlog.busy:
        await recorder.backlog.wait_for(Stage.SIGNALS)
        recorder.backlog.raise_error()
        await recorder.recompute_stale(everything=True)
    async with recorder.writer.transaction() as db:
        await cleanup.drop_stuck_readings(db)


async def _rewrite_files(recorder: Recorder, marks: list[cleanup.Mark]) -> None:
    writer, read_db = recorder.writer, recorder.read_db
    async with writer.transaction() as db:
        sessions = [mark.session for mark in marks if mark.session]
        reports = [load_report(read_db, each) for each in sessions if last_seen(read_db, each)]
        for listener in recorder.listeners:
            await to_thread.run_sync(listener.on_text_changed, reports, writer.settings.config)
        await cleanup.drop_marks(db, marks)


async def _rewrite_store(recorder: Recorder) -> list[str]:
    try:
        async with recorder.writer.exclusively() as db:
            if not await connection.rewrite_file(db):
                return ["Another program is reading the store: old pages stay until it stops."]
            await db.drop_note(cleanup.REWRITE_PENDING)
    except sqlite3.OperationalError as error:
        return [
            f"Old pages stay in the store's file ({error}). With room for two copies of it, "
            "`ctx-stats store prune` clears them."
        ]
    return []


async def redact_again(recorder: Recorder) -> list[str]:
    """Redact what an earlier release stored, if that is pending, and return warnings."""
    async with recorder.redaction_lock:
        if read_note(recorder.read_db, REDACTION_PENDING) is None:
            return []
        while await redact_next_session(recorder):
            pass
        copies = damaged_stores(recorder.paths)
        warnings = [f"{file} is damaged, and can't be redacted: delete it." for file in copies]
        warnings += await to_thread.run_sync(recorder.runtime_data.redact_again)
        redact_log_files(recorder.paths)
        async with recorder.writer.transaction() as db:
            await redacting.redact_samples(db)
            # The summaries of pruned sessions still quote text that is no longer in the store.
            await cleanup.mark_text_changed(db, prune_history.pruned_sessions(recorder.read_db))
            await db.drop_note(REDACTION_PENDING)
        return warnings


async def redact_next_session(recorder: Recorder, only: str = "") -> bool:
    """Redact the latest session that needs it, or only the one named. Return False if none does."""
    async with recorder.writer.transaction() as db:
        if not (found := await redacting.next_unredacted(db, only)):
            return False
        recorder.writer.unload(await redacting.redact_with_forks(db, found))
    return True
