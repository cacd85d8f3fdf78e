"""The testbed: a clone of a suite's repository, its worktrees, and checks that need no model."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

from msgspec import Struct

from ..core.userfiles import read_user_stream
from ..events.excerpt import clip
from ..events.reports import Lines
from ..events.shell.patches import patched_files, patched_lines
from ..signals.analysis.task_files import relevant_files_and_lines
from . import repository
from .repository import Clone, GitError
from .suite import Suite, Task
from .suite_checks import SuiteError, SuiteKey
from .workspace import remove
from .worktree import CommandResult, Worktree, protected_patterns

_CANNOT_RUN = (126, 127)
_OWN_HISTORY = 100
"""How many commits a task with its own start gets, since its clone is made for each run."""
_SHOWN_OUTPUT = 1_200
_Paths = Iterable[Path | None]


class Rehearsal(Struct, kw_only=True):
    """The outcome of trying a task's set-up and gate without a model."""

    task: str
    setup: CommandResult | None
    gate: CommandResult
    """The gate's result at the start, where it failed as it should."""
    gate_after_gold_patch: CommandResult | None = None
    protected_files: int
    warnings: list[str]


class Testbed:
    """A temporary clone of the suite's repository, made inside `folder`.

    `commit` overrides the suite's, for a resume. A snapshot leaves out the paths in `exclude`: the
    suite's file and its results, which change between resumes.

    If tasks have starts of their own, one's history holds another's solution. No clone is then
    kept: each worktree has its own, which goes with it.
    """

    def __init__(
        self, suite: Suite, folder: Path, commit: str | None = None, exclude: _Paths = ()
    ) -> None:
        self._suite, self._folder = suite, folder
        self.warnings: list[str] = []
        self._clone: Clone | None = None
        if suite.snapshot:
            self.top = Path(suite.repo)
            self._clone = Clone.of_files(self.top, folder / "clone.git", filter(None, exclude))
            self.commit = self._clone.commit
        else:
            self.top = self._find_top()
            self.commit = self._resolve(commit)
            if not any(task.commit for task in suite.tasks):
                self._clone = Clone.of_commit(self.top, self.commit, folder / "clone.git")
        self.warnings += self._clone.warnings() if self._clone else ()
        for task in suite.tasks:
            self._check_sources(task)

    def _check_sources(self, task: Task) -> None:
        for key, commit in {"commit": task.commit, "solution": task.solution}.items():
            try:
                if commit:
                    repository.full_commit_id(self.top, commit)
            except GitError as error:
                problem = f"{self.top} has no commit '{commit}'. Fetch it, or remove the task."
                raise self._error(task, key, problem) from error
        for name in task.dependencies:
            if not (self.top / name).is_dir():
                problem = f"{self.top / name} is not a folder. Install it there, or use `setup`."
                raise self._error(task, "dependencies", problem)

    def _start(self, task: Task) -> str:
        return repository.full_commit_id(self.top, task.commit) if task.commit else self.commit

    def _files(self, task: Task) -> list[str]:
        if self._clone:
            return self._clone.files()
        return repository.files_at(self.top, self._start(task), env={})

    def _own_clone(self, task: Task, folder: Path) -> Clone:
        """Return a clone of the task's start, with its solution's tests as one more commit."""
        depth = _OWN_HISTORY if task.commit else None
        clone = Clone.of_commit(self.top, self._start(task), folder, depth)
        if tests := self._solution_patch(task, protected=True):
            clone.commit_patch(tests, "Add the tests of the next change")
        return clone

    def _solution_patch(self, task: Task, *, protected: bool) -> str:
        """Return what the task's solution changes in the protected files, or in the others."""
        if not (task.commit and task.solution):
            return ""
        matches = protected_patterns(task).match_file
        return repository.patch_between(
            self.top, task.commit, task.solution, lambda name: matches(name) == protected
        )

    def _find_top(self) -> Path:
        try:
            return repository.repository_root(Path(self._suite.repo))
        except GitError as error:
            advice = "Name a repository, or set `snapshot = true` to use a folder's files."
            raise SuiteError(SuiteKey("repo"), f"{error}\n{advice}") from error

    def _resolve(self, recorded: str | None) -> str:
        wanted = recorded or self._suite.commit
        try:
            commit = repository.full_commit_id(self.top, wanted)
        except GitError as error:
            problem = f"{self.top} has no commit '{wanted}'. `git log --oneline` lists them."
            raise SuiteError(SuiteKey("commit"), problem) from error
        is_used = wanted == "HEAD" and not self._suite.has_only_own_starts
        if is_used and repository.has_uncommitted_changes(self.top):
            self.warnings.append(
                f"{self.top} has uncommitted changes. Runs start from {commit[:10]}, without them."
            )
        return commit

    @contextmanager
    def worktree(self, task: Task, *, solved: bool = False) -> Iterator[Worktree]:
        """Yield a fresh worktree after its set-up, at a random path that hides its arm.

        If `solved`, the gold patch is then applied.
        """
        parent = self._folder / token_hex(4)
        own_clone = parent.with_suffix(".git")
        try:
            clone = self._clone or self._own_clone(task, own_clone)
            worktree = Worktree(clone, task, parent / (self.top.name or "repo"), self.top)
            if worktree.setup and not worktree.setup.passed:
                raise self._error(task, "setup", f"it {worktree.setup.ending}.", worktree.setup)
            if solved:
                self._apply_gold_patch(task, worktree.folder)
            yield worktree
        finally:
            remove(parent)
            remove(own_clone)

    def check(self, task: Task) -> Rehearsal:
        """Check that the gate fails before any work is done. Raises SuiteError."""
        with self.worktree(task) as worktree:
            gate = worktree.gate()
            warnings = list(self._task_warnings(task, worktree, gate))
        if gate.passed:
            problem = "it passes before any work is done, so it would credit every run."
            raise self._error(task, "gate", f"{problem} Give a gate that fails at the start.")
        if gate.exit_status in _CANNOT_RUN and not task.gold_patch:
            problem = "its command can't be run. Install it, or add a `setup`."
            hint = "If the task is to create it, write `test -x FILE && FILE`."
            raise self._error(task, "gate", f"{problem} {hint}", gate)
        return Rehearsal(
            task=task.id,
            setup=worktree.setup,
            gate=gate,
            protected_files=len(worktree.protected.files),
            warnings=warnings,
        )

    def rehearse(self, task: Task) -> Rehearsal:
        """Do `check`, then check that the gate passes after the gold patch, if there is one."""
        rehearsal = self.check(task)
        if not (task.gold_patch or task.solution):
            return rehearsal
        with self.worktree(task, solved=True) as worktree:
            gate = rehearsal.gate_after_gold_patch = worktree.gate()
        if not gate.passed:
            restored = ", ".join(gate.restored)
            undone = f" It changes protected files: {restored}." if restored else ""
            problem = f"the gate {gate.ending} after it, so no run may be able to pass.{undone}"
            raise self._error(task, _truth_key(task), problem, gate)
        return rehearsal

    def _apply_gold_patch(self, task: Task, folder: Path) -> None:
        patch = self._gold_patch(task, "surrogateescape")
        try:
            repository.apply_patch(folder, patch, "--ignore-whitespace")
        except GitError as error:
            cause = str(error).partition(f"{folder}: ")[2]
            advice = "" if task.solution else " Make it with `git diff`."
            problem = f"it does not apply to {self._start(task)[:10]} ({cause}).{advice}"
            raise self._error(task, _truth_key(task), problem) from error

    def _gold_patch(self, task: Task, errors: str) -> str:
        """Return the task's gold patch as text that git can apply, or "" if it has none.

        PowerShell saves a patch as UTF-16, and pasting drops its last line end, which git needs.
        """
        if not task.gold_patch:
            return os.fsencode(self._solution_patch(task, protected=False)).decode(errors=errors)
        with open(task.gold_patch, "rb") as file:
            return read_user_stream(file, task.gold_patch, errors=errors).removesuffix("\n") + "\n"

    def ground_truth(self, task: Task) -> tuple[tuple[str, ...], tuple[Lines, ...]]:
        """Return the files and lines that the task needs. A folder stands for its files."""
        named, files = [], self._files(task) if task.relevant_files else []
        for path in map(os.path.normpath, task.relevant_files):
            named += [name for name in files if name.startswith(f"{path}/")] or [path]
        patch = self._gold_patch(task, "replace")
        hunks = [Lines(path=path, start_line=a, end_line=b) for path, a, b in patched_lines(patch)]
        return relevant_files_and_lines(named, list(patched_files(patch, "")), hunks)

    def _task_warnings(self, task: Task, worktree: Worktree, gate: CommandResult) -> Iterator[str]:
        if gate.exit_status is None:
            yield f"The gate {gate.ending} at the start, and was ended after {gate.seconds:.0f} s."
        if not worktree.protected.files and task.protected != ():
            yield "No file is protected. If the gate relies on any, list them in `protected`."
        if task.junit and gate.tests_total is None:
            yield f"The gate wrote no JUnit tests to {task.junit}."
        for name in task.relevant_files:
            if not (worktree.folder / name).exists():
                yield f"`relevant_files` names {name}, which does not exist at the start."
        patch = task.gold_patch and os.path.relpath(os.path.realpath(task.gold_patch), self.top)
        if patch and patch in self._files(task):
            yield f"The agent can read the fix: {patch} is in the commit. Move it out."

    def _error(
        self, task: Task, key: str, problem: str, outcome: CommandResult | None = None
    ) -> SuiteError:
        output = clip(outcome.output.strip(), _SHOWN_OUTPUT) if outcome else ""
        shown = "".join(f"\n  {line}" for line in output.splitlines())
        place = SuiteKey(key, "task", self._suite.tasks.index(task))
        return SuiteError(place, f"for '{task.id}', {problem}{shown}")


def _truth_key(task: Task) -> str:
    return "solution" if task.solution else "gold_patch"
