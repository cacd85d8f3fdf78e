"""`ctx-stats eval responses`: answers with a plugin and without, scored by its rubric."""

import argparse
from pathlib import Path

from ...core.userfiles import read_toml
from ...evals.thresholds import validate_thresholds
from .reporting import add_report_options, print_report

_FILES = {
    "--prompts": "labelled prompts, as JSON lines",
    "--baseline": "the responses without the plugin",
    "--guarded": "the responses with it",
    "--rubric": "TOML: the lens, the classes and the overclaims",
}


def configure(parser: argparse.ArgumentParser) -> None:
    for flag, meaning in _FILES.items():
        parser.add_argument(flag, type=Path, required=True, metavar="FILE", help=meaning)
    add_report_options(parser)


def run(args: argparse.Namespace) -> int:
    from ...evals.responses.rubric import Rubric
    from ...evals.responses.scoring import COUNTS, SHARES, score_files
    from ...evals.responses.summary import summarise_responses

    validate_thresholds(args.thresholds, SHARES, COUNTS)
    rubric = read_toml(args.rubric, Rubric)
    cases = score_files(rubric, args.prompts, args.baseline, args.guarded)
    return print_report(args, summarise_responses(rubric, cases), args.thresholds)
