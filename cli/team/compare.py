"""`ctx-stats team compare`: two cohorts of the team's sessions, side by side."""

from collections.abc import Sequence
from ctxstats.cli import options
from ctxstats.cli.console import print_json
from ctxstats.cli.team.server_options import add_team_filters
from ctxstats.cli.team.server_options import open_scanner
from ctxstats.cli.team.server_options import show_nothing
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import counted
from ctxstats.queries.times import start_of
from ctxstats.stats.cohort_comparison import compare
from ctxstats.stats.cohort_comparison import fit_by_strategy
from ctxstats.stats.cohort_sums import LeftOut
from ctxstats.team.clickhouse import compare_query
from ctxstats.team.clickhouse.scanner import Scanner
from ctxstats.views.compare_screen import comparison_entry
from ctxstats.views.compare_screen import show_comparison
from ctxstats.views.cost_text import marked_money
from ctxstats.views.team_screen import show_choices
from ctxstats.views.terminal import Screen
import argparse

_EPILOG = """\
A model is set against all other sessions, or against a second one.
This shows what went together, not why. Tags and trials stay on each machine."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    splits_by = parser.add_mutually_exclusive_group()
    add = splits_by.add_argument
    add("--plugin", type=options.name, metavar="NAME", help="with a public plugin, and without")
    add("--date", type=start_of, metavar="WHEN", help="since then, and before")
    options.add_sides(splits_by, "--model", "NAME", "on a model; a part of its name will do")
    add("--handoff", action="store_true", help="with a handoff received, and without")
    parser.add_argument("--all", action="store_true", help="every signal that has a value")
    add_team_filters(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    if len(args.model or ()) > 2:
        raise UserError("A comparison has two sides. Name one model, or two.")
    with open_scanner(args) as scanner:
        division = _division(args, scanner)
        depth = compare_query.Depth.ALL if args.all or args.json else compare_query.Depth.LEADING
        groups = compare_query.gather(scanner, division, depth)
        sessions = sum(group.about["sessions"] for group in compare_query._cohort_groups(groups))
        comparison = None
        if division and sessions:
            comparison = compare(compare_query._make_cohorts(scanner, groups, division))
            comparison.warnings += _uncharged(groups) + _unmarked(groups)
    fits = fit_by_strategy(compare_query._fits_by_strategy(groups))
    if args.json:
        print_json(**comparison_entry(comparison, fits))
    elif comparison:
        show_comparison(Screen(), comparison, fits, {}, everything=args.all)
    elif sessions:
        show_choices(Screen(), sessions, fits)
    else:
        show_nothing(Screen(), args)
    return 0


def _division(args: argparse.Namespace, scanner: Scanner) -> compare_query.SqlSplit | None:
    if args.plugin:
        return compare_query.by_plugin(args.plugin)
    if args.date is not None:
        return compare_query.by_date(args.date)
    if args.model:
        return compare_query.by_model(scanner, args.model)
    return compare_query.by_handoff() if args.handoff else None


def _uncharged(groups: Sequence[compare_query._Group]) -> list[str]:
    """One machine's `compare` charges a helper to the session before it. No row says which."""
    helpers = [group.about for group in groups if group.place == LeftOut.HELPER]
    cost = sum(about["cost_usd"] for about in helpers)
    shown = marked_money(cost, any(about["unpriced"] for about in helpers))
    warning = f"Sessions that plugins and benchmarks ran cost {shown}, on neither side here."
    return [warning] if cost else []


def _unmarked(groups: Sequence[compare_query._Group]) -> list[str]:
    sides = (compare_query._ARM, compare_query._BASELINE)
    count = sum(group.about["unmarked"] for group in groups if group.place in sides)
    sessions = counted(count, "session")
    warning = f"For {sessions}, the table does not say whether the cost is a lower bound."
    return [warning] if count else []
