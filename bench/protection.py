"""Putting a task's protected files back, so that a gate can't be passed by changing it."""

import os
import stat
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from ctxstats.bench.repository import ignored_paths
from ctxstats.bench.suite import Task
from ctxstats.bench.workspace import remove
from ctxstats.core.errors import UserError
from pathspec import GitIgnoreSpec

_MOST_BYTES = 500_000_000
# Other people's code, which comes with tests of its own.
_NOT_THE_PROJECTS = {".git", "node_modules", "site-packages"}


class _File(NamedTuple):
    mode: int
    content: bytes
    """For a link, where it points."""


def patterns_of(task: Task) -> GitIgnoreSpec:
    if task.protected is None:
        default = files(__package__).joinpath("templates/protected.txt").read_text("utf-8")
        return GitIgnoreSpec.from_lines(default.splitlines())
    return GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in task.protected)


class Protection:
    """Made after the set-up. It keeps the files in memory, where the agent can't reach them."""

    def __init__(self, task: Task, worktree: Path) -> None:
        self._top = worktree
        self._patterns = patterns_of(task)
        # What the set-up built must stay free to be built again.
        self._built = ignored_paths(worktree) if task.protected is None else set()
        names = list(self._present())
        if sum((worktree / name).lstat().st_size for name in names) > _MOST_BYTES:
            raise UserError(
                f"The protected files of '{task.id}' are larger than the limit of "
                f"{_MOST_BYTES // 1_000_000} MB. Narrow `protected` to what the gate relies on."
            )
        self.files = {name: _read(worktree / name) for name in names}

    def restore(self) -> list[str]:
        """Returns the files that had been changed, removed or added."""
        touched = [name for name in self._present() if name not in self.files]
        for name in touched:
            remove(self._top / name)
        for name, file in self.files.items():
            self._make_folders(Path(name).parent)
            if _read(self._top / name) != file:
                _write(self._top / name, file)
                touched.append(name)
        return sorted(name for name in touched if "__pycache__" not in name)

    def _present(self, folder: str = "") -> Iterator[str]:
        try:
            entries = list(os.scandir(self._top / folder))
        except OSError:
            return
        for entry in entries:
            name = folder + entry.name
            if entry.name in _NOT_THE_PROJECTS or name in self._built:
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from self._present(f"{name}/")
            elif self._patterns.match_file(name):
                yield name

    def _make_folders(self, folder: Path) -> None:
        """Never through a link, which could lead out of the worktree."""
        path = self._top
        path.mkdir(exist_ok=True)
        for part in folder.parts:
            path /= part
            if path.is_symlink() or not path.is_dir():
                remove(path)
                path.mkdir()
            elif not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                path.chmod(0o755)


def _read(path: Path) -> _File | None:
    try:
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return _File(mode, os.fsencode(os.readlink(path)))
        return _File(mode, path.read_bytes()) if stat.S_ISREG(mode) else None
    except OSError:
        return None


def _write(path: Path, file: _File | None) -> None:
    remove(path)
    if file and stat.S_ISLNK(file.mode):
        path.symlink_to(os.fsdecode(file.content))
    elif file:
        path.write_bytes(file.content)
        path.chmod(stat.S_IMODE(file.mode))
