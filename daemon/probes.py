"""Probes: looking at the world outside the logs. What a probe finds is appended as an event."""

import glob
import hashlib
import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from ..clients.registry import CLIENTS
from ..core.checkout import find_checkout
from ..core.errors import UserError
from ..core.userfiles import read_settings_text
from ..events.profile import Profile
from ..events.reports import MemoryItem, MemoryReport
from ..events.types import (
    AnyEvent,
    Context,
    ContextKind,
    Lifecycle,
    ProjectFound,
    SnapshotFound,
    StaleMemoryFound,
    Step,
)
from ..signals.analysis.losses import new_losses
from ..signals.analysis.memory_use import new_mentions
from ..signals.analysis.plugin_reports import sent_reports
from ..signals.declare import Analysis, TextLookup
from ..signals.session import Session
from ..store.repositories import new_repository

logger = logging.getLogger(__name__)

_FRESH_SECONDS = 600  # Later, the files no longer show how they were at a report's time.
_MAX_MEMORY_FILES = 30
_MAX_MEMORY_CHARS = 100_000


def probe(session: Session, now: float, text_of: TextLookup) -> list[AnyEvent]:
    """Run the probes, add what is new to the session, and return those events."""
    # Paths are relative to the project, so that comes first.
    seen, snapshots = probe_place(session), list(_snapshots(session))
    session.apply(snapshots)
    analysis = Analysis(session, now, text_of)
    read: list[AnyEvent] = [*_stale_memory(analysis), *new_mentions(analysis)]
    if session.compactions:
        read += new_losses(analysis, _memory_texts(session))
    session.apply(read)
    return [*seen, *snapshots, *read]


def probe_place(session: Session) -> list[AnyEvent]:
    """Run only the probes that find the session's project and repository."""
    seen: list[AnyEvent] = list(_project(session))
    session.apply(seen)
    if repository := new_repository(session.info):
        seen.append(repository)
        session.apply([repository])
    return seen


def _memory_texts(session: Session) -> Iterator[str]:
    """Yield the text of the files that the client loads again after a compaction, as it is now."""
    info = session.info
    client = CLIENTS.get(info.client or "")
    paths = {each.name for each in session.all(Context) if each.material is ContextKind.MEMORY_FILE}
    paths |= {e.detail for e in session.all(Lifecycle) if e.step is Step.INSTRUCTIONS_LOADED}
    for folder in filter(None, (info.cwd, info.checkout)):
        paths.update(os.path.join(folder, name) for name in (client.memory_files if client else ()))
    for path in sorted(filter(os.path.isabs, paths))[:_MAX_MEMORY_FILES]:
        with suppress(UserError, ValueError):
            yield read_settings_text(Path(path))[:_MAX_MEMORY_CHARS]


def _stale_memory(analysis: Analysis) -> Iterator[StaleMemoryFound]:
    """Yield, for each recent memory report, the items whose files had changed or gone."""
    checkout = analysis.session.info.checkout
    known = {found.id for found in analysis.session.all(StaleMemoryFound)}
    for event, report in sent_reports(analysis, MemoryReport):
        is_due = event.id not in known and analysis.now - event.at < _FRESH_SECONDS
        if is_due and checkout and os.path.isdir(checkout):
            stale = (item.id for item in report.items if _is_stale(item, checkout, event.at))
            yield StaleMemoryFound(id=event.id, items=tuple(stale))


def _is_stale(item: MemoryItem, checkout: str, reported_at: float) -> bool:
    times = (os.stat(os.path.join(checkout, file)).st_mtime for file in item.files)
    try:
        return any((item.created_at or reported_at) < at < reported_at for at in times)
    except (OSError, ValueError):
        return True


def _project(session: Session) -> Iterator[ProjectFound]:
    cwd = session.info.cwd
    known = any(found.id == cwd for found in session.all(ProjectFound))
    if cwd and not known and (checkout := find_checkout(cwd)):
        yield ProjectFound(id=cwd, project=checkout.project, checkout=checkout.top)


def _snapshots(session: Session) -> Iterator[SnapshotFound]:
    if not session.compactions:
        return
    known = {found.id for found in session.all(SnapshotFound)}
    for profile in session.config.profiles.by_name.values():
        for at in _snapshot_times(profile, session):
            if (identity := f"{profile.name}:{at}") not in known:
                yield SnapshotFound(id=identity, at=at, plugin=profile.name)


def _snapshot_times(profile: Profile, session: Session) -> Iterator[float]:
    """Yield the times of the session's snapshots, from the plugin's own database."""
    transcript, cwd = session.info.log, session.info.cwd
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
            logger.warning("The snapshot probe of %s failed on %s: %s", profile.name, file, error)
