"""`ctx-stats runtime plan`: a recorded session's plan, and how the work moved through it."""

import argparse

from msgspec.structs import asdict

from ...core.paths import Paths
from ...runtime.screens import show_plan
from ...runtime.session.plan_timeline import plan_timeline
from ...views.json_output import timed_entry
from .. import options
from ..console import read_store


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_session(parser)
    parser.add_argument("--version", type=int, metavar="N", help="default: the latest")
    options.add_filters(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    with read_store(paths) as store:
        name = options.chosen_session(args.session, args, store.db)
        store.complete(name)
        plan, short = plan_timeline(store.db, name, paths), store.short_id(name)
        shown = plan.version(args.version, short)
        if args.json:
            lists = {key: list(map(timed_entry, value)) for key, value in asdict(plan).items()}
            store.print_json(session_id=name, plan=shown and timed_entry(shown), **lists)
        else:
            show_plan(plan, shown, short)
