"""`ctx-stats runtime enable`: turn parts on, for the user or for one project."""

import argparse
from pathlib import Path

from ctxstats.clients.claude import hook_support
from ctxstats.core.config import load_config
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.daemon import control
from ctxstats.doctor.runtime import limits
from ctxstats.hooks.install import hook_entries, registration, scope, script_files
from ctxstats.hooks.install.installed_projects import chosen_scope
from ctxstats.runtime import switches
from ctxstats.runtime.installation import ClientSetup, add_arguments, settings_file, target_projects
from ctxstats.runtime.parts import DEFAULT_PARTS, SCOPES, UNSCOPED, Part, format_parts
from ctxstats.runtime.server_control import wait_until_listening
from ctxstats.runtime.workspace import Workspace
from ctxstats.views.terminal import Screen
from msgspec.structs import replace

_NO_SANDBOX = (
    "ctx_execute runs code as you, and is no sandbox. Your deny rules hold for its shell "
    "commands, but can't hold inside Python or JavaScript, so it is never pre-approved: "
    "Claude Code asks you as it does for any MCP tool."
)


def configure(parser: argparse.ArgumentParser) -> None:
    add_arguments(parser, f"default: {format_parts(DEFAULT_PARTS)}")
    parser.add_argument(
        "--scope",
        choices=SCOPES,
        metavar="SCOPE",
        help=f"{', '.join(SCOPES)}: turn its parts on, and the others off",
    )


def run(args: argparse.Namespace) -> int:
    paths = Paths.from_environment()
    projects = target_projects(args.project, paths)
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
    return 0


def _enable(args: argparse.Namespace, paths: Paths, project: Path | None) -> None:
    config, earlier, version = (
        load_config(paths),
        switches.load(paths),
        hook_support.installed_version(),
    )
    if args.scope:
        parts = (earlier.of(project) & UNSCOPED) | SCOPES[args.scope] | frozenset(args.parts)
    else:
        parts = earlier.of(project) | (frozenset(args.parts) or DEFAULT_PARTS)
    state = earlier.with_parts(project, parts)
    wiring = ClientSetup(paths, state, project, version)
    wiring.check()

    screen = Screen()
    paths.create()
    _record(screen, paths, project, version)
    switches.save(paths, state)
    wiring.connect()
    control.start(paths)
    answering = wait_until_listening(paths)

    where = f"in {project}" if project else "in every project"
    screen.line(f"The runtime is on {where}: {format_parts(parts)}.", "bold")
    if dropped := earlier.of(project) - parts:
        screen.line(f"Outside that scope, and so turned off: {format_parts(dropped)}.")
    screen.line(f"Its hooks are in {wiring.file}. New sessions will have it.")
    if project is None and state.projects:
        screen.line(f"These projects keep switches of their own: {', '.join(state.projects)}")
    if Part.TOOLS in parts:
        screen.line()
        screen.line(_NO_SANDBOX)
    notes = limits(Workspace.at(project or Path.cwd(), paths, config), parts, version)
    notes += [] if answering else [f"It does not answer yet. See {paths.log}."]
    for note in notes:
        screen.line()
        screen.line(f"Note: {note}")


def _record(
    screen: Screen, paths: Paths, project: Path | None, version: hook_support.Version | None
) -> None:
    """The recorder's hook is what starts the daemon, which the runtime's hooks ask."""
    chosen = replace(chosen_scope(paths), stopped=False)
    if not chosen.everywhere:
        chosen = chosen.with_project(project) if project else replace(chosen, everywhere=True)
    scope.save(paths, chosen)
    script_files.install_recorder(paths, control.launch_command(paths))
    if not any(registration.has_hook(settings_file(each)) for each in (None, project)):
        wanted = hook_entries.handlers(script_files.hook_command(paths), version)
        registration.register(paths, settings_file(project), wanted)
        screen.line("The runtime needs the recorder, so that is now installed too.")
