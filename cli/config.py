"""`ctx-stats config`: each setting, its value and where that came from, and the paths in use."""

import argparse

from ctxstats.cli import options
from ctxstats.cli.console import print_json
from ctxstats.core.config import load_config
from ctxstats.core.paths import Paths
from ctxstats.queries.configuration import list_paths, list_settings
from ctxstats.views.config_screen import show_configuration
from ctxstats.views.terminal import Screen


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    config = load_config(paths)
    settings, paths_in_use = list_settings(paths, config), list_paths(paths, config)
    if args.json:
        print_json(settings=settings, paths=paths_in_use)
    else:
        show_configuration(Screen(), settings, paths_in_use)
