"""`ctx-stats compare`: two cohorts of everyday sessions, side by side."""

import argparse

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
    splits_by = parser.add_mutually_exclusive_group()
    add = splits_by.add_argument
    add(
        "--plugin",
        type=options.name,
        metavar="NAME",
        help="with a plugin or MCP server, and without",
    )
    add("--date", type=start_of, metavar="WHEN", help="since then, and before")
    options.add_sides(splits_by, "--tag", "KEY=VALUE", "with a tag from `annotate`")
    options.add_sides(splits_by, "--model", "NAME", "on a model; a part of its name will do")
    add("--handoff", action="store_true", help="with a handoff received, and without")
    add("--trial", type=options.name, metavar="PLUGIN", help="the result so far of `bench trial`")
    parser.add_argument("--all", action="store_true", help="every signal that has a value")
    options.add_filters(parser)
    options.add_json(parser)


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
