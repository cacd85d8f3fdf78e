"""Find a suite's mistakes before anything is spent, and name each one's key and line."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from ..clients.registry import agents
from ..core.errors import UserError
from ..core.tomltext import statements
from ..core.userfiles import MAX_DATA_BYTES, read_user_text
from ..stats.arms import MEASURES
from ..stats.results import BASELINE
from .agents import arm_mistake
from .arm_plugin import find_plugin, with_plugin_found
from .suite import ARM_PATHS, PLACEHOLDER, Arm, Suite, Task, load_suite
from .worktree import protected_patterns

_MAX_RUNS = 50_000
_MAX_REPORTED = 20
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_HEADER = re.compile(r"""\s*\[\[\s*["']?(\w+)["']?\s*\]\]""")


class SuiteKey(NamedTuple):
    key: str
    table: str | None = None
    number: int = 0
    """Which of the tables of that name, from 0."""


class SuiteError(UserError):
    """A mistake in a suite that shows only when its repository or its commands are tried."""

    def __init__(self, place: SuiteKey, problem: str) -> None:
        super().__init__(problem)
        self.place = place

    def located(self, path: Path) -> UserError:
        return UserError(_error_text(path, self.place, str(self)))


def load_checked_suite(path: Path) -> Suite:
    """Read a suite and find its plugins, or raise a UserError that lists its mistakes."""
    suite = load_suite(path)
    if mistakes := list(islice(_mistakes(suite), _MAX_REPORTED + 1)):
        lines = [_error_text(path, *mistake) for mistake in mistakes[:_MAX_REPORTED]]
        raise UserError("\n".join(lines + ["And more."] * (len(mistakes) > _MAX_REPORTED)))
    return replace(suite, arms=tuple(with_plugin_found(a, Path(suite.repo)) for a in suite.arms))


def _mistakes(suite: Suite) -> Iterator[tuple[SuiteKey, str]]:
    if not os.path.isdir(suite.repo):
        yield SuiteKey("repo"), f"{suite.repo} is not a folder. Paths start at the suite's folder."
    if suite.snapshot and suite.commit != "HEAD":
        yield SuiteKey("commit"), "a snapshot takes the files as they are. Remove one of the two."
    if suite.measure not in MEASURES:
        yield SuiteKey("measure"), f"'{suite.measure}' is not one of {', '.join(MEASURES)}."
    if not suite.tasks:
        yield SuiteKey("task"), "there is none. Add a [[task]] with an id, a prompt and a gate."
    if (runs := len(suite.tasks) * suite.repeats * (len(suite.arms) + 1)) > _MAX_RUNS:
        yield SuiteKey("repeats"), f"that makes {runs:,} runs, over the limit of {_MAX_RUNS:,}."
    yield from _bad_names("task", "id", [task.id for task in suite.tasks])
    yield from _bad_names("arm", "name", [arm.name for arm in suite.arms])
    for number, task in enumerate(suite.tasks):
        for key, problem in (*_task_mistakes(task), *_start_mistakes(task, suite)):
            yield SuiteKey(key, "task", number), problem
    for number, arm in enumerate(suite.arms):
        for key, problem in (*_plugin_mistakes(arm, suite), *_arm_mistakes(arm, suite.agent)):
            yield SuiteKey(key, "arm", number), problem


def _bad_names(table: str, key: str, names: list[str]) -> Iterator[tuple[SuiteKey, str]]:
    # Each is a folder's name, and some file systems ignore case.
    folded = [name.lower() for name in names]
    for number, name in enumerate(names):
        place = SuiteKey(key, table, number)
        if not _NAME.fullmatch(name):
            yield place, f"'{name}' will name a folder. Use up to 64 letters, digits, - _ and ."
        elif name.lower() in folded[:number]:
            yield place, f"another {table} is called '{name}'. Rename one."
        elif table == "arm" and name.lower() == BASELINE:
            yield place, "the baseline is always run, with nothing added. Rename or remove this."


def _task_mistakes(task: Task) -> Iterator[tuple[str, str]]:
    for key, text in {"prompt": task.prompt, "gate": task.gate, "setup": task.setup}.items():
        if text is not None and (not text.strip() or text.startswith(PLACEHOLDER)):
            yield key, "it is still to be written."
        elif text and "\0" in text:
            yield key, "it holds a NUL character. Remove that."
    if task.gold_patch and not os.path.isfile(task.gold_patch):
        yield "gold_patch", f"{task.gold_patch} is not a file. Paths start at the suite's folder."
    elif task.gold_patch and os.path.getsize(task.gold_patch) > MAX_DATA_BYTES:
        yield "gold_patch", f"it is larger than the limit of {MAX_DATA_BYTES // 1_000_000} MB."
    inside = [("junit", task.junit or "x"), *(("relevant_files", f) for f in task.relevant_files)]
    inside += [("dependencies", name) for name in task.dependencies]
    for key, name in inside:
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not path.parts:
            yield key, f"'{name}' must be a path inside the repository, from its top."
    try:
        protected_patterns(task)
    except ValueError as error:
        yield "protected", f"{error}. Write patterns as in .gitignore."


def _start_mistakes(task: Task, suite: Suite) -> Iterator[tuple[str, str]]:
    if suite.snapshot and (task.commit or task.solution):
        key = "commit" if task.commit else "solution"
        yield key, "a snapshot takes the files as they are. Remove one of the two."
    if task.solution and not task.commit:
        yield "solution", "it needs the task's own `commit`, such as its parent."
    if task.solution and task.gold_patch:
        yield "gold_patch", "the `solution` gives the patch. Remove one of the two."
    yield from _env_mistakes(task.env)


def _env_mistakes(env: dict[str, str]) -> Iterator[tuple[str, str]]:
    for name, value in env.items():
        if not _VARIABLE.fullmatch(name) or "\0" in value:
            yield "env", f"'{name}' can't be set as an environment variable."


def _plugin_mistakes(arm: Arm, suite: Suite) -> Iterator[tuple[str, str]]:
    if not arm.plugin:
        return
    if arm.plugin_dir or arm.generated:
        yield "plugin", "an arm has one plugin. Remove this, `plugin_dir` or `generated`."
    elif not agents()[suite.agent].loads_plugins:
        yield "plugin", "a plugin works only in Claude Code."
    else:
        try:
            find_plugin(arm.plugin, Path(suite.repo))
        except UserError as error:
            yield "plugin", str(error)


def _arm_mistakes(arm: Arm, agent: str) -> Iterator[tuple[str, str]]:
    is_loadable = True
    for key, kind in ARM_PATHS.items():
        exists = os.path.isdir if kind == "folder" else os.path.isfile
        if (path := getattr(arm, key)) and not exists(path):
            is_loadable = False
            yield key, f"{path} is not a {kind}. Paths start at the suite's folder."
    yield from _env_mistakes(arm.env)
    if arm.generated and arm.plugin_dir:
        yield "generated", "the runner makes this arm's plugin. Remove this or `plugin_dir`."
    try:
        _ = arm.parts
    except ValueError as error:
        yield "runtime", str(error)
    else:
        if is_loadable and (mistake := arm_mistake(agent, arm)):
            yield mistake


def _error_text(path: Path, place: SuiteKey, problem: str) -> str:
    line = _line_of(read_user_text(path), place)
    key = f"{place.table}[{place.number}].{place.key}" if place.table else place.key
    return f"{path}{f', line {line}' if line else ''}: `{key}`: {problem}"


def _line_of(text: str, place: SuiteKey) -> int | None:
    """Return the key's line, or else its table's. The TOML parser keeps no positions."""
    key = re.compile(rf"""\s*(?:\[\s*\w+\.)?["']?{place.key}["']?\s*[=.\]]""")
    seen: dict[str | None, int] = {None: 0}
    table, table_line = None, None
    for statement in statements(text):
        if header := _HEADER.match(text, statement.start):
            table = header[1]
            seen[table] = seen.get(table, -1) + 1
        if (table, seen[table]) == (place.table, place.number):
            if key.match(text, statement.start):
                return statement.line
            table_line = table_line or (statement.line if table else None)
    return table_line
