"""A task's fresh worktree: its set-up, its protected files, and the gate that tests the work.

Protected files are restored before each gate, so that a gate can't be passed by changing it.
"""

import os
import stat
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple
from xml.etree import ElementTree

from msgspec import Struct
from pathspec import GitIgnoreSpec

from ..clients.driver_interface import fill_in
from ..core.errors import UserError
from ..core.processes import run_in_group
from ..core.sanitize import sanitize
from ..core.userfiles import MAX_DATA_BYTES
from ..events.excerpt import clip
from .dependencies import copy_dependencies
from .repository import Clone, environment_without_git, ignored_paths
from .suite import TEMPLATES, Task
from .workspace import remove

WORKTREE_VARIABLE = "CTX_STATS_WORKTREE"
"""Stands for the worktree's path in a task's `env`."""

_MAX_PROTECTED_BYTES = 500_000_000  # A task with more is refused.
# Other people's code, which comes with tests of its own.
_THIRD_PARTY = {".git", "node_modules", "site-packages"}

_MAX_KEPT_OUTPUT = 20_000
_MAX_OUTPUT_BYTES = 256_000_000
"""The output at which a command is stopped. A loop that prints could otherwise fill the disk."""
_NOT_A_PASS = ("failure", "error", "skipped")


class CommandResult(Struct, kw_only=True):
    """The result of a set-up or a gate."""

    exit_status: int | None
    """None if we stopped it, for its time limit or for too much output."""
    flooded: bool = False
    seconds: float
    output: str = ""
    """What it printed, redacted and cut to its start and end."""
    tests_passed: int | None = None
    tests_total: int | None = None
    restored: list[str] = []
    """The protected files that had been changed, removed or added."""

    @property
    def passed(self) -> bool:
        return self.exit_status == 0

    @property
    def ending(self) -> str:
        """How it ended, as a phrase for messages."""
        if self.flooded:
            return f"printed more than {_MAX_OUTPUT_BYTES // 1_000_000} MB"
        return "timed out" if self.exit_status is None else f"exited with {self.exit_status}"


class Worktree:
    def __init__(self, clone: Clone, task: Task, folder: Path, checkout: Path) -> None:
        self.folder, self.timeout = folder, task.timeout
        self._task = task
        clone.check_out(folder)
        self.env = copy_dependencies(task.dependencies, checkout, folder)
        """The variables of the set-up, the agent and the gate."""
        self.env |= fill_in(task.env, {WORKTREE_VARIABLE: str(folder)})
        self.setup = self._shell(task.setup) if task.setup else None
        self.protected = ProtectedFiles(task, folder)

    def gate(self) -> CommandResult:
        restored = self.protected.restore()
        junit = self._task.junit and self.folder / self._task.junit
        # A report that is already there is an earlier attempt's, or the agent's own.
        if junit and junit.parent.resolve().is_relative_to(self.folder) and not junit.is_dir():
            remove(junit)
        outcome = self._shell(self._task.gate)
        outcome.restored = restored
        if junit:
            outcome.tests_passed, outcome.tests_total = count_tests(junit)
        return outcome

    def _shell(self, command: str) -> CommandResult:
        # Python trusts its cache of a file that changed within the second and kept its size.
        env = environment_without_git() | {"PWD": str(self.folder), "PYTHONDONTWRITEBYTECODE": "1"}
        env |= self.env
        with NamedTemporaryFile(prefix="output-", dir=self.folder.parent.parent) as output:

            def flooded() -> bool:
                return os.fstat(output.fileno()).st_size > _MAX_OUTPUT_BYTES

            words, file = ["/bin/sh", "-c", command], Path(output.name)
            done = run_in_group(
                words, self.folder, env, self.timeout, stdout=file, should_stop=flooded
            )
        text = sanitize(done.output.replace("\r\n", "\n").replace("\r", "\n"))
        return CommandResult(
            exit_status=done.exit_status,
            flooded=done.exit_status is None and not done.timed_out,
            seconds=round(done.seconds, 3),
            output=clip(text.replace(str(self.folder), "."), _MAX_KEPT_OUTPUT),
        )


