"""The suite file: its tasks and arms, and reading it.

templates/suite.toml explains every key.
"""

import os
from collections.abc import Callable
from pathlib import Path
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
CommitId = Annotated[str, Meta(pattern=r"\A[0-9a-f]{7,64}\Z")]
"""Not a branch, which could move between resumes."""
Seconds = Annotated[float, Meta(gt=0, le=86_400)]

TEMPLATES = Path(__file__).with_name("templates")
ARM_PATHS = {"plugin_dir": "folder", "mcp_config": "file", "settings": "file"}
PLACEHOLDER = "EDIT ME"
"""Marks what only the user can write. A suite that still has it is refused."""


class Task(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    id: str
    prompt: Text
    gate: Text
    commit: CommitId | None = None
    """Where it starts, if not at the suite's commit."""
    solution: CommitId | None = None
    """A commit that does the task. The start gets its tests, and the rest is the gold patch."""
    dependencies: Annotated[tuple[ShortText, ...], Meta(max_length=1_000)] = ()
    """Folders to copy from the user's checkout."""
    env: dict[str, str] = {}
    setup: Text | None = None
    protected: tuple[ShortText, ...] | None = None
    """Patterns as in .gitignore. None means the tests and their configuration."""
    also_protected: tuple[ShortText, ...] = ()
    gold_patch: ShortText | None = None
    junit: ShortText | None = None
    attempts: Annotated[int, Meta(ge=1, le=20)] = 1
    timeout: Seconds = 900
    relevant_files: tuple[ShortText, ...] = ()


class Arm(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    guidance: Text | None = None
    plugin: ShortText | None = None
    """An installed plugin or a folder, which each run gets a copy of. See `arm_plugin`."""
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

    @property
    def has_only_own_starts(self) -> bool:
        """Whether no task starts at `commit`."""
        return all(task.commit for task in self.tasks)


def is_path(plugin: str | None) -> bool:
    """Return whether a plugin is given by its folder, and not by its name."""
    return plugin is not None and ("/" in plugin or plugin.startswith((".", "~")))


def load_suite(path: Path) -> Suite:
    """Read a suite, making its paths absolute. They are relative to the suite's folder."""
    suite, folder = read_toml(path, Suite), path.absolute().parent

    def absolute(given: str | None) -> str | None:
        return given and os.path.realpath(folder / os.path.expanduser(given))

    tasks = tuple(replace(task, gold_patch=absolute(task.gold_patch)) for task in suite.tasks)
    arms = tuple(arm.with_paths(absolute) for arm in suite.arms)
    arms = tuple(replace(a, plugin=absolute(a.plugin)) if is_path(a.plugin) else a for a in arms)
    return replace(suite, repo=absolute(suite.repo), tasks=tasks, arms=arms)
