"""`ctx-stats eval calibrate`: score a sample yourself, and see how far each judge agrees."""

import argparse
from contextlib import suppress

from ctxstats.cli import options

_EPILOG = """\
It draws a tenth of each judge's scores, and shows you the rubric and the text
that the judge read, but not its score. With no terminal it prints the sample,
and --score takes your answers. It asks no model."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
    add = parser.add_argument
    add("--signal", action="append", metavar="SIGNAL", help="only this judge; may be repeated")
    add("--at-least", type=int, default=0, metavar="N", help="draw more, if a tenth is under N")
    add("--score", nargs="+", action="extend", type=_given, metavar="ID=SCORE", help="your own")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from ctxstats.cli.eval.calibrating import calibrate

    return calibrate(args)


def score_of(text: str) -> float | None:
    """Written as 0.75, 0,75 or 3/4."""
    above, slash, below = text.replace(",", ".").partition("/")
    with suppress(ValueError, ZeroDivisionError):
        if 0 <= (score := float(above) / float(below if slash else 1)) <= 1:
            return score
    return None


def _given(text: str) -> tuple[str, float]:
    case, _, written = text.partition("=")
    if (score := score_of(written)) is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not ID=SCORE, with a score from 0 to 1")
    return case.strip(), score
