"""`ctx-stats runtime disable`: turn parts off, for the user or for one project."""

import argparse

from ctxstats.cli.runtime import add_part_arguments
from ctxstats.core.config import load_config
from ctxstats.core.paths import Paths
from ctxstats.runtime.degraded import limitations
from ctxstats.runtime.installation import disable, projects_to_disable
from ctxstats.runtime.screens import show_disabled


def configure(parser: argparse.ArgumentParser) -> None:
    add_part_arguments(parser, "default: all")


def run(args: argparse.Namespace) -> int:
    paths = Paths.from_environment()
    for project in projects_to_disable(args.project, paths):
        change = disable(paths, project, args.parts)
        parts, version = change.parts, change.client_version
        show_disabled(change, limitations(parts, load_config(paths), version) if parts else [])
    return 0
