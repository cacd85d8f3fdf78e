"""`ctx-stats runtime status`: which parts are on here, and whether they can work."""

import argparse
from pathlib import Path

from ctxstats.cli import options
from ctxstats.cli.console import print_json
from ctxstats.clients.claude import hook_support
from ctxstats.core.config import load_config
from ctxstats.core.paths import Paths
from ctxstats.core.sanitize import sanitize
from ctxstats.doctor.runtime import faults, limits
from ctxstats.runtime import switches
from ctxstats.runtime.installation import project_of
from ctxstats.runtime.parts import SCOPES, SUMMARIES, Part, format_parts, scope_of
from ctxstats.runtime.server_control import is_listening
from ctxstats.runtime.workspace import Workspace
from ctxstats.views.terminal import Column, Screen
from rich.text import Text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--project", nargs="?", const=".", default=".", metavar="FOLDER", help="default: this one"
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    paths = Paths.from_environment()
    project, state = project_of(args.project, paths), switches.load(paths)
    workspace, parts = Workspace.at(project, paths, load_config(paths)), state.of(project)
    version = hook_support.installed_version() if parts else None
    broken = faults(workspace, version) if parts else []
    lacking = limits(workspace, parts, version) if parts else []
    set_for = "project" if str(project) in state.projects else "user"
    elsewhere = [name for name, own in state.projects.items() if own and Path(name) != project]
    if args.json:
        print_json(
            enabled=bool(parts),
            project=sanitize(str(project)),
            set_for=set_for,
            plugin_scope=scope_of(parts) if parts else None,
            parts={part.value: part in parts for part in Part},
            answering=is_listening(paths),
            faults=[
                {"problem": sanitize(each.problem), "fix": sanitize(each.fix)} for each in broken
            ],
            degraded=list(map(sanitize, lacking)),
            other_projects=list(map(sanitize, elsewhere)),
        )
        return 0

    screen = Screen()
    if set_for == "project":
        where = f" in {project}, by that project's own switches"
    else:
        where = " here" if state.projects else " in every project" if parts else ""
    screen.line(f"The runtime is {'on' if parts else 'off'}{where}.", "bold")
    if parts:
        without = format_parts(SCOPES[scope_of(parts)] - parts)
        screen.line(f"Its scope is {scope_of(parts)}{without and f', without {without}'}.")
    screen.line()
    rows = [(part, "on" if part in parts else "off", SUMMARIES[part]) for part in Part]
    screen.table([Column(""), Column(""), Column("", least=20, style="dim")], rows)
    screen.line()
    for fault in broken:
        screen.block("BROKEN", [fault.problem, Text(sanitize(fault.fix), "bold")], style="red")
    screen.block("DEGRADED", lacking, style="yellow")
    screen.block("ALSO ON IN", elsewhere)
    if parts:
        screen.next_step("What it costs   ", "ctx-stats plugins")
        screen.next_step("Whether it helps", "ctx-stats bench trial runtime")
    else:
        option = " --project" if set_for == "project" else ""
        screen.next_step("Turn it on", f"ctx-stats runtime enable{option}")
    return 0
