"""`ctx-stats compare`: two cohorts of everyday sessions, side by side."""

import argparse
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from sqlite3 import Connection

from ctxstats.cli import options
from ctxstats.cli.console import is_recording, read_store
from ctxstats.core.errors import UserError
from ctxstats.queries import compare as splits
from ctxstats.queries.compare import Candidate, SplitRule, load_population, split_into_cohorts
from ctxstats.queries.times import start_of
from ctxstats.stats.cohort_comparison import compare, fit_by_strategy
from ctxstats.stats.cohort_figures import fits_of
from ctxstats.store.filters import Filters
from ctxstats.store.projects import project_labels
from ctxstats.views.compare_screen import comparison_entry, show_choices, show_comparison
from ctxstats.views.listings import show_nothing
from ctxstats.views.terminal import Screen

_EPILOG = """\
A tag or model is set against all other sessions, or against a second one.
Only --trial is an experiment. The rest show what went together, not why."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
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


def run(args: argparse.Namespace) -> int:
    if len(args.tag or args.model or ()) > 2:
        raise UserError("A comparison has two sides. Name one tag or model, or two.")
    with read_store() as store, _no_collections():
        filters = options.filters_of(args, store.db)
        everyone = load_population(store.db, filters)
        division = _division(args, store.db, everyone.candidates) if everyone.candidates else None
        comparison = compare(split_into_cohorts(everyone, division)) if division else None
        fits = fit_by_strategy(fits_of(candidate.report for candidate in everyone.candidates))
        if args.json:
            store.print_json(**comparison_entry(comparison, fits))
        elif comparison:
            show_comparison(
                Screen(), comparison, fits, project_labels(store.db), everything=args.all
            )
        elif everyone.candidates:
            show_choices(Screen(), len(everyone.candidates), fits)
        else:
            show_nothing(Screen(), recording=is_recording(), filtered=filters != Filters())
    return 0


@contextmanager
def _no_collections() -> Iterator[None]:
    """Thousands of sessions are a million objects with no cycle among them."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _division(
    args: argparse.Namespace, db: Connection, candidates: list[Candidate]
) -> SplitRule | None:
    if args.plugin:
        return splits.by_plugin(candidates, args.plugin)
    if args.date is not None:
        return splits.by_date(args.date)
    if args.tag:
        return splits.by_tag(candidates, args.tag)
    if args.model:
        return splits.by_model(candidates, args.model)
    if args.trial:
        return splits.by_trial(db, candidates, args.trial)
    return splits.by_handoff() if args.handoff else None
