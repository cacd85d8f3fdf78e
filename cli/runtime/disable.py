"""`ctx-stats runtime disable`: turn parts off, for the user or for one project."""

import argparse
from pathlib import Path

from ctxstats.clients.claude import hook_support
from ctxstats.core.config import load_config
from ctxstats.core.paths import Paths
from ctxstats.runtime import switches
from ctxstats.runtime.degraded import limitations
from ctxstats.runtime.installation import ClientSetup, add_arguments, target_projects
from ctxstats.runtime.parts import Part, format_parts
from ctxstats.views.terminal import Screen


def configure(parser: argparse.ArgumentParser) -> None:
    add_arguments(parser, "default: all")


def run(args: argparse.Namespace) -> int:
    paths = Paths.from_environment()
    projects = target_projects(args.project, paths)
    if (
        args.project is None
        and None not in projects
        and (switches.load(paths).user or not projects)
    ):
        projects.append(None)
    for project in projects:
        _disable(args, paths, project)
    return 0


def _disable(args: argparse.Namespace, paths: Paths, project: Path | None) -> None:
    earlier = switches.load(paths)
    parts = earlier.of(project) - frozenset(args.parts or Part)
    state = earlier.with_parts(project, parts)
    # First: it holds at once, even if the client's settings can't be changed.
    switches.save(paths, state)
    version = hook_support.installed_version() if parts else None
    ClientSetup(paths, state, project, version).connect()

    screen = Screen()
    still_on = [name for name, own in state.projects.items() if own and project is None]
    where = f" in {project}" if project else " by default" if still_on else ""
    if parts:
        screen.line(f"The runtime is on{where} with only: {format_parts(parts)}.", "bold")
        for shortfall in limitations(parts, load_config(paths), version):
            screen.line(f"Note: {shortfall}")
    else:
        screen.line(f"The runtime is off{where}. Recording is as it was.", "bold")
    for name in still_on:
        screen.line(f"It stays on in {name}, until you disable it there with --project.")
