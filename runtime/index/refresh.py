"""Bring the index up to date, and open it. Large changes are left to `indexer`."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection

from msgspec import Struct

from ...core.errors import UserError
from ...core.locks import FileLock
from ...events.measures import content_hash
from ..storage.database import open_in_memory
from ..workspace import Workspace
from . import capture_index, file_updates
from .file_index import FileIndex, read_transaction
from .file_listing import list_files
from .file_updates import Changes, FileUpdater, HistoryUpdater, prepare_files

MAX_INLINE_WEIGHT = 250_000  # Under a tenth of a second's work.

_MAX_INLINE_COMMITS = 30
_SECONDS_FOR_CAPTURES = 0.3

ProgressCallback = Callable[[int], None]
"""Called with the number of files that are left to index."""

_IndexAndGaps = tuple[FileIndex, tuple[str, ...]]

_PROGRESS_SECONDS = 0.5
_STALLED_SECONDS = 60
_MAX_OUTDATED = 0.1


class Freshness(Struct, frozen=True):
    reindexed: int = 0  # How many files had text that was new to this work tree's index.
    outdated: frozenset[str] = frozenset()  # The files whose current text is not indexed yet.
    gaps: tuple[str, ...] = ()  # Each reason why an answer may be partial, as a clause.


class NoIndexError(UserError):
    """There is no usable index, so there can be no pack."""


def refresh_files(workspace: Workspace, db: Connection, seconds: float) -> Freshness:
    """Index the files that changed, waiting up to `seconds` if the indexer is needed."""
    if not workspace.config.store.text:
        return Freshness(gaps=("files are not indexed while store.text is off",))
    if _contains_home(workspace):
        return Freshness(gaps=("files are not indexed in a home folder, or above one",))
    updater = FileUpdater(db, str(workspace.top))
    listing = list_files(workspace)
    changes = left = updater.changes(listing)
    before = updater.stored_hashes(changes.changed)
    problem = ""
    if changes.weight > MAX_INLINE_WEIGHT:
        problem = index_in_background(workspace, seconds)
        left = updater.changes(listing)
    elif updater.abandoned():
        index_in_background(workspace, 0)
    if 0 < left.weight <= MAX_INLINE_WEIGHT:
        updater.store(prepare_files(updater.jobs(left)))
        file_updates.remove_files(db, left.gone)
        left = Changes({}, [])
    if not left.changed:
        _refresh_history(workspace, db, seconds if changes.weight <= MAX_INLINE_WEIGHT else 0)

    gaps = listing.gaps
    if left.changed:
        failed = f" (indexing failed: {problem})" if problem else ""
        count = f"{len(left.changed)} of {len(listing.files)}"
        gaps = (f"{count} files are not indexed yet{failed}", *gaps)
    after = updater.stored_hashes(changes.changed.keys() - left.changed.keys())
    outdated = frozenset(left.changed).union(file.path for file in left.gone)
    return Freshness(len(after.items() - before.items()), outdated, gaps)


def refresh_captures(workspace: Workspace, db: Connection) -> tuple[str, ...]:
    """Index new captures for a moment, newest first. Return the gaps that remain."""
    deadline = time.monotonic() + _SECONDS_FOR_CAPTURES
    for _ in capture_index.catch_up(db):
        if time.monotonic() > deadline and (left := capture_index.pending(db)):
            index_in_background(workspace, 0)
            return (f"{len(left)} of the outputs and pages are not fully indexed yet",)
    return ()


def _contains_home(workspace: Workspace) -> bool:
    return Path.home().resolve().is_relative_to(workspace.top)


def _refresh_history(workspace: Workspace, db: Connection, seconds: float) -> None:
    history = HistoryUpdater(db, str(workspace.top))
    if len(history.missing) > _MAX_INLINE_COMMITS:
        index_in_background(workspace, seconds)
    else:
        list(history.catch_up())


def start_indexing(workspace: Workspace) -> None:
    if workspace.config.store.text and not _contains_home(workspace):
        with workspace.db():
            index_in_background(workspace, 0)


@contextmanager
def open_index_now(workspace: Workspace) -> Iterator[FileIndex]:
    """Open the index without waiting for the indexer, as a prompt's hook must."""
    _refuse_home(workspace)
    if not workspace.config.store.text:
        with _index_in_memory(workspace, lambda _: None, is_hurried=True) as (index, _):
            yield index
        return
    with workspace.db() as db:
        fresh = refresh_files(workspace, db, 0)
        with read_transaction(db):
            file_index = FileIndex(db, str(workspace.top), fresh.outdated)
            if fresh.outdated and len(fresh.outdated) > _MAX_OUTDATED * len(file_index.sizes):
                raise NoIndexError("The index is not ready yet.")
            yield file_index


