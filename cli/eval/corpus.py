"""`ctx-stats eval corpus`: a deterministic analyzer against labelled cases."""

import argparse
from pathlib import Path

from ...evals.thresholds import Threshold, validate_thresholds
from ..console import warn
from ..options import seconds
from .reporting import add_report_options, print_report

_ALL_PASS = Threshold("failed", "max", 0)
_SLOW_SECONDS = 5
_NAMES = {
    "--input": ("FILE", "expected.design-ir.json", "each case's input"),
    "--expected": ("FILE", "expected.analysis.json", "each case's right analysis"),
    "--label": ("KEY", "classification", "the key that is compared"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpus", type=Path, metavar="DIR", help="a folder for each case")
    add("--analyzer", required=True, metavar="COMMAND", help="gets an input's path, prints JSON")
    add("--schema", type=Path, metavar="FILE", help="a JSON Schema for the inputs")
    for flag, (metavar, default, meaning) in _NAMES.items():
        add(flag, default=default, metavar=metavar, help=f"{meaning} (default: {default})")
    add("--classes", type=_names, metavar="A,B", help="the valid classes (default: those expected)")
    add("--timeout", type=seconds, default=30, metavar="SECONDS", help="for a case (default: 30)")
    add(
        "--allow-exit",
        type=int,
        action="append",
        default=[],
        metavar="CODE",
        help="an exit code of the analyzer, besides 0, that is no crash",
    )
    add_report_options(parser)


def run(args: argparse.Namespace) -> int:
    from ...evals.corpus.analyzer import Analyzer
    from ...evals.corpus.checking import Layout, check_case, read_corpus, valid_classes
    from ...evals.corpus.schema import Schema
    from ...evals.corpus.summary import SHARES, count_metrics, summarise_corpus

    cases = read_corpus(args.corpus, Layout(args.input, args.expected, args.label))
    classes = valid_classes(cases, args.classes, args.label)
    validate_thresholds(args.thresholds, SHARES, count_metrics(classes))
    analyzer = Analyzer(args.analyzer, args.timeout, args.allow_exit)
    schema = Schema(args.schema) if args.schema else None
    results = []
    for case in cases:
        results.append(result := check_case(case, analyzer, schema, args.label, classes))
        # An analyzer that always hangs would otherwise leave a long silence.
        if result.error and result.seconds > _SLOW_SECONDS:
            warn(f"{result.id}: {result.error}")
    return print_report(args, summarise_corpus(results, classes), args.thresholds or [_ALL_PASS])


def _names(text: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))
