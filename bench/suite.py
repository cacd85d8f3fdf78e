"""The suite file: its tasks and arms, reading it, and writing a first one for a repository.

templates/suite.toml explains every key.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from ..clients.registry import CLAUDE_CODE, agents
from ..core.userfiles import read_toml
from ..runtime.parts import DEFAULT_PARTS, SCOPES, Part

if TYPE_CHECKING:
    Agent = str
else:
    Agent = Literal[tuple(agents())]

Text = Annotated[str, Meta(min_length=1)]
ShortText = Annotated[str, Meta(min_length=1, max_length=4_096, pattern=r"\A[^\x00]*\Z")]
"""A path, a name or a pattern."""
Seconds = Annotated[float, Meta(gt=0, le=86_400)]

TEMPLATES = Path(__file__).with_name("templates")
ARM_PATHS = {"plugin_dir": "folder", "mcp_config": "file", "settings": "file"}
PLACEHOLDER = "EDIT ME"
"""Marks what only the user can write. A suite that still has it is refused."""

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


class Task(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    id: str
    prompt: Text
    gate: Text
    setup: Text | None = None
    protected: tuple[ShortText, ...] | None = None
    """Patterns as in .gitignore. None means the tests and their configuration."""
    gold_patch: ShortText | None = None
    junit: ShortText | None = None
    attempts: Annotated[int, Meta(ge=1, le=20)] = 1
    timeout: Seconds = 900
    relevant_files: tuple[ShortText, ...] = ()


class Arm(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    guidance: Text | None = None
    plugin_dir: ShortText | None = None
    mcp_config: ShortText | None = None
    settings: ShortText | None = None
    env: dict[str, str] = {}
    runtime: bool | str | tuple[str, ...] = False
    """Our own runtime: with its default parts, with a scope's, or with those listed."""
    generated: bool = False

    def with_paths(self, change: Callable[[str | None], str | None]) -> "Arm":
        return replace(self, **{key: change(getattr(self, key)) for key in ARM_PATHS})

    @property
    def parts(self) -> frozenset[Part]:
        """The parts of the runtime that it uses. Raises ValueError for an unknown name."""
        if isinstance(self.runtime, bool):
            return DEFAULT_PARTS if self.runtime else frozenset()
        for scope, held in SCOPES.items():
            if scope == self.runtime:
                return held
        if isinstance(self.runtime, tuple) and self.runtime and set(self.runtime) <= set(Part):
            return frozenset(map(Part, self.runtime))
        raise ValueError(
            f"give true, a scope ({', '.join(SCOPES)}) or a list of parts ({', '.join(Part)})."
        )


class Suite(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    repo: ShortText = "."
    commit: ShortText = "HEAD"
    snapshot: bool = False
    agent: Agent = CLAUDE_CODE.agent
    model: ShortText
    repeats: Annotated[int, Meta(ge=1, le=999)] = 3
    measure: Text = "cost"
    allowed_tools: tuple[ShortText, ...] = ("Bash", "Read", "Edit", "Write", "Glob", "Grep")
    tasks: Annotated[tuple[Task, ...], Meta(max_length=5_000)] = field(default=(), name="task")
    arms: Annotated[tuple[Arm, ...], Meta(max_length=50)] = field(default=(), name="arm")
    """The arms besides the baseline, which is always run."""


def load_suite(path: Path) -> Suite:
    """Read a suite, making its paths absolute. They are relative to the suite's folder."""
    suite, folder = read_toml(path, Suite), path.absolute().parent

    def absolute(given: str | None) -> str | None:
        return given and os.path.realpath(folder / os.path.expanduser(given))

    tasks = tuple(replace(task, gold_patch=absolute(task.gold_patch)) for task in suite.tasks)
    arms = tuple(arm.with_paths(absolute) for arm in suite.arms)
    return replace(suite, repo=absolute(suite.repo), tasks=tasks, arms=arms)


def starter_suite(repo: Path, file: Path) -> str:
    """Return the text of a first suite, with a guess at how the repository's tests are run."""
    guesses = (guess for pattern, guess in _GATE_GUESSES.items() if any(repo.glob(pattern)))
    gate, setup = next(guesses, _NO_GUESS)
    return Template((TEMPLATES / "suite.toml").read_text("utf-8")).substitute(
        file=" ".join(file.name.split()),
        repo=_quoted(os.path.relpath(repo.resolve(), file.resolve().parent)),
        gate=_quoted(gate),
        setup=f"{_quoted(setup):<26} # runs first, in each fresh worktree",
        placeholder=PLACEHOLDER,
    )


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
