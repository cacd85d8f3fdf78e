"""`ctx-stats runtime status`: which parts are on here, and whether they can work."""

import argparse

from ...clients.claude import hook_support
from ...core.config import load_config
from ...core.paths import Paths
from ...core.sanitize import sanitize
from ...doctor.runtime_checks import find_faults, find_limitations
from ...runtime import switches
from ...runtime.parts import Part, scope_of
from ...runtime.screens import show_status
from ...runtime.server_control import is_listening
from ...runtime.workspace import Workspace
from .. import options
from ..console import print_json
from .arguments import project_of


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--project", nargs="?", const=".", default=".", metavar="FOLDER", help="default: this one"
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    workspace = Workspace.at(project_of(args.project, paths), paths, load_config(paths))
    status = switches.status(paths, workspace.project)
    parts = status.parts
    version = hook_support.installed_version() if parts else None
    broken = find_faults(workspace, version) if parts else []
    degraded = find_limitations(workspace, parts, version) if parts else []
    if not args.json:
        show_status(status, broken, degraded)
        return
    print_json(
        enabled=bool(parts),
        project=sanitize(str(status.project)),
        set_for="project" if status.has_own_switches else "user",
        plugin_scope=scope_of(parts) if parts else None,
        parts={part.value: part in parts for part in Part},
        answering=is_listening(paths),
        faults=[{"problem": sanitize(each.problem), "fix": sanitize(each.fix)} for each in broken],
        degraded=list(map(sanitize, degraded)),
        other_projects=list(map(sanitize, status.also_on_in)),
    )
