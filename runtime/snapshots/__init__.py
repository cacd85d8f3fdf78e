"""Snapshots: save where an agent stands before a compaction, and put that back after it."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from ctxstats.core.errors import UserError
from ctxstats.events.hook_messages import HookPoint, HookResponse
from ctxstats.events.reports import AnyReport, DegradedReport, RestoreReport, SnapshotReport
from ctxstats.events.types import MAIN
from ctxstats.runtime import captures
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.parts import PLUGIN
from ctxstats.runtime.snapshots.owner import owner
from ctxstats.runtime.snapshots.restore import restore
from ctxstats.runtime.snapshots.standing import standing
from ctxstats.runtime.snapshots.transcripts import sheet_of

_MOST_HANDLES = 4
_SAVE = "INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?, ?, ?)"
_TAKE = "DELETE FROM snapshots WHERE session = ? AND agent = ? RETURNING log_bytes, text"


def answer(occasion: Occasion) -> HookResponse:
    moment = occasion.question.moment
    if (
        moment not in (HookPoint.COMPACTING, HookPoint.COMPACTED)
        or "context-mode" in occasion.others
    ):
        return HookResponse()
    found = _whose(occasion)
    if moment is HookPoint.COMPACTING:
        return _save(occasion, *found) if found else HookResponse()
    if found is None:
        return HookResponse(
            reports=_degraded(occasion, "No restore: can't tell which agent compacted.")
        )
    return _restore(occasion, *found)


def _whose(occasion: Occasion) -> tuple[str, Path] | None:
    question = occasion.question
    try:
        return owner(question, occasion.site)
    except (OSError, ValueError):
        return question.agent, Path(question.transcript)


def _save(occasion: Occasion, agent: str, log: Path) -> HookResponse:
    if not occasion.site.config.store.text:
        return HookResponse()
    size = _size(log)
    text = _gathered(occasion, agent, log)
    if not text:
        return HookResponse()
    session = occasion.question.session
    with occasion.site.db() as db:
        db.execute(_SAVE, (session, agent, occasion.now, size, text))
    # A report names no agent, so a subagent's would be credited to the main thread.
    saved = SnapshotReport(session_id=session, plugin=PLUGIN)
    return HookResponse(reports=(saved,) if agent == MAIN else ())


def _restore(occasion: Occasion, agent: str, log: Path) -> HookResponse:
    size, saved = _taken(occasion, agent)
    # The client writes its log late, so the last prompt may have come after the snapshot.
    text = saved if saved and size == _size(log) else _gathered(occasion, agent, log) or saved
    if not text:
        note = "No restore: there was no snapshot, and the transcript gave nothing."
        return HookResponse(reports=_degraded(occasion, note))
    restored = RestoreReport(session_id=occasion.question.session, plugin=PLUGIN)
    reports: tuple[AnyReport, ...] = (restored,) if agent == MAIN else ()
    if not saved:
        why = "none was found" if occasion.site.config.store.text else "store.text is off"
        reports += _degraded(occasion, f"Restored from the transcript, not a snapshot: {why}.")
    return HookResponse(context=text, reports=reports)


def _taken(occasion: Occasion, agent: str) -> tuple[int, str]:
    with suppress(sqlite3.Error, OSError, UserError), occasion.site.db() as db:
        for size, text in db.execute(_TAKE, (occasion.question.session, agent)).fetchall():
            return size, text
    return 0, ""


def _gathered(occasion: Occasion, agent: str, log: Path) -> str:
    try:
        analysis = sheet_of(log, occasion.site, occasion.now)
    except (OSError, ValueError):
        return ""
    # Captures name no agent either.
    handles = _handles(occasion) if agent == MAIN and occasion.has_tools else []
    return restore(standing(analysis), handles, is_subagent=agent != MAIN)


def _handles(occasion: Occasion) -> list[tuple[str, str]]:
    """The user's words go back even if the database is damaged."""
    with suppress(sqlite3.Error, OSError, UserError), occasion.site.db() as db:
        return captures.latest(db, occasion.question.session, _MOST_HANDLES)
    return []


def _size(log: Path) -> int:
    return log.stat().st_size if log.is_file() else 0


def _degraded(occasion: Occasion, note: str) -> tuple[AnyReport, ...]:
    return (DegradedReport(session_id=occasion.question.session, plugin=PLUGIN, note=note),)
