"""Try a repository's commits, and keep those whose tests fail before them and pass after."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from string import Template
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ...events.excerpt import clip
from ..repository import GitError
from ..suite import TEMPLATES, Suite, Task
from ..suite_checks import SuiteError
from ..testbed import Testbed
from ..workspace import workspace
from ..worktree import CommandResult
from .commits import MAX_COMMITS, Commit, Dropped, changes_of, recent_commits, unsuitable
from .gates import Gate, Gates

COMMAND_SECONDS = 300
MAX_BROKEN_IN_A_ROW = 10
_PASSES, _FAILURES = 3, 2
"""How often a gate must pass after the commit, and fail before it."""
_SLOW_SECONDS = 10
"""A gate that takes longer is run once less on each side."""
_BROKEN = (Dropped.SETUP_FAILS, Dropped.FAILS_AFTER, Dropped.TOO_SLOW)
_KEPT_OUTPUT = 1_200

Ending = Literal["enough", "history", "commits", "time", "broken", "interrupted"]


class Candidate(Struct, kw_only=True):
    """A commit that was looked at."""

    commit: str
    subject: str
    reason: Dropped | None = None
    """Why it was dropped, or None if it was kept."""
    gate: str | None = None
    """None if nothing was run."""
    output: str = ""
    """What the set-up or the gate printed, if it failed when it should not."""


class Search:
    """Looks for tasks, newest commit first. What it has found survives an interruption."""

    def __init__(self, repo: Path, head: str, gates: Gates, seconds: float) -> None:
        self._repo, self.head, self._gates = repo, head, gates
        self._deadline = time.monotonic() + seconds
        self.tasks: list[Task] = []
        self.candidates: list[Candidate] = []
        self._requests: set[str] = set()

    def run(self, wanted: int, on_progress: Callable[[Candidate, bool], None]) -> Ending:
        """Return why it ended. `on_progress` is called before and after each trial."""
        broken = 0
        for commit in recent_commits(self._repo, self.head):
            candidate = Candidate(commit=commit.id, subject=commit.subject)
            try:
                self._look_at(commit, candidate, on_progress)
            except TimeoutError:
                return "time"
            self.candidates.append(candidate)
            if candidate.gate:
                on_progress(candidate, True)
                broken = broken + 1 if candidate.reason in _BROKEN else 0
            if len(self.tasks) == wanted:
                return "enough"
            if broken == MAX_BROKEN_IN_A_ROW:
                return "broken"
        return "commits" if len(self.candidates) == MAX_COMMITS else "history"

    def _look_at(
        self, commit: Commit, candidate: Candidate, on_progress: Callable[[Candidate, bool], None]
    ) -> None:
        self._check_time()
        try:
            task = self._task_of(commit)
            if isinstance(task, Dropped):
                candidate.reason = task
                return
            candidate.gate = task.gate
            on_progress(candidate, False)
            candidate.reason, candidate.output = self._try(task)
        except GitError as error:
            candidate.reason, candidate.output = Dropped.UNREADABLE, str(error)
        except SuiteError as error:
            self._check_time()
            is_setup = error.place.key == "setup"
            candidate.reason = Dropped.SETUP_FAILS if is_setup else Dropped.UNREADABLE
            candidate.output = str(error)
        else:
            if not candidate.reason:
                self.tasks.append(task)
                self._requests.add(commit.request + task.gate)

    def _task_of(self, commit: Commit) -> Task | Dropped:
        if not commit.parent:
            return Dropped.NO_PARENT
        changes = changes_of(self._repo, commit)
        if reason := unsuitable(commit, changes):
            return reason
        if not (gate := self._gates.of(commit, changes)):
            return Dropped.NO_GATE
        is_repeated = commit.request + gate.command in self._requests
        return Dropped.REPEATED if is_repeated else _task(commit, gate)

    def _try(self, task: Task) -> tuple[Dropped | None, str]:
        """Run the gate after the commit and before it, each in a worktree as a run would get."""
        task = replace(task, timeout=min(COMMAND_SECONDS, self._check_time()))
        suite = Suite(repo=str(self._repo), commit=self.head, model="none", tasks=(task,))
        sides = ((True, _PASSES, Dropped.FAILS_AFTER), (False, _FAILURES, Dropped.PASSES_BEFORE))
        with workspace() as folder:
            testbed = Testbed(suite, folder)
            for is_solved, times, wrong in sides:
                with testbed.worktree(task, solved=is_solved) as worktree:
                    for number in range(times):
                        worktree.timeout = min(COMMAND_SECONDS, self._check_time())
                        gate = worktree.gate()
                        if gate.exit_status is None:
                            self._check_time()
                            return Dropped.TOO_SLOW, _shown(gate)
                        if gate.passed != is_solved:
                            return Dropped.FLAKY if number else wrong, _shown(gate)
                        if gate.seconds > _SLOW_SECONDS and number == times - 2:
                            break
        return None, ""

    def _check_time(self) -> float:
        """Return the seconds that are left. Raises TimeoutError if there are none."""
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left


def _shown(gate: CommandResult) -> str:
    return "" if gate.passed else clip(gate.output.strip(), _KEPT_OUTPUT)


def _task(commit: Commit, gate: Gate) -> Task:
    # The message never comes first: the client would take one that starts with / for a command.
    prompt = Template((TEMPLATES / "history_prompt.txt").read_text("utf-8")).substitute(
        message=commit.request, tests=", ".join(gate.tests), gate=gate.command
    )
    words = "-".join(re.findall(r"[a-z0-9]+", commit.subject.lower()))
    return Task(
        id=f"{commit.id[:8]}-{words}-"[:33].rpartition("-")[0].rstrip("-"),
        prompt=prompt.strip(),
        gate=gate.command,
        commit=commit.parent,
        solution=commit.id,
        setup=gate.setup,
        dependencies=gate.dependencies,
        env=gate.env,
        also_protected=tuple("/" + re.sub(r"[][*?\\]", r"\\\g<0>", n) for n in gate.build_files),
    )
