"""The temporary folders that hold a benchmark's clone, worktrees and logs, and their removal."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core.locks import FileLock

_PREFIX = "ctx-stats-bench-"
_MARKER = "made-by-ctx-stats"


@contextmanager
def workspace() -> Iterator[Path]:
    """Yield a new temporary folder, which is locked while in use and removed afterwards."""
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    with FileLock.on_folder(folder) as lock:
        lock.acquire()
        try:
            (folder / _MARKER).touch()
            yield folder
        finally:
            remove(folder)


def is_in_a_workspace(folder: Path) -> bool:
    return folder.is_dir() and (folder.parent / _MARKER).exists()


def clear_abandoned() -> None:
    """Remove killed runners' workspaces. A new one is safe, as it is locked before it is marked."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            is_ours = not folder.is_symlink() and folder.stat().st_uid == os.getuid()
            if is_ours and (folder / _MARKER).exists():
                with FileLock.on_folder(folder) as lock:
                    if lock.try_acquire():
                        remove(folder)


def remove(path: Path) -> None:
    """Remove a file, a link or a tree, even one with read-only folders like Go's module cache."""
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
