"""Write a first suite for a repository: its text, from templates/suite.toml, and its arm."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from string import Template

import msgspec
import tomli_w

from ..core.config import Config
from ..core.errors import UserError
from ..core.paths import Paths
from ..core.sanitize import one_line
from ..runtime import switches
from ..runtime.workspace import Workspace
from ..stats.results import BASELINE
from .arm_plugin import find_plugin
from .suite import PLACEHOLDER, TEMPLATES, Arm, Task, is_path

_RUNTIME = "runtime"
_PAIRS, _MIN_REPEATS, _MAX_REPEATS = 40, 4, 10
_TASK_PARAGRAPH = 2
"""Which paragraph of the template is the example of a task."""
_EXAMPLE_ARM = Arm(name="terse", guidance="Be terse.")

# The first file that is present gives the gate, and an example of a set-up.
_GATE_GUESSES = {
    "Cargo.toml": ("cargo test", "cargo fetch"),
    "go.mod": ("go test ./...", "go mod download"),
    "uv.lock": ("uv run pytest -q", "uv sync"),
    "pytest.ini": ("python3 -m pytest -q", "make deps"),
    "pyproject.toml": ("python3 -m pytest -q", "make deps"),
    "pnpm-lock.yaml": ("pnpm test", "pnpm install"),
    "package.json": ("npm test", "npm ci"),
    "pom.xml": ("mvn -q test", "mvn -q dependency:resolve"),
    "test*.py": ("python3 -m unittest", "make deps"),
    "tests/test*.py": ("python3 -m unittest discover -s tests", "make deps"),
    "Makefile": ("make test", "make deps"),
}
_NO_GUESS = (f"{PLACEHOLDER}: the command that runs the tests", "make deps")


def arm_for(plugin: str | None, repo: Path, file: Path) -> Arm:
    """Return the arm for an installed plugin's name, a folder or `runtime`, or else an example."""
    if plugin is None:
        return _EXAMPLE_ARM
    if plugin == _RUNTIME:
        paths = Paths.from_environment()
        parts = switches.load(paths).of(Workspace.at(repo, paths, Config()).project)
        return Arm(name=_RUNTIME, runtime=tuple(sorted(map(str, parts))) or True)
    try:
        found = find_plugin(plugin, repo)
    except UserError:
        if is_path(plugin) or not os.path.isdir(plugin):
            raise
        found = find_plugin(plugin := f"./{plugin}", repo)
    name = "-".join(re.findall(r"[A-Za-z0-9]+", found.extension.name))[:64]
    given = _path_from(file, found.folder) if is_path(plugin) else found.id or plugin
    return Arm(name="plugin" if name.lower() in ("", BASELINE) else name, plugin=given)


def repeats_for(tasks: int) -> int:
    """Return the repeats that come nearest to the reference size, 10 tasks of 4 repeats."""
    return min(max(math.ceil(_PAIRS / tasks), _MIN_REPEATS), _MAX_REPEATS)


def starter_suite(
    repo: Path,
    file: Path,
    arm: Arm,
    *,
    tasks: Sequence[Task] = (),
    commit: str = "HEAD",
    gate: str | None = None,
    setup: str | None = None,
) -> str:
    """Return a suite's text. Without tasks it has an example, with a guess at the gate."""
    guesses = (guess for pattern, guess in _GATE_GUESSES.items() if any(repo.glob(pattern)))
    guessed_gate, example_setup = next(guesses, _NO_GUESS)
    paragraphs = (TEMPLATES / "suite.toml").read_text("utf-8").split("\n\n")
    if tasks:
        paragraphs[_TASK_PARAGRAPH] = (TEMPLATES / "history_tasks.txt").read_text(
            "utf-8"
        ) + "$tasks"
    setup_line = _keys(setup=setup) if setup else f"# {_keys(setup=example_setup)}"
    return Template("\n\n".join(paragraphs)).substitute(
        file=one_line(file.name),
        repo=_keys(repo=_path_from(file, repo)),
        commit=f"{_keys(commit=commit):<26}",
        repeats=f"{_keys(repeats=repeats_for(len(tasks)) if tasks else _MIN_REPEATS):<26}",
        gate=_keys(gate=gate or guessed_gate),
        setup=f"{setup_line:<36}",
        placeholder=PLACEHOLDER,
        tasks="\n\n".join(map(_task_table, tasks)),
        arm=_keys(**msgspec.to_builtins(arm)),
    )


def _task_table(task: Task) -> str:
    values = msgspec.to_builtins(task)
    env = values.pop("env", {})
    lines = ["[[task]]", _keys(**values), *(f"env.{_keys(**{k: v})}" for k, v in env.items())]
    return "\n".join(lines)


def _keys(**values: object) -> str:
    return tomli_w.dumps(values, multiline_strings=True).rstrip("\n")


def _path_from(file: Path, folder: Path) -> str:
    path = os.path.relpath(folder.resolve(), file.resolve().parent)
    return path if path.startswith(".") else f"./{path}"
