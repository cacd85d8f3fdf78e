"""The temporary folder that holds a benchmark's clone and worktrees, and clearing it away."""

import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "ctx-stats-bench-"
_MARKER = "made-by-ctx-stats"


@contextmanager
def locked(folder: Path) -> Iterator[bool]:
    """Whether we have the folder to ourselves. The system lets go if we are killed."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            ours = True
        except BlockingIOError:
            ours = False
        yield ours
    finally:
        os.close(descriptor)


@contextmanager
def workspace() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    with locked(folder):
        try:
            (folder / _MARKER).touch()
            yield folder
        finally:
            remove(folder)


def is_in_a_workspace(folder: Path) -> bool:
    return folder.is_dir() and (folder.parent / _MARKER).exists()


def clear_abandoned() -> None:
    """Those of runners that were killed. The mark is made under the lock, so none is too new."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            is_ours = not folder.is_symlink() and folder.stat().st_uid == os.getuid()
            if is_ours and (folder / _MARKER).exists():
                with locked(folder) as abandoned:
                    if abandoned:
                        remove(folder)


def remove(path: Path) -> None:
    """A file, a link or a tree, even one with read-only folders, as Go's module cache has."""
    if path.is_symlink() or not path.is_dir():
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        _make_writable(path)
        shutil.rmtree(path, ignore_errors=True)


def _make_writable(folder: Path) -> None:
    with suppress(OSError):
        folder.chmod(stat.S_IRWXU)
        for entry in folder.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                _make_writable(entry)
