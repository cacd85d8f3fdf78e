"""Redacting again, after an upgrade, all that an earlier release stored.

It goes a session at a time, so that live events pass between the steps and a kill loses one step.
The note `REDACTION_OWED` holds the number of the last session that is done.
"""

from typing import Protocol, runtime_checkable

from anyio import to_thread
from ctxstats.daemon.recorder import Recorder
from ctxstats.daemon.recovery import damaged_stores
from ctxstats.store import cleanup, log, prune_history, redacting
from ctxstats.store.bookkeeping import REDACTION_PENDING, read_note
from ctxstats.store.log_file import redact_log_files

_NEXT_SESSION = "SELECT number, id FROM sessions WHERE number > ? ORDER BY number LIMIT 1"


@runtime_checkable
class KeepsText(Protocol):
    """A follower that stores sessions' text of its own. It is called in a thread."""

    def redact_again(self) -> list[str]:
        """Apply today's rules to it. Returns warnings of what may remain."""


async def redact_again(recorder: Recorder) -> list[str]:
    """Do what is owed, if anything, and return warnings. `clear_old_text` then does the rest."""
    async with recorder.redaction_turn:
        if read_note(recorder.reads, REDACTION_PENDING) is None:
            return []
        while await _redact_next_session(recorder):
            pass
        copies = damaged_stores(recorder.paths)
        warnings = [f"{file} is damaged, and can't be redacted: delete it." for file in copies]
        for follower in recorder.followers:
            if isinstance(follower, KeepsText):
                warnings += await to_thread.run_sync(follower.redact_again)
        redact_log_files(recorder.paths)
        async with recorder.writer.transaction() as db:
            await redacting.redact_samples(db)
            # The summaries of pruned sessions still quote text that is no longer in the store.
            await cleanup.mark_text_changed(db, prune_history.pruned_sessions(recorder.reads))
            await log.drop_note(db, REDACTION_PENDING)
        return warnings


async def _redact_next_session(recorder: Recorder) -> bool:
    """Returns False if none is left."""
    async with recorder.writer.transaction() as db:
        done = int(read_note(recorder.reads, REDACTION_PENDING) or 0)
        for number, session in await db.execute_fetchall(_NEXT_SESSION, (done,)):
            recorder.writer.unload(await redacting.redact_again(db, session, number))
            await log.set_note(db, REDACTION_PENDING, str(number))
            return True
    return False
