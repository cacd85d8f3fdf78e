"""`ctx-stats runtime disable`: turn parts off, for the user or for one project."""

import argparse

from ...core.config import load_config
from ...core.paths import Paths
from ...runtime.degraded import limitations
from ...runtime.installation import disable, projects_to_disable
from ...runtime.screens import show_disabled
from .arguments import add_part_arguments, project_of


def configure(parser: argparse.ArgumentParser) -> None:
    add_part_arguments(parser, "default: all")


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    named = None if args.project is None else project_of(args.project, paths)
    for project in projects_to_disable(named, paths):
        change = disable(paths, project, args.parts)
        parts, version = change.parts, change.client_version
        show_disabled(change, limitations(parts, load_config(paths), version) if parts else [])