def count_tests(report: Path) -> tuple[int, int] | tuple[None, None]:
    """Return the numbers of passed and of all tests in JUnit XML. A skipped test did not pass."""
    try:
        is_readable = report.is_file() and report.stat().st_size <= MAX_DATA_BYTES
        cases = list(ElementTree.parse(report).iter("testcase")) if is_readable else []
    except (OSError, ValueError, LookupError, ElementTree.ParseError):
        cases = []
    if not cases:
        return None, None
    return sum(all(child.tag not in _NOT_A_PASS for child in case) for case in cases), len(cases)


@cache
def default_protected() -> GitIgnoreSpec:
    """Return the patterns of tests and their configuration."""
    return GitIgnoreSpec.from_lines((TEMPLATES / "protected.txt").read_text("utf-8").splitlines())


def protected_patterns(task: Task) -> GitIgnoreSpec:
    given = (*(task.protected or ()), *task.also_protected)
    own = GitIgnoreSpec.from_lines(pattern.removeprefix("./") for pattern in given)
    return default_protected() + own if task.protected is None else own


class _File(NamedTuple):
    mode: int
    content: bytes
    """The file's bytes, or a link's target."""


class ProtectedFiles:
    """A copy of a task's protected files after the set-up, in memory where no agent can reach."""

    def __init__(self, task: Task, worktree: Path) -> None:
        self._top = worktree
        self._patterns = protected_patterns(task)
        # What the set-up built must stay free to be built again.
        self._built = ignored_paths(worktree) if task.protected is None else set()
        names = list(self._protected_paths())
        if sum((worktree / name).lstat().st_size for name in names) > _MAX_PROTECTED_BYTES:
            raise UserError(
                f"The protected files of '{task.id}' are larger than the limit of "
                f"{_MAX_PROTECTED_BYTES // 10**6} MB. Narrow `protected` to what the gate needs."
            )
        self.files = {name: _read_file(worktree / name) for name in names}

    def restore(self) -> list[str]:
        """Put the files back, and return those that had been changed, removed or added."""
        touched = [name for name in self._protected_paths() if name not in self.files]
        for name in touched:
            remove(self._top / name)
        for name, file in self.files.items():
            self._make_folders(Path(name).parent)
            if _read_file(self._top / name) != file:
                _write_file(self._top / name, file)
                touched.append(name)
        return sorted(name for name in touched if "__pycache__" not in name)

    def _protected_paths(self, folder: str = "") -> Iterator[str]:
        try:
            entries = list(os.scandir(self._top / folder))
        except OSError:
            return
        for entry in entries:
            name = folder + entry.name
            if entry.name in _THIRD_PARTY or name in self._built:
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from self._protected_paths(f"{name}/")
            elif self._patterns.match_file(name):
                yield name

    def _make_folders(self, folder: Path) -> None:
        """Create a folder and its parents, replacing any link: it could lead outside."""
        path = self._top
        path.mkdir(exist_ok=True)
        for part in folder.parts:
            path /= part
            if path.is_symlink() or not path.is_dir():
                remove(path)
                path.mkdir()
            elif not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                path.chmod(0o755)


def _read_file(path: Path) -> _File | None:
    try:
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return _File(mode, os.fsencode(os.readlink(path)))
        return _File(mode, path.read_bytes()) if stat.S_ISREG(mode) else None
    except OSError:
        return None


def _write_file(path: Path, file: _File | None) -> None:
    remove(path)
    if file and stat.S_ISLNK(file.mode):
        path.symlink_to(os.fsdecode(file.content))
    elif file:
        path.write_bytes(file.content)
        path.chmod(stat.S_IMODE(file.mode))
