"""`ctx-stats config`: each setting, its value and where that came from, and the paths in use."""

import argparse

from ..core.config import load_config
from ..core.paths import Paths
from ..queries.configuration import list_paths, list_settings
from ..views.config_screen import show_configuration
from ..views.terminal import Screen
from . import options
from .console import print_json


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
