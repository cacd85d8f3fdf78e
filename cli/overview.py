"""A bare `ctx-stats`: the total and the best change, what runs now, limits and the week."""

import argparse
import time

from ..core.paths import Paths
from ..core.stages import Stage
from ..queries.best_change import history_total
from ..queries.overview import current_overview
from ..views.json_output import history_json, overview_json
from . import options
from .console import is_recording, new_screen, read_store, show_nothing
from .savings import ThisMachine


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_project(parser)
    options.add_json(parser)
    parser.set_defaults(since=None, until=None)


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    with read_store(paths, Stage.TOTALS) as store:
        filters = options.filters_of(args, store.db)
        overview = current_overview(store.db, filters, paths, time.time())
        total = history_total(store.db, filters, paths, ThisMachine(), overview.now)
        if args.json:
            store.print_json(history=history_json(total), **overview_json(overview))
        elif overview.latest:
            from ..views.overview_screen import show_overview

            screen = new_screen()
            show_overview(screen, total, overview, overview.latest, store.short_id, is_recording())
        else:
            show_nothing(filters.is_narrowed)
