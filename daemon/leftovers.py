"""Deleting the copies of private data that a killed command or an earlier version left."""

import time
from contextlib import suppress
from sqlite3 import Connection

from ctxstats.core.files import DRAFT_SUFFIX, remove_matching
from ctxstats.core.paths import RECOVERY_FILES, SETTINGS_BACKUPS, Paths
from ctxstats.hooks import scope
from ctxstats.store import bookkeeping

_DRAFT_SECONDS = 3600
"""A younger draft may be that of a command which is still at work."""


def remove_leftovers(paths: Paths) -> None:
    """The caller holds the writer's lock, so no recovery is under way."""
    with suppress(OSError):
        remove_matching(paths.recovering, RECOVERY_FILES)
    remove_report_drafts(paths, older_than=_DRAFT_SECONDS)


def remove_report_drafts(paths: Paths, older_than: float) -> None:
    for draft in paths.state.glob(f".report-*{DRAFT_SUFFIX}"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime >= older_than:
                draft.unlink()


def record_scope(paths: Paths, db: Connection) -> None:
    """Save the scope if none is saved, and then delete the backups, which helped to tell it."""
    if not paths.scope.exists():
        found = scope.load(paths)
        # With no script, a session that our hook saw shows that there was an `uninstall`.
        if found.never_installed and bookkeeping.hooked_transcripts(db):
            found = scope.UNINSTALLED
        scope.save(paths, found)
    remove_backups(paths)


def remove_backups(paths: Paths) -> None:
    """Delete the copies of the settings that version 0.1 kept, with any key in them."""
    with suppress(OSError):
        remove_matching(paths.backups, [SETTINGS_BACKUPS])
