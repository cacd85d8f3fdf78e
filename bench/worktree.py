"""A task's fresh worktree: its set-up, and the gate that says whether the task is done."""

import os
from pathlib import Path
from tempfile import NamedTemporaryFile
from xml.etree import ElementTree

from ctxstats.bench.protection import Protection
from ctxstats.bench.repository import Clone, environment
from ctxstats.bench.suite import Task
from ctxstats.bench.workspace import remove
from ctxstats.core.processes import run_in_group
from ctxstats.core.sanitize import sanitize
from ctxstats.core.userfiles import MAX_DATA_BYTES
from ctxstats.events.excerpt import clip
from msgspec import Struct

_MOST_OUTPUT = 20_000
_FLOOD_BYTES = 256_000_000
"""A loop that prints would otherwise fill the disk before its time is up."""
_NOT_A_PASS = ("failure", "error", "skipped")


class Outcome(Struct, kw_only=True):
    """Of a set-up or a gate."""

    exit_status: int | None
    """None if we ended it: at its time limit, or for a flood of output."""
    flooded: bool = False
    seconds: float
    output: str = ""
    """Redacted, and cut to its start and end."""
    tests_passed: int | None = None
    tests_total: int | None = None
    restored: list[str] = []
    """The protected files that had been changed, removed or added."""

    @property
    def passed(self) -> bool:
        return self.exit_status == 0

    @property
    def ending(self) -> str:
        if self.flooded:
            return f"printed more than {_FLOOD_BYTES // 1_000_000} MB"
        return "timed out" if self.exit_status is None else f"exited with {self.exit_status}"


class Worktree:
    def __init__(self, clone: Clone, task: Task, folder: Path) -> None:
        self.folder = folder
        self._task = task
        clone.check_out(folder)
        self.setup = self._shell(task.setup) if task.setup else None
        self.protection = Protection(task, folder)

    def gate(self) -> Outcome:
        restored = self.protection.restore()
        junit = self._task.junit and self.folder / self._task.junit
        # A report that is already there is an earlier attempt's, or the agent's own.
        if junit and junit.parent.resolve().is_relative_to(self.folder) and not junit.is_dir():
            remove(junit)
        outcome = self._shell(self._task.gate)
        outcome.restored = restored
        if junit:
            outcome.tests_passed, outcome.tests_total = count_tests(junit)
        return outcome

    def _shell(self, command: str) -> Outcome:
        # Python trusts its cache of a file that changed within the second and kept its size.
        env = environment() | {"PWD": str(self.folder), "PYTHONDONTWRITEBYTECODE": "1"}
        with NamedTemporaryFile(prefix="output-", dir=self.folder.parent.parent) as output:

            def flooded() -> bool:
                return os.fstat(output.fileno()).st_size > _FLOOD_BYTES

            words, file = ["/bin/sh", "-c", command], Path(output.name)
            done = run_in_group(
                words, self.folder, env, self._task.timeout, stdout=file, should_stop=flooded
            )
        text = sanitize(done.output.replace("\r\n", "\n").replace("\r", "\n"))
        return Outcome(
            exit_status=done.exit_status,
            flooded=done.exit_status is None and not done.timed_out,
            seconds=round(done.seconds, 3),
            output=clip(text.replace(str(self.folder), "."), _MOST_OUTPUT),
        )


def count_tests(report: Path) -> tuple[int, int] | tuple[None, None]:
    """Those that passed, and all, in JUnit XML. A skipped test did not pass."""
    try:
        is_readable = report.is_file() and report.stat().st_size <= MAX_DATA_BYTES
        cases = list(ElementTree.parse(report).iter("testcase")) if is_readable else []
    except (OSError, ValueError, LookupError, ElementTree.ParseError):
        cases = []
    if not cases:
        return None, None
    return sum(all(child.tag not in _NOT_A_PASS for child in case) for case in cases), len(cases)
