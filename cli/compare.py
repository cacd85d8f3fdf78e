"""`ctx-stats compare`: two cohorts of everyday sessions, side by side."""

import argparse
from functools import partial

from ..queries.compare import SplitRequest, compare_sessions
from ..queries.times import start_of
from ..views.compare_screen import comparison_entry, show_choices, show_comparison
from ..views.terminal import Screen
from . import options
from .console import read_store, show_nothing

EPILOG = """\
A tag or model is compared with all other sessions, or with a second one.
Only --trial is an experiment. The rest show correlation, not cause."""


def configure(parser: argparse.ArgumentParser) -> None:
    add_splits(parser, "a plugin or MCP server", local=True)
    options.add_filters(parser)
    options.add_json(parser)


def add_splits(parser: argparse.ArgumentParser, plugin: str, *, local: bool) -> None:
    """Add the ways to split the sessions. Only `local` sessions have tags and trials."""
    add = parser.add_mutually_exclusive_group().add_argument
    add_sides = partial(add, nargs="+", action="extend", type=options.name)
    add("--plugin", type=options.name, metavar="NAME", help=f"with {plugin}, and without")
    add("--date", type=start_of, metavar="WHEN", help="since then, and before")
    if local:
        add_sides("--tag", metavar="KEY=VALUE", help="with a tag from `annotate`")
    add_sides("--model", metavar="NAME", help="on a model; a part of its name will do")
    add("--handoff", action="store_true", help="with a handoff received, and without")
    if local:
        text = "the result so far of `bench trial`"
        add("--trial", type=options.name, metavar="PLUGIN", help=text)
    parser.add_argument("--all", action="store_true", help="every signal that has a value")


def run(args: argparse.Namespace) -> None:
    request = SplitRequest(
        plugin=args.plugin,
        date=args.date,
        tags=args.tag or (),
        models=args.model or (),
        trial=args.trial,
        handoff=args.handoff,
    )
    with read_store() as store:
        filters = options.filters_of(args, store.db)
        report = compare_sessions(store.db, filters, request)
    if args.json:
        store.print_json(**comparison_entry(report.comparison, report.fits))
    elif report.comparison:
        labels = report.project_labels
        show_comparison(Screen(), report.comparison, report.fits, labels, everything=args.all)
    elif report.sessions:
        show_choices(Screen(), report.sessions, report.fits)
    else:
        show_nothing(filters.is_narrowed)
