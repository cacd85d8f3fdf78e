"""`ctx-stats runtime enable`: turn parts on, for the user or for one project."""

import argparse
from pathlib import Path

from ...clients.claude.settings import file_for
from ...core.config import load_config
from ...core.errors import UserError
from ...core.paths import Paths
from ...daemon import control
from ...doctor.runtime_checks import find_limitations
from ...runtime.installation import enable, target_projects
from ...runtime.parts import DEFAULT_PARTS, SCOPES, format_parts
from ...runtime.screens import show_enabled
from ...runtime.server_control import wait_until_listening
from ...runtime.workspace import Workspace
from ...views.terminal import Screen
from .arguments import add_part_arguments, project_of


def configure(parser: argparse.ArgumentParser) -> None:
    add_part_arguments(parser, f"default: {format_parts(DEFAULT_PARTS)}")
    parser.add_argument(
        "--scope",
        choices=SCOPES,
        metavar="SCOPE",
        help=f"{', '.join(SCOPES)}: turn its parts on, and the others off",
    )


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    named = None if args.project is None else project_of(args.project, paths)
    projects = target_projects(named, paths)
    if not projects:
        raise UserError(
            "Only chosen projects are recorded, and none is a whole repository that still exists.",
            "Name a project with --project.",
        )
    for project in projects:
        _enable(args, paths, project)
    if args.project is None and None not in projects:
        Screen().line(
            "No other project is recorded, so it stays off there. "
            "`ctx-stats install --all-projects` would record them all."
        )


def _enable(args: argparse.Namespace, paths: Paths, project: Path | None) -> None:
    config = load_config(paths)
    change = enable(paths, project, args.parts, args.scope, control.launch_command(paths))
    control.start(paths)
    listening = wait_until_listening(paths)
    workspace = Workspace.at(project or Path.cwd(), paths, config)
    notes = find_limitations(workspace, change.parts, change.client_version)
    notes += [] if listening else [f"It does not answer yet. See {paths.log}."]
    show_enabled(change, file_for(project), notes)
