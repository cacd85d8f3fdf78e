"""Replacing a damaged store with a new one that has its readable rows. The old file is kept."""

import os
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ..core.errors import UserError
from ..core.files import sync_to_disk
from ..core.paths import Paths
from ..core.protocol import Import
from ..hooks.install import scope
from ..store import bookkeeping
from ..store.database import open_for_reading, put_in_place, wal_of
from ..store.lock import IN_USE, WriterLock, try_lock
from ..store.recovery import RecoveredRows, recover_rows
from . import control
from .ingest.discovery import LogFile, files_of, is_below
from .ingest.sweep import hooked_logs, unchanged_logs

_LOCK_SECONDS = 30
_PLACES_PER_IMPORT = 5_000


class Recovery(NamedTuple):
    rows: RecoveredRows
    kept_as: Path


def recover(paths: Paths) -> Recovery:
    """Recover the store, stopping any daemon. It is replaced last, so a rerun is always safe."""
    scratch = paths.recovering
    with _take_lock(paths).held():
        kept_as = _unused_name(paths)
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            scratch.mkdir()
            new = scratch / paths.database.name
            rows = recover_rows(paths.database, new)
            _keep_copy(paths.database, kept_as, scratch)
            put_in_place(new, paths.database)
        except (OSError, sqlite3.OperationalError) as error:
            raise UserError(
                f"Could not recover {paths.database}: {error}. It is left as it is. "
                "Recovery needs free room of up to three times its size."
            ) from error
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    return Recovery(rows, kept_as)


def imports_after_recovery(paths: Paths, damaged: Path) -> list[Import]:
    """Return the operations that read the known logs again, to bring back what was lost."""
    places = _known_logs(paths, damaged)
    starts = range(0, len(places), _PLACES_PER_IMPORT)
    return [Import(places[start : start + _PLACES_PER_IMPORT], follow=False) for start in starts]


def _unused_name(paths: Paths) -> Path:
    times = (time.strftime("%Y%m%d-%H%M%S", time.localtime(at)) for at in count(time.time()))
    files = (paths.state / f"damaged-{each}.db" for each in times)
    return next(file for file in files if not file.exists())


def _keep_copy(database: Path, kept_as: Path, scratch: Path) -> None:
    for source, target in ((wal_of(database), wal_of(kept_as)), (database, kept_as)):
        with suppress(FileNotFoundError):
            if source.stat().st_size or source == database:
                copy = shutil.copyfile(source, scratch / target.name)
                # The original goes next, and a power cut must not take both.
                sync_to_disk(copy)
                copy.replace(target)
                sync_to_disk(target.parent)


def _take_lock(paths: Paths) -> WriterLock:
    deadline = time.monotonic() + _LOCK_SECONDS
    while not (lock := try_lock(paths, "command")):
        if time.monotonic() > deadline:
            raise UserError(IN_USE)
        control.stop(paths)
        time.sleep(0.05)
    return lock


def _known_logs(paths: Paths, damaged: Path) -> list[bytes]:
    """Return the folders that are followed, and the logs of recovered sessions elsewhere."""
    chosen = scope.load(paths)
    with closing(open_for_reading(paths.database)) as db:
        roots = [root for root, since in bookkeeping.roots(db).items() if not since]
        logs = [each for log in bookkeeping.session_logs(db) for each in files_of(log)]
        if not chosen.follows_folders:
            roots, logs = [], [*hooked_logs(db, chosen), *_not_grown(logs, damaged)]
    others = dict.fromkeys(log.path for log in logs if not is_below(log.path, roots))
    return [os.fsencode(place) for place in (*roots, *others)]


def _not_grown(logs: list[LogFile], damaged: Path) -> list[LogFile]:
    """Return the logs that, by the damaged store, have not changed since they were read."""
    uri = f"{damaged.as_uri()}?immutable=1"
    with suppress(sqlite3.DatabaseError, ValueError), closing(sqlite3.connect(uri, uri=True)) as db:
        return unchanged_logs(db, logs)
    return []
