"""`ctx-stats guard disable`: turn the guard off, or drop one project's own caps."""

import argparse

from ...core.paths import Paths
from ...guard import caps, installation
from ...guard.screens import show_disabled
from .. import options
from ..runtime.arguments import project_of


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_project_folder(parser, "only this project's own caps (default: all caps)")


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    project = None if args.project is None else project_of(args.project, paths)
    removed = installation.disable(paths, project)
    show_disabled(removed, str(project or caps.EVERYWHERE), caps.load(paths))
