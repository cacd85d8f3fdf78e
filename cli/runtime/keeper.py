"""The runtime's data, as a follower of the writer: it is forgotten and pruned with the store's."""

import logging
import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial

from ...config import Config
from ...errors import UserError
from ...paths import Paths
from ...runtime import redacting, retention
from ...runtime.database import opened
from ...runtime.site import Site
from ...signals.report import Report
from ...store.database import open_for_reading
from ...store.redacting import known_secrets
from ...store.sessions import last_seen

logger = logging.getLogger(__name__)

_DAY = 86_400
_KEPT_SECONDS = 30 * _DAY
"""As long as the client keeps a transcript by default, and so can resume its session."""

_FAULTS = (sqlite3.Error, OSError, UserError)


class RuntimeData:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths

    def session_rested(self, report: Report, config: Config) -> None:
        """Mask in the runtime's text the secrets that the recorder found in the same session."""
        if not (session := report.session).cwd:
            return
        file = Site.at(session.cwd, self._paths, config).database
        if not file.exists():
            return
        with closing(open_for_reading(self._paths.database)) as store, opened(file) as db:
            # A fact or a handoff may be written after its own session has come to rest.
            for each in {session.id, *redacting.sessions_with_lasting_text(db)}:
                redacting.mask_repeats(db, each, partial(known_secrets, store, each))

    def redact_again(self) -> list[str]:
        """Open each database, which redacts an older one, and mask what its sessions repeat."""
        warnings = []
        with closing(open_for_reading(self._paths.database)) as store:
            for file in retention.databases(self._paths):
                try:
                    with opened(file) as db:
                        for each in redacting.sessions_with_text(db):
                            redacting.mask_repeats(db, each, partial(known_secrets, store, each))
                except _FAULTS as error:
                    warnings.append(f"{file} is redacted again when it is next used: {error}")
        return warnings

    def session_forgotten(self, session: str, config: Config) -> None:
        """`forget` takes them all at once."""

    def forget(self, sessions: Sequence[str], folders: Sequence[str]) -> list[str]:
        for folder in folders:
            retention.delete(Site.at(folder, self._paths, Config()).database)
        warnings = []
        for file in retention.databases(self._paths):
            try:
                retention.forget(file, set(sessions))
            except _FAULTS as error:
                warnings.append(f"The runtime's {file} may still hold some ({error}): delete it.")
            kept = retention.damaged_copies(file) if sessions else ()
            warnings += [f"A damaged copy may still hold some: delete {copy}*." for copy in kept]
        return warnings

    def prune(self, before: float | None) -> int:
        files, now, count = retention.databases(self._paths), time.time(), 0
        if not files:
            return 0
        with closing(open_for_reading(self._paths.database)) as store:
            is_over = partial(_is_over, store, before, now)
            for file in files:
                try:
                    count += retention.prune(file, is_over, before or now - _KEPT_SECONDS)
                except _FAULTS as error:
                    logger.warning("%s was not pruned: %s", file, error)
        return count


def _is_over(
    store: sqlite3.Connection, before: float | None, now: float, session: str, wrote_at: float
) -> bool:
    """Only whole sessions go, and none that may still be open: a handle lasts as they do."""
    seen = last_seen(store, session)
    at = max(wrote_at, seen.at) if seen else wrote_at
    if before is not None and at < before and ((seen and seen.ended) or at < now - _DAY):
        return True
    return at < now - _KEPT_SECONDS and not (seen and os.path.exists(seen.log))
