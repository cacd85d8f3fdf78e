"""Putting a new store in the place of a damaged one, which is kept."""

import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import UserError
from ..paths import Paths
from ..store.database import put_in_place, wal_of
from ..store.salvage import Salvaged, salvage
from . import control
from .lock import WriterLock

_LOCK_SECONDS = 30


class Recovery(NamedTuple):
    salvaged: Salvaged
    kept_as: Path


def recover(paths: Paths) -> Recovery:
    """Until its last step the damaged store stays in place, so it can be run again."""
    scratch = paths.state / "recovering"
    kept_as = paths.database.with_name(f"damaged-{time.strftime('%Y%m%d-%H%M%S')}.db")
    with _as_the_writer(paths):
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            scratch.mkdir()
            new = scratch / paths.database.name
            salvaged = salvage(paths.database, new)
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
    return sorted(paths.state.glob("damaged-*.db"))


def _keep(database: Path, kept_as: Path, scratch: Path) -> None:
    for source, target in ((wal_of(database), wal_of(kept_as)), (database, kept_as)):
        with suppress(FileNotFoundError):
            if source.stat().st_size or source == database:
                shutil.copyfile(source, scratch / target.name).replace(target)


def _leave_history_to_import(store: Path) -> None:
    """Or the daemon would, unasked, read sessions again that may have been forgotten."""
    with closing(sqlite3.connect(store)) as db, db:
        db.execute("UPDATE roots SET since = max(since, ?)", (time.time(),))


@contextmanager
def _as_the_writer(paths: Paths) -> Iterator[None]:
    lock, deadline = WriterLock(paths), time.monotonic() + _LOCK_SECONDS
    while not lock.try_acquire("command"):
        if time.monotonic() > deadline:
            raise UserError("Another ctx-stats command is writing. Try again when it is done.")
        control.stop(paths)
        time.sleep(0.05)
    users_mask = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(users_mask)
        lock.release()
