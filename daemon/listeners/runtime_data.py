"""Forgetting, pruning and redacting the runtime's databases along with the store."""

import logging
import os
import sqlite3
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from ...core.config import Config
from ...core.errors import UserError
from ...events.redaction.fingerprints import Fingerprint
from ...runtime import retention
from ...runtime.storage import captures, redacting
from ...runtime.storage.database import open_database
from ...runtime.workspace import Workspace
from ...signals.report import Overview, Report
from ...store.database import open_for_reading
from ...store.prune_plan import DAY
from ...store.redacting import known_secrets
from ...store.sessions import last_seen
from . import Listener

logger = logging.getLogger(__name__)

_RESUMABLE_SECONDS = 30 * DAY  # The client keeps a transcript that long by default.
_ERRORS = (sqlite3.Error, OSError, UserError)


class RuntimeData(Listener):
    """The writer's access to every project's runtime database. An error in one stops no other."""

    def on_session_idle(self, report: Report, config: Config) -> None:
        """Mask in the runtime's text the secrets that the recorder found in the same session."""
        if not (file := self._database_of(session := report.session)):
            return
        with self._open_store() as store, open_database(file) as db:
            # A fact or a handoff may be written after its own session has gone idle.
            for each in {session.id, *redacting.sessions_with_lasting_text(db)}:
                _mask_repeats(db, store, each)

    def secrets_of(self, session: Overview) -> list[Fingerprint]:
        """Return the secrets in the session's saved output, which the recorder saw redacted."""
        if file := self._database_of(session):
            # `on_session_idle` reports any error.
            with suppress(*_ERRORS), open_database(file) as db:
                return captures.fingerprints(db, session.id)
        return []

    def _database_of(self, session: Overview) -> Path | None:
        if not session.cwd or "\0" in session.cwd:
            return None
        [file] = self.databases_of([session.cwd])
        return file if file.exists() else None

    def redact_again(self) -> list[str]:
        """Open each database, which redacts an older one, and mask each session's secrets."""

        def mask(file: Path) -> None:
            with open_database(file) as db:
                for session in redacting.sessions_with_text(db):
                    _mask_repeats(db, store, session)

        with self._open_store() as store:
            return self._in_each(mask, "{} is redacted again when it is next used: {}")

    def databases_of(self, folders: Sequence[str]) -> set[Path]:
        return {Workspace.at(folder, self._paths, Config()).database for folder in folders}

    def count_facts(self, sessions: Sequence[str], folders: Sequence[str]) -> int:
        """Return how many remembered facts `forget` would delete, in the readable databases."""
        whole, named, count = self.databases_of(folders), set(sessions), 0
        for file in retention.databases(self._paths):
            with suppress(*_ERRORS):
                count += retention.count_facts(file, None if file in whole else named)
        return count

    def forget(self, sessions: Sequence[str], folders: Sequence[str]) -> list[str]:
        """Delete these sessions' rows and these folders' whole databases. Return warnings."""
        # Imported here, to keep the permission rules out of the daemon's start.
        from ...runtime.permissions.callers import forget_notes

        forget_notes(self._paths, set(sessions))
        for file in self.databases_of(folders):
            retention.delete(file)
        warnings = []
        for file in retention.databases(self._paths):
            try:
                retention.forget(file, set(sessions))
            except _ERRORS as error:
                warnings.append(f"The runtime's {file} may still hold some ({error}): delete it.")
            kept = retention.damaged_copies(file) if sessions else ()
            warnings += [f"A damaged copy may still hold some: delete {copy}*." for copy in kept]
        return warnings

    def sessions_before(self, before: float) -> list[str]:
        """Return the sessions that `prune` would delete for this cut-off time."""
        found: set[str] = set()
        with self._open_store() as store:
            for file in retention.databases(self._paths):
                with suppress(*_ERRORS):  # `prune` meets the error again, and reports it.
                    sessions = retention.sessions_in(file).items()
                    found |= {name for name, at in sessions if _can_prune(store, before, name, at)}
        return sorted(found)

    def prune(self, sessions: Collection[str], before: float) -> tuple[int, list[str]]:
        """Delete those of `sessions` that are over and older. Return their count, and warnings."""
        pruned: set[str] = set()

        def is_over(session: str, wrote_at: float) -> bool:
            return session in sessions and _can_prune(store, before, session, wrote_at)

        with self._open_store() as store:
            warnings = self._in_each(
                lambda file: pruned.update(retention.prune(file, is_over, before)),
                "The runtime's {} was not pruned: {}",
            )
        return len(pruned), warnings

    def clear_old_file_text(self) -> list[str]:
        """Rewrite each database without the text of changed or deleted files. Return warnings."""
        warning = "The runtime's {} may still hold deleted files' text: {}"
        return self._in_each(retention.clear_old_file_text, warning)

    def tidy(self) -> None:
        """Delete unused indexes, and the bookkeeping of sessions that can't be resumed."""
        long_ago = time.time() - _RESUMABLE_SECONDS

        def is_gone(session: str, wrote_at: float) -> bool:
            seen = last_seen(store, session)
            can_resume = seen and (seen.at >= long_ago or os.path.exists(seen.log))
            return wrote_at < long_ago and not can_resume

        with self._open_store() as store:
            for warning in self._in_each(
                lambda file: retention.clean_up(file, is_gone, long_ago), "{} was not tidied: {}"
            ):
                logger.warning("%s", warning)

    def _open_store(self) -> closing[sqlite3.Connection]:
        return closing(open_for_reading(self._paths.database))

    def _in_each(self, action: Callable[[Path], object], warning: str) -> list[str]:
        """Act on each database. Return `warning`, with the file and the error, for each failure."""
        warnings = []
        for file in retention.databases(self._paths):
            try:
                action(file)
            except _ERRORS as error:
                warnings.append(warning.format(file, error))
        return warnings


def _mask_repeats(db: sqlite3.Connection, store: sqlite3.Connection, session: str) -> None:
    own = captures.fingerprints(db, session)
    redacting.mask_repeats(db, session, partial(known_secrets, store, session, own))


def _can_prune(store: sqlite3.Connection, before: float, session: str, wrote_at: float) -> bool:
    """Return whether a session is older than `before` and over: an open one needs its handles."""
    seen = last_seen(store, session)
    at = max(wrote_at, seen.at) if seen else wrote_at
    return at < before and ((seen and seen.ended) or at < time.time() - DAY)
