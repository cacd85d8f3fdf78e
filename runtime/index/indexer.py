"""The background process for heavy indexing. It exits when done, or when its database is gone."""

import gc
import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from sqlite3 import Connection

from ...core.config import Config
from ...core.cores import usable_cores
from ...core.paths import Paths
from ..storage.database import open_database
from ..workspace import Workspace
from . import capture_index, file_updates
from .file_listing import list_files
from .file_updates import FileJob, FileUpdater, HistoryUpdater, PreparedFile

_MAX_PARSERS = 4
_MIN_PARALLEL_BYTES = 2_000_000
# SQLite has no queue: a hook that waits to write gets in only if it tries between transactions.
_PAUSE_SECONDS = 0.015
# Under the usual 1,000 pages, so that this process makes the checkpoints and a hook never does.
_CHECKPOINT_PAGES = 400


def main(database: Path, top: str, state: str) -> None:
    workspace = Workspace.at(top, Paths(Path(state), Path(state)), Config())
    if database.exists():
        with open_database(database) as db:
            db.execute(f"PRAGMA wal_autocheckpoint = {_CHECKPOINT_PAGES}")
            for _ in _steps(db, workspace):
                time.sleep(_PAUSE_SECONDS)
                if not database.exists():
                    return


def _steps(db: Connection, workspace: Workspace) -> Iterator[None]:
    """Do all pending work, yielding after each transaction."""
    top = str(workspace.top)
    yield from capture_index.catch_up(db)
    updater = FileUpdater(db, top)
    changes = updater.changes(list_files(workspace))
    for files in _prepare_batches(updater.jobs(changes)):
        updater.store(files)
        yield
    yield from HistoryUpdater(db, top).catch_up()
    for gone in file_updates.batches(changes.gone + updater.abandoned(), lambda file: file.size):
        file_updates.remove_files(db, gone)
        yield


def _prepare_batches(jobs: list[FileJob]) -> Iterator[list[PreparedFile]]:
    work = file_updates.batches(jobs, lambda job: job.entry.size)
    if sum(job.entry.size for job in jobs) < _MIN_PARALLEL_BYTES:
        yield from map(file_updates.prepare_files, work)
        return
    count = min(usable_cores(), _MAX_PARSERS)
    parsers = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _init_parser_process)
    try:
        yield from parsers.map(file_updates.prepare_files, work)
    finally:
        parsers.shutdown(cancel_futures=True)


def _init_parser_process() -> None:
    # Lower only the parsers' priority: a slow writer would delay whoever waits for its lock.
    os.nice(5)
    # Parsing makes a great many objects, and hardly a cycle.
    gc.set_threshold(100_000)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), *sys.argv[2:])
    except Exception as error:  # noqa: BLE001 - the next search reports it
        print(f"{type(error).__name__}: {error}")
        sys.exit(1)
