"""`ctx-stats bench report`: a benchmark's verdicts and their evidence."""

import argparse
from pathlib import Path

from . import reporting


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="DIR", help="the --out of `bench run`")
    reporting.add_options(parser)


def run(args: argparse.Namespace) -> None:
    from ...bench.result_files import load_aggregate

    reporting.write_report(args, lambda: load_aggregate(args.results))
