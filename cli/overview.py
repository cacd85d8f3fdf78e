"""A bare `ctx-stats`: what runs now, usage limits, the week, and what to look into."""

import argparse
import time

from ..core.paths import Paths
from ..queries.overview import current_overview
from ..views.json_output import overview_json
from . import options
from .console import is_recording, new_screen, read_store, show_nothing


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_project(parser)
    options.add_json(parser)
    parser.set_defaults(since=None, until=None)


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    with read_store(paths) as store:
        filters = options.filters_of(args, store.db)
        overview = current_overview(store.db, filters, paths, time.time())
        if args.json:
            store.print_json(**overview_json(overview))
        elif overview.latest:
            from ..views.overview_screen import show_overview

            show_overview(new_screen(), overview, overview.latest, store.short_id, is_recording())
        else:
            show_nothing(filters.is_narrowed)
