"""Putting a new store in the place of a damaged one, which is kept."""

import shutil
import sqlite3
import time
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ctxstats.core.errors import UserError
from ctxstats.core.files import sync_to_disk
from ctxstats.core.paths import DAMAGED_STORES, Paths
from ctxstats.daemon import control
from ctxstats.store.database import put_in_place, wal_of
from ctxstats.store.lock import IN_USE, WriterLock
from ctxstats.store.recovery import RecoveredRows, recover_rows

_LOCK_SECONDS = 30


class Recovery(NamedTuple):
    salvaged: RecoveredRows
    kept_as: Path


def recover(paths: Paths) -> Recovery:
    """Until its last step the damaged store stays in place, so it can be run again."""
    scratch = paths.recovering
    with _lock_from_the_daemon(paths).held():
        kept_as = _unused_name(paths)
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            scratch.mkdir()
            new = scratch / paths.database.name
            salvaged = recover_rows(paths.database, new)
            if salvaged.lost["forgotten"] != 0:
                _leave_history_to_import(new)
            _keep(paths.database, kept_as, scratch)
            put_in_place(new, paths.database)
        except (OSError, sqlite3.OperationalError) as error:
            raise UserError(
                f"Could not recover {paths.database}: {error}. It is left as it is. "
                "Recovery needs free room of up to three times its size."
            ) from error
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    return Recovery(salvaged, kept_as)


def damaged_stores(paths: Paths) -> list[Path]:
    return sorted(paths.state.glob(DAMAGED_STORES))


def _unused_name(paths: Paths) -> Path:
    """Of two rebuilds at once, the second must not replace what the first has kept."""
    times = (time.strftime("%Y%m%d-%H%M%S", time.localtime(at)) for at in count(time.time()))
    files = (paths.state / f"damaged-{each}.db" for each in times)
    return next(file for file in files if not file.exists())


def _keep(database: Path, kept_as: Path, scratch: Path) -> None:
    for source, target in ((wal_of(database), wal_of(kept_as)), (database, kept_as)):
        with suppress(FileNotFoundError):
            if source.stat().st_size or source == database:
                copy = shutil.copyfile(source, scratch / target.name)
                # The original goes next, and a power cut must not take both.
                sync_to_disk(copy)
                copy.replace(target)
                sync_to_disk(target.parent)


def _leave_history_to_import(store: Path) -> None:
    """Or the daemon would, unasked, read sessions again that may have been forgotten."""
    with closing(sqlite3.connect(store)) as db, db:
        db.execute("UPDATE roots SET since = max(since, ?)", (time.time(),))


def _lock_from_the_daemon(paths: Paths) -> WriterLock:
    lock, deadline = WriterLock(paths), time.monotonic() + _LOCK_SECONDS
    while not lock.try_acquire("command"):
        if time.monotonic() > deadline:
            raise UserError(IN_USE)
        control.stop(paths)
        time.sleep(0.05)
    return lock
