"""What `eval responses` and `eval corpus` share: thresholds, formats and the exit code."""

import argparse
import math
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ...evals.thresholds import Threshold, check_threshold
from ..console import new_screen, warn
from ..output import replace_user_file

if TYPE_CHECKING:
    from ...evals.formats import EvalReport


def add_report_options(parser: argparse.ArgumentParser) -> None:
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--format", choices=("text", "json", "md"), help="default: text")
    forms.add_argument(
        "--json", dest="format", action="store_const", const="json", help="print one JSON object"
    )
    for kind, side in (("min", "below"), ("max", "above")):
        parser.add_argument(
            f"--{kind}",
            dest="thresholds",
            action="append",
            default=[],
            type=partial(_threshold, kind),  # type: ignore[arg-type]
            metavar="METRIC=N",
            help=f"exit 1 if the metric is {side} N; may be repeated",
        )
    parser.add_argument("--junit", type=Path, metavar="PATH", help="also write JUnit XML")


def print_report(
    args: argparse.Namespace, report: "EvalReport", thresholds: list[Threshold]
) -> int:
    """Print the report, write any JUnit file, and return 1 if a threshold is missed."""
    from ...evals.formats import show_report, to_junit, to_markdown
    from ...views.json_output import json_document

    checks = [check_threshold(each, report.metrics, report.reasons) for each in thresholds]
    # The file comes first, so that CI gets it even if the pipe is closed.
    if args.junit:
        with replace_user_file(args.junit.expanduser()) as out:
            out.write(to_junit(f"eval.{args.action}", report, checks))
    if args.format == "json":
        sys.stdout.buffer.write(json_document(**report.content, thresholds=checks))
    elif args.format == "md":
        sys.stdout.buffer.write(to_markdown(report, checks).encode())
    else:
        show_report(new_screen(), report, checks)
    sys.stdout.flush()
    missed = [each.message for each in checks if not each.passed]
    if missed:
        warn(" ".join(missed))
    return 1 if missed else 0


def _threshold(kind: Literal["min", "max"], text: str) -> Threshold:
    metric, _, number = text.rpartition("=")
    try:
        if metric and math.isfinite(bound := float(number)):
            return Threshold(metric.strip(), kind, bound)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not METRIC=NUMBER, with a number such as 0.9")
