"""Looking at the world outside the logs. What a probe sees is appended as an event."""

import glob
import hashlib
import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from ..checkout import find_checkout
from ..events.profile import Profile
from ..events.types import AnyEvent, ProjectFound, SnapshotFound
from ..signals.session import Session

log = logging.getLogger(__name__)


def probe(session: Session) -> list[AnyEvent]:
    """What can be seen now that the session does not know yet."""
    return [*_project(session), *_snapshots(session)]


def _project(session: Session) -> Iterator[ProjectFound]:
    cwd = session.outline.cwd
    known = any(found.id == cwd for found in session.all(ProjectFound))
    if cwd and not known and (checkout := find_checkout(cwd)):
        yield ProjectFound(id=cwd, project=checkout.project, checkout=checkout.top)


def _snapshots(session: Session) -> Iterator[SnapshotFound]:
    if not session.compactions:
        return
    known = {found.id for found in session.all(SnapshotFound)}
    for profile in session.knowledge.profiles.by_name.values():
        for at in _snapshot_times(profile, session):
            if (identity := f"{profile.name}:{at}") not in known:
                yield SnapshotFound(id=identity, at=at, plugin=profile.name)


def _snapshot_times(profile: Profile, session: Session) -> Iterator[float]:
    transcript, cwd = session.outline.log, session.outline.cwd
    if not (profile.snapshot and transcript and cwd):
        return
    config_dir = os.path.normpath(os.path.join(transcript, "../../.."))
    pattern = profile.snapshot.database.replace("{config_dir}", glob.escape(config_dir))
    pattern = pattern.replace("{project_hash}", hashlib.sha256(cwd.encode()).hexdigest()[:16])
    for file in glob.glob(os.path.expanduser(pattern)):
        try:
            uri = f"{Path(file).absolute().as_uri()}?mode=ro"
            with closing(sqlite3.connect(uri, uri=True, timeout=0.2)) as db:
                rows = db.execute(profile.snapshot.query, (session.id,)).fetchall()
            yield from [float(row[0]) for row in rows]
        except (sqlite3.Error, TypeError, ValueError) as error:
            log.warning("The snapshot probe of %s failed on %s: %s", profile.name, file, error)