@contextmanager
def open_complete_index(
    workspace: Workspace, on_progress: ProgressCallback
) -> Iterator[_IndexAndGaps]:
    """Open the index once it is complete, however long that takes."""
    _refuse_home(workspace)
    fresh = None
    if workspace.config.store.text:
        # The stored index can't always be written, as in a sandbox.
        with suppress(OSError, UserError), workspace.db() as db:
            fresh = _wait_until_fresh(workspace, db, on_progress)
    if fresh:
        with workspace.db() as db, read_transaction(db):
            yield FileIndex(db, str(workspace.top), fresh.outdated), fresh.gaps
    else:
        with _index_in_memory(workspace, on_progress) as index:
            yield index


def _wait_until_fresh(
    workspace: Workspace, db: Connection, on_progress: ProgressCallback
) -> Freshness:
    """Refresh until no file is outdated, or the indexer has failed or stalled."""
    fewest, since = None, time.monotonic()
    while (fresh := refresh_files(workspace, db, _PROGRESS_SECONDS)).outdated:
        left = len(fresh.outdated)
        on_progress(left)
        if fewest is None or left < fewest:
            fewest, since = left, time.monotonic()
        has_failed = any("indexing failed" in gap for gap in fresh.gaps)
        if has_failed or time.monotonic() - since > _STALLED_SECONDS:
            return fresh
    if HistoryUpdater(db, str(workspace.top)).missing:
        index_in_background(workspace, _STALLED_SECONDS)
    return fresh


@contextmanager
def _index_in_memory(
    workspace: Workspace, on_progress: ProgressCallback, is_hurried: bool = False
) -> Iterator[_IndexAndGaps]:
    listing = list_files(workspace)
    with open_in_memory() as db:
        updater = FileUpdater(db, str(workspace.top))
        changes = updater.changes(listing)
        if is_hurried and changes.weight > MAX_INLINE_WEIGHT:
            raise NoIndexError("store.text is off, and the project is too large to index at once.")
        left = len(changes.changed)
        for jobs in file_updates.batches(updater.jobs(changes), lambda job: job.entry.size):
            updater.store(prepare_files(jobs))
            if left := left - len(jobs):
                on_progress(left)
        if not is_hurried:
            list(HistoryUpdater(db, str(workspace.top)).catch_up())
        yield FileIndex(db, str(workspace.top)), listing.gaps


def _refuse_home(workspace: Workspace) -> None:
    if _contains_home(workspace):
        raise NoIndexError("A home folder, or one above it, is not indexed. Work in a project.")


def index_in_background(workspace: Workspace, seconds: float) -> str:
    """Start the indexer and wait up to `seconds`. Return the last finished run's error, if any."""
    problem = _start_unless_running(workspace)
    with FileLock(_lock_file(workspace)) as lock:
        return _read_error(lock) if lock.try_acquire(shared=True, timeout=seconds) else problem


def _start_unless_running(workspace: Workspace) -> str:
    """Start the indexer if none runs for this work tree. Return the previous run's error."""
    with FileLock(_lock_file(workspace), os.O_RDWR | os.O_CREAT | os.O_APPEND) as lock:
        if not lock.try_acquire():
            return ""
        problem = _read_error(lock)
        os.ftruncate(lock.descriptor, 0)
        arguments = (workspace.database, workspace.top, workspace.paths.state)
        # The lock file is its stdout, so it holds the lock while it lives and writes errors there.
        process = subprocess.Popen(
            [sys.executable, "-E", "-P", "-m", f"{__package__}.indexer", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=lock.descriptor,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
        threading.Thread(target=process.wait, daemon=True).start()
        return problem


def _read_error(lock: FileLock) -> str:
    return os.pread(lock.descriptor, 200, 0).decode(errors="replace").strip()


def _lock_file(workspace: Workspace) -> Path:
    return workspace.database.with_suffix(f".{content_hash(os.fsencode(workspace.top))}.lock")
