"""`ctx-stats advise`: recurring waste by cost, and a plugin of recipes against it."""

import argparse
import os
from pathlib import Path
from sqlite3 import Connection

from msgspec.structs import asdict, replace

from ..bench.advice.plugin import generate_plugin, is_generated
from ..bench.advice.ranking import rank
from ..signals.report import Report
from ..store.filters import Filters
from ..store.sessions import list_sessions, load_report
from ..views.advice import show_plugin, show_ranking
from ..views.listings import show_nothing
from ..views.numbers import counted
from ..views.sharing import shareable
from ..views.terminal import Screen
from . import options
from .asking import Answering, answering, is_recording, warn

_ON_SCREEN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        type=Path,
        metavar="DIR",
        help="write a Claude Code plugin of recipes against this waste, and the same for Codex",
    )
    options.add_filters(parser)
    options.add_limit(parser, f"how many on the screen (default: {_ON_SCREEN})")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    with answering() as store:
        filters = options.filters_of(args, store.db)
        reports, left_out = _own_sessions(store.db, filters)
        screen = Screen()
        if not (reports or left_out or args.json):
            show_nothing(screen, recording=is_recording(), filtered=filters != Filters())
        elif args.plugin:
            _generate(args, store, reports, left_out)
        elif args.json:
            store.print_json(**asdict(rank(reports)), sessions_left_out=left_out)
        else:
            show_ranking(screen, rank(reports), args.limit or _ON_SCREEN, store.short_id)
        if left_out and not args.json:
            screen.note(f"Left out: {counted(left_out, 'session')} of benchmarks or plugins.")
    return 0


def _own_sessions(db: Connection, filters: Filters) -> tuple[list[Report], int]:
    """The user's everyday sessions, and how many others matched."""
    sessions = list_sessions(db, filters)
    reports = (load_report(db, each.id) for each in sessions if not each.helper_of)
    # Advice needs none of the readings, which are most of a report's memory.
    own = [replace(each, signals={}) for each in reports if "bench" not in each.details.tags]
    return own, len(sessions) - len(own)


def _generate(
    args: argparse.Namespace, store: Answering, reports: list[Report], left_out: int
) -> None:
    folder = Path(os.path.abspath(os.path.expanduser(args.plugin)))
    shared = [shareable(each, f"session-{n}") for n, each in enumerate(reports, start=1)]
    generated = generate_plugin(shared, folder)
    if args.json:
        store.print_json(
            sessions=len(shared),
            sessions_left_out=left_out,
            folder=str(folder) if generated.recipes else None,
            plugin=generated,
        )
    else:
        show_plugin(Screen(), generated, folder, len(shared))
    if not generated.recipes and is_generated(folder):
        warn(f"{folder} still holds the plugin that was generated earlier.")
