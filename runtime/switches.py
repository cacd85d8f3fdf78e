"""Which parts are on. It is stored in the state folder, so no repository can turn a part on."""

import json
import os
from pathlib import Path

import msgspec
from msgspec import Struct

from ..core.errors import UserError
from ..core.files import write_private
from ..core.paths import Paths, make_private_folder
from .parts import Part
from .workspace import Workspace

OFF_VARIABLE = "CTX_STATS_RUNTIME"
"""Setting this variable to `off` turns every part off for one session."""


class Switches(Struct, frozen=True):
    user: frozenset[Part] = frozenset()
    projects: dict[str, frozenset[Part]] = {}
    """Each project's own parts, by main work tree. They replace the user's."""

    def of(self, project: Path | None) -> frozenset[Part]:
        """Return the parts that are on in a project or, for None, by default."""
        return self.user if project is None else self.projects.get(str(project), self.user)

    def with_parts(self, project: Path | None, parts: frozenset[Part]) -> "Switches":
        """Return a copy in which a project or, for None, the user has these parts."""
        if project is None:
            return Switches(parts, self.projects)
        others = {name: own for name, own in self.projects.items() if name != str(project)}
        # A project that is off while the default is off too needs no entry.
        return Switches(self.user, others | {str(project): parts} if parts or self.user else others)

    @property
    def anywhere(self) -> frozenset[Part]:
        return self.user.union(*self.projects.values())


class ProjectStatus(Struct, frozen=True):
    project: Path
    parts: frozenset[Part]
    has_own_switches: bool
    has_exceptions: bool  # Whether any project has switches of its own.
    also_on_in: list[str]


def status(paths: Paths, project: Path) -> ProjectStatus:
    state = load(paths)
    others = [name for name, own in state.projects.items() if own and Path(name) != project]
    is_own = str(project) in state.projects
    return ProjectStatus(project, state.of(project), is_own, bool(state.projects), others)


def enabled_parts(workspace: Workspace) -> frozenset[Part]:
    """Return the parts that are on. Call it only from a process with the session's environment."""
    return frozenset() if is_off_for_session() else load(workspace.paths).of(workspace.project)


def is_off_for_session() -> bool:
    return os.environ.get(OFF_VARIABLE) == "off"


def load(paths: Paths) -> Switches:
    try:
        # Parse with json, since a folder's name need not be valid Unicode.
        return msgspec.convert(json.loads(paths.runtime_switches.read_bytes()), Switches)
    except (FileNotFoundError, NotADirectoryError):
        return Switches()
    except ValueError as error:
        raise UserError(
            f"{paths.runtime_switches} is damaged ({error}).",
            "Delete it, then run `ctx-stats runtime enable` again.",
        ) from error


def save(paths: Paths, switches: Switches) -> None:
    if switches == Switches():
        paths.runtime_switches.unlink(missing_ok=True)
        return
    projects = {name: sorted(parts) for name, parts in switches.projects.items()}
    text = json.dumps({"user": sorted(switches.user), "projects": projects}, indent=2)
    make_private_folder(paths.state)
    write_private(paths.runtime_switches, text.encode() + b"\n")
