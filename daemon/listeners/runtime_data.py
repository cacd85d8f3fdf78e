"""The runtime's data, as a follower of the writer: it is forgotten and pruned with the store's."""

import logging
import os
import sqlite3
import time
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from ctxstats.core.config import Config
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.events.redaction.repeats import Fingerprint
from ctxstats.runtime import retention
from ctxstats.runtime.storage import captures, redacting
from ctxstats.runtime.storage.database import open_database
from ctxstats.runtime.workspace import Workspace
from ctxstats.signals.report import Overview, Report
from ctxstats.store.database import open_for_reading
from ctxstats.store.prune_plan import DAY
from ctxstats.store.redacting import known_secrets
from ctxstats.store.sessions import last_seen

logger = logging.getLogger(__name__)

_RESUMABLE_SECONDS = 30 * DAY
"""As long as the client keeps a transcript by default, and so can resume its session."""

_FAULTS = (sqlite3.Error, OSError, UserError)


class RuntimeData:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths

    def on_session_idle(self, report: Report, config: Config) -> None:
        """Mask in the runtime's text the secrets that the recorder found in the same session."""
        if not (file := self._database_of(session := report.session)):
            return
        with closing(open_for_reading(self._paths.database)) as store, open_database(file) as db:
            # A fact or a handoff may be written after its own session has come to rest.
            for each in {session.id, *redacting.sessions_with_lasting_text(db)}:
                _mask_repeats(db, store, each)

    def secrets_of(self, session: Overview) -> list[Fingerprint]:
        """Return those in the session's saved output, of which the recorder saw only the marks."""
        if file := self._database_of(session):
            with (
                suppress(*_FAULTS),
                open_database(file) as db,
            ):  # `session_rested` reports the fault.
                return captures.fingerprints(db, session.id)
        return []

    def _database_of(self, session: Overview) -> Path | None:
        if not session.cwd or "\0" in session.cwd:
            return None
        [file] = self.databases_of([session.cwd])
        return file if file.exists() else None

    def redact_again(self) -> list[str]:
        """Open each database, which redacts an older one, and mask what its sessions repeat."""
        warnings = []
        with closing(open_for_reading(self._paths.database)) as store:
            for file in retention.databases(self._paths):
                try:
                    with open_database(file) as db:
                        for each in redacting.sessions_with_text(db):
                            _mask_repeats(db, store, each)
                except _FAULTS as error:
                    warnings.append(f"{file} is redacted again when it is next used: {error}")
        return warnings

    def on_session_forgotten(self, session: str, config: Config) -> None:
        """`forget` takes them all at once."""

    def databases_of(self, folders: Sequence[str]) -> set[Path]:
        """Return where these folders' databases are, or would be."""
        return {Workspace.at(folder, self._paths, Config()).database for folder in folders}

    def count_facts(self, sessions: Sequence[str], folders: Sequence[str]) -> int:
        """Return how many remembered facts `forget` would take, of those that can be read."""
        whole, named, count = self.databases_of(folders), set(sessions), 0
        for file in retention.databases(self._paths):
            with suppress(*_FAULTS):
                count += retention.count_facts(file, None if file in whole else named)
        return count

    def forget(self, sessions: Sequence[str], folders: Sequence[str]) -> list[str]:
        # Imported here, to keep the permission rules out of the daemon's start.
        from ctxstats.runtime.permissions.callers import forget_notes

        forget_notes(self._paths, set(sessions))
        for file in self.databases_of(folders):
            retention.delete(file)
        warnings = []
        for file in retention.databases(self._paths):
            try:
                retention.forget(file, set(sessions))
            except _FAULTS as error:
                warnings.append(f"The runtime's {file} may still hold some ({error}): delete it.")
            kept = retention.damaged_copies(file) if sessions else ()
            warnings += [f"A damaged copy may still hold some: delete {copy}*." for copy in kept]
        return warnings

    def sessions_before(self, before: float) -> list[str]:
        found: set[str] = set()
        with closing(open_for_reading(self._paths.database)) as store:
            for file in retention.databases(self._paths):
                with suppress(*_FAULTS):  # `prune` meets the fault again, and reports it.
                    sessions = retention.sessions_in(file).items()
                    found |= {name for name, at in sessions if _is_past(store, before, name, at)}
        return sorted(found)

    def prune(self, sessions: Collection[str], before: float) -> tuple[int, list[str]]:
        gone: set[str] = set()
        warnings = []
        with closing(open_for_reading(self._paths.database)) as store:

            def is_over(session: str, wrote_at: float) -> bool:
                return session in sessions and _is_past(store, before, session, wrote_at)

            for file in retention.databases(self._paths):
                try:
                    gone.update(retention.prune(file, is_over, before))
                except _FAULTS as error:
                    warnings.append(f"The runtime's {file} was not pruned: {error}")
        return len(gone), warnings

    def clear_old_file_text(self) -> list[str]:
        """Rewrite each database without its outdated files. Returns warnings of what may remain."""
        warnings = []
        for file in retention.databases(self._paths):
            try:
                retention.clear_old_file_text(file)
            except _FAULTS as error:
                warnings.append(f"The runtime's {file} may still hold deleted files' text: {error}")
        return warnings

    def tidy(self) -> None:
        long_ago = time.time() - _RESUMABLE_SECONDS
        with closing(open_for_reading(self._paths.database)) as store:
            for file in retention.databases(self._paths):
                try:
                    retention.clean_up(file, partial(_cannot_resume, store, long_ago), long_ago)
                except _FAULTS as error:
                    logger.warning("%s was not tidied: %s", file, error)


def _mask_repeats(db: sqlite3.Connection, store: sqlite3.Connection, session: str) -> None:
    own = captures.fingerprints(db, session)
    redacting.mask_repeats(db, session, partial(known_secrets, store, session, own))


def _is_past(store: sqlite3.Connection, before: float, session: str, wrote_at: float) -> bool:
    """Only whole sessions go, and none that may still be open: a handle lasts as they do."""
    seen = last_seen(store, session)
    at = max(wrote_at, seen.at) if seen else wrote_at
    return at < before and ((seen and seen.ended) or at < time.time() - DAY)


def _cannot_resume(
    store: sqlite3.Connection, long_ago: float, session: str, wrote_at: float
) -> bool:
    seen = last_seen(store, session)
    return wrote_at < long_ago and not (seen and (seen.at >= long_ago or os.path.exists(seen.log)))
