"""`ctx-stats bench judge`: the verdicts and the report for runs that were made elsewhere."""

import argparse
from pathlib import Path

from .. import options
from . import reporting

EPILOG = """\
Each row is a run, with the columns task, arm, repeat, passed and cost_usd. Any
other column of numbers is compared too. An arm's run is paired with the
baseline's of the same task and repeat."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE.csv", help="a table of runs")
    text = "the arm to compare with (default: `baseline`, or else `control`)"
    add("--baseline", type=options.name, metavar="NAME", help=text)
    text = "the column that decides, in which less is better (default: cost_usd)"
    add("--measure", type=options.name, metavar="COLUMN", help=text)
    reporting.add_options(parser)


def run(args: argparse.Namespace) -> None:
    from ...bench.outside_runs import judge

    reporting.write_report(args, lambda: judge(args.file, args.baseline, args.measure))
