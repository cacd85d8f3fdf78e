"""What `eval responses` and `eval corpus` share: thresholds, formats and the exit code."""

from __future__ import annotations

import argparse
import math
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ...evals.thresholds import Threshold, check_threshold
from ..console import print_json, warn
from ..options import add_format
from ..output import replace_user_file

if TYPE_CHECKING:
    from ...evals.formats import EvalReport


def add_report_options(parser: argparse.ArgumentParser) -> None:
    add_format(parser, ("text", "json", "md"), "default: text")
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


def print_report(args: argparse.Namespace, report: EvalReport, thresholds: list[Threshold]) -> int:
    """Print the report, write any JUnit file, and return 1 if a threshold is missed."""
    from ...evals.formats import show_report, to_junit, to_markdown
    from ...views.terminal import Screen

    checks = [check_threshold(each, report.metrics, report.reasons) for each in thresholds]
    # The file comes first, so that CI gets it even if the pipe is closed.
    if args.junit:
        with replace_user_file(args.junit.expanduser()) as out:
            out.write(to_junit(f"eval.{args.action}", report, checks))
    if args.format == "json":
        print_json(**report.content, thresholds=checks)
    elif args.format == "md":
        sys.stdout.buffer.write(to_markdown(report, checks).encode())
    else:
        show_report(Screen(), report, checks)
    sys.stdout.flush()
    missed = [each.message for each in checks if not each.passed]
    if missed:
        warn(" ".join(missed))
    return 1 if missed else 0


def _threshold(kind: Literal["min", "max"], text: str) -> Threshold:
    metric, _, number = text.rpartition("=")
    with suppress(ValueError):
        if metric and math.isfinite(bound := float(number)):
            return Threshold(metric.strip(), kind, bound)
    raise argparse.ArgumentTypeError(f"{text!r} is not METRIC=NUMBER, with a number such as 0.9")
