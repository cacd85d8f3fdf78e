"""`ctx-stats eval calibrate`: score a sample yourself, and see how far each judge agrees."""

from __future__ import annotations

import argparse
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from ...core.errors import UserError
from .. import options
from ..console import print_json, read_store
from ..deleting import has_terminal

if TYPE_CHECKING:
    from ...evals.judges.calibration import ScoreGroup
    from ...evals.judges.definitions import Judge
    from ...views.terminal import Screen

EPILOG = """\
It draws a tenth of each judge's scores, and shows you the rubric and the text
that the judge read, but not its score. With no terminal it prints the sample,
and --score takes your answers. It asks no model."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--signal", action="append", metavar="SIGNAL", help="only this judge; may be repeated")
    add("--at-least", type=int, default=0, metavar="N", help="draw more, if a tenth is under N")
    add("--score", nargs="+", action="extend", type=_own_score, metavar="ID=SCORE", help="your own")
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    from ...evals.judges.calibration import record_agreement, record_own_scores, score_groups
    from ...evals.judges.definitions import find_judges
    from ...evals.judges.screens import group_json, show_groups
    from ...views.terminal import Screen

    judges = find_judges(args.signal)
    with read_store() as store:
        groups = score_groups(store.db, judges, args.at_least)
    if not groups:
        raise UserError("There is no judged score to check. `ctx-stats eval judge` gives some.")
    screen = Screen()
    if args.score:
        record_own_scores(groups, args.score)
    elif not args.json:
        _show_sample(screen, groups)
    record_agreement(groups)
    if args.json:
        print_json(judges=list(map(group_json, groups)))
    else:
        show_groups(screen, groups, args.at_least)


def _show_sample(screen: Screen, groups: list[ScoreGroup]) -> None:
    """Show each case of the sample and, at a terminal, ask for the user's score."""
    from ...evals.judges.calibration import pending_scores, record_own_scores
    from ...evals.judges.screens import show_case

    pending = pending_scores(groups)
    for number, (judge, case) in enumerate(pending, start=1):
        screen.line(f"{number} of {len(pending)} · {judge.name} · {case.id}", "bold")
        show_case(screen, judge, case)
        if has_terminal() and sys.stdout.isatty():
            score = _ask_score(judge)
            screen.line()
            if score is None:
                return
            record_own_scores(groups, [(case.id, score)])


def _ask_score(judge: Judge) -> float | None:
    """Ask until the user gives a valid score. Return None if they stop."""
    while True:
        print(f"Your score ({judge.scale}; q stops): ", end="", flush=True)
        if not (line := sys.stdin.readline()) or line.strip().lower() == "q":
            return None
        if (score := _parse_score(line)) is not None and judge.allows(score):
            return score


def _parse_score(text: str) -> float | None:
    """Parse a score from 0 to 1, written as 0.75, 0,75 or 3/4. Return None for anything else."""
    numerator, slash, denominator = text.replace(",", ".").partition("/")
    with suppress(ValueError, ZeroDivisionError):
        if 0 <= (score := float(numerator) / float(denominator if slash else 1)) <= 1:
            return score
    return None


def _own_score(text: str) -> tuple[str, float]:
    case, _, written = text.partition("=")
    if (score := _parse_score(written)) is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not ID=SCORE, with a score from 0 to 1")
    return case.strip(), score
