"""Writing, syncing and deleting our files. Each is renamed into place, so none is half written."""

import errno
import fcntl
import glob
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import UserError

DRAFT_SUFFIX = ".ctx-stats-draft"


@contextmanager
def draft_file(target: Path, content: bytes, *, sync: bool = True) -> Iterator[Path]:
    """Yield a private file beside `target` that holds `content`, ready to be renamed over it."""
    descriptor, name = tempfile.mkstemp(DRAFT_SUFFIX, f".{target.name}.", target.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            if sync:
                file.flush()
                os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def write_private(target: Path, content: bytes, *, sync: bool = True) -> None:
    """Write a file that only its owner can read. Without `sync`, a power cut may leave it empty."""
    try:
        with draft_file(target, content, sync=sync) as draft:
            draft.replace(target)
    except OSError as error:
        raise write_error(target, error) from error


def sync_to_disk(*paths: Path) -> None:
    """Make these files, or the names in these folders, outlast a power cut. Some may be missing.

    Never pass a SQLite database, only its WAL: closing the database's file would drop its locks.
    """
    for path in paths:
        with suppress(FileNotFoundError):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                _sync(descriptor)
            finally:
                os.close(descriptor)


def _sync(descriptor: int) -> None:
    # On macOS a plain fsync leaves the data in the drive's own cache.
    with suppress(AttributeError, OSError):
        fcntl.fcntl(descriptor, getattr(fcntl, "F_FULLFSYNC"))  # noqa: B009
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some file systems can't sync a folder.
            raise


def write_error(target: Path, error: OSError) -> UserError:
    fix = "Make room or fix the folder's permissions, then run this again."
    return UserError(f"Can't write {target}: {error.strerror}.", fix)


def remove_drafts(target: Path) -> None:
    """Delete the drafts of `target` that a killed process left behind."""
    for draft in target.parent.glob(f".{glob.escape(target.name)}.*{DRAFT_SUFFIX}"):
        draft.unlink(missing_ok=True)


def remove_with_drafts(target: Path) -> None:
    remove_drafts(target)
    target.unlink(missing_ok=True)


def matching_files(folder: Path, patterns: Iterable[str]) -> list[Path]:
    """Return the files in the folder that match, and any draft of ours."""
    found = (file for pattern in [*patterns, f".*{DRAFT_SUFFIX}"] for file in folder.glob(pattern))
    return list(dict.fromkeys(found))


def remove_matching(folder: Path, patterns: Iterable[str]) -> None:
    """Delete the files that match, and then the folder if it holds nothing else."""
    for file in matching_files(folder, patterns):
        file.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()
