"""`eval calibrate` at work: taking the user's scores blind, and reporting the agreement."""

import argparse
import sys
from collections.abc import Iterator

from ctxstats.cli.console import print_json, read_store
from ctxstats.cli.eval.calibrate import score_of
from ctxstats.cli.eval.judging import chosen_judges
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import counted
from ctxstats.core.paths import Paths
from ctxstats.evals.judges.answers import LEVELS
from ctxstats.evals.judges.calibration import Agreement, JudgedScore, ScoreGroup, score_groups
from ctxstats.evals.judges.definitions import Judge
from ctxstats.hooks.send_reports import send_reports
from ctxstats.settings.loading import Settings
from ctxstats.signals.judged import MIN_CALIBRATION_SCORES
from ctxstats.views.terminal import Screen


def calibrate(args: argparse.Namespace) -> int:
    paths, judges = Paths.from_environment(), chosen_judges(args.signal)
    with read_store(paths) as store:
        every = score_groups(store.db, Settings.load(paths).signal_config, args.at_least)
    if not (chosen := [group for group in every if group.judge in judges]):
        raise UserError("There is no judged score to check. `ctx-stats eval judge` gives some.")
    screen = Screen()
    if args.score:
        _take(args.score, chosen, paths)
    elif not args.json:
        _go_through(screen, chosen, paths)
    send_reports(paths, [mark for group in chosen for mark in group.marks()])
    if args.json:
        print_json(judges=list(map(_entry, chosen)))
        return 0
    for group in chosen:
        screen.line(f"{group.judge.name} · {group.model} · rubric {group.rubric}", "bold")
        for line in _described(group):
            screen.line(line, indent=2)
    if left := [case for group in chosen for case in group.pending()]:
        more = f" --at-least {args.at_least}" if args.at_least else ""
        screen.line()
        screen.next_step("Give yours:", f"ctx-stats eval calibrate{more} --score {left[0].id}=…")
    return 0


def _pending(chosen: list[ScoreGroup]) -> list[tuple[Judge, JudgedScore]]:
    return [(group.judge, case) for group in chosen for case in group.pending()]


def _take(given: list[tuple[str, float]], chosen: list[ScoreGroup], paths: Paths) -> None:
    """All of them, or none."""
    waiting = {case.id: (judge, case) for judge, case in _pending(chosen)}
    reports = []
    for name, score in given:
        if name not in waiting:
            raise UserError(
                f"Nothing was recorded: '{name}' is not in the sample, or has its score already."
            )
        judge, case = waiting.pop(name)
        if not _is_allowed(judge, score):
            raise UserError(f"Nothing was recorded: the score of '{name}' is {_scale(judge)}.")
        case.own_score = score
        reports.append(case.report())
    send_reports(paths, reports)


def _go_through(screen: Screen, chosen: list[ScoreGroup], paths: Paths) -> None:
    pending = _pending(chosen)
    for number, (judge, case) in enumerate(pending, start=1):
        screen.line(f"{number} of {len(pending)} · {judge.name} · {case.id}", "bold")
        _show_case(screen, judge, case)
        if sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
            case.own_score = _asked(judge)
            screen.line()
            if case.own_score is None:
                return
            send_reports(paths, [case.report()])


def _show_case(screen: Screen, judge: Judge, case: JudgedScore) -> None:
    for name, passages in case.material.sections.items() if case.material else ():
        if not passages:
            continue
        screen.line()
        screen.line(name.upper(), "bold cyan")
        for passage in passages:
            screen.line(passage.source, "dim", indent=2)
            screen.line(passage.text, indent=4)
    screen.line()
    screen.line("RUBRIC", "bold cyan")
    screen.line(judge.rubric, indent=2)
    screen.line()


def _asked(judge: Judge) -> float | None:
    """None to stop."""
    while True:
        print(f"Your score ({_scale(judge)}; q stops): ", end="", flush=True)
        if not (line := sys.stdin.readline()) or line.strip().lower() == "q":
            return None
        if (score := score_of(line)) is not None and _is_allowed(judge, score):
            return score


def _is_allowed(judge: Judge, score: float) -> bool:
    return judge.counts_claims or score in LEVELS


def _scale(judge: Judge) -> str:
    return "such as 3/4" if judge.counts_claims else "one of " + ", ".join(map(str, LEVELS))


def _described(group: ScoreGroup) -> Iterator[str]:
    if agreement := group.agreement():
        yield from _agreed(agreement, len(group.cases))
    else:
        sample = f"{group.sample_size}, from {counted(len(group.cases), 'score')}"
        yield f"You have scored {len(group.scored)} of a sample of {sample}."
    if group.unreadable:
        yield (
            f"{counted(group.unreadable, 'score')} can't be drawn: the text or the rubric has "
            "changed since, or is gone. `ctx-stats eval judge` scores what there is now."
        )


def _agreed(found: Agreement, scores: int) -> Iterator[str]:
    yield (
        f"It agreed with you on {found.agreed} of {found.checked}, drawn from "
        f"{counted(scores, 'score')}. Its true rate may be anywhere from {found.low:.0%} to "
        f"{found.high:.0%} (95% interval)."
    )
    yield f"Mean gap {found.mean_gap:.2f}; its mean less yours {found.bias:+.2f}."
    if found.checked < MIN_CALIBRATION_SCORES:
        how = (
            f"Pass --at-least {MIN_CALIBRATION_SCORES}"
            if scores > found.checked
            else "Judge more first"
        )
        yield f"That is too few to tell a good judge from a poor one. {how}."


def _entry(group: ScoreGroup) -> dict[str, object]:
    return {
        "signal": group.judge.signal,
        "model": group.model,
        "rubric": group.rubric,
        "scores": len(group.cases),
        "sample_size": group.sample_size,
        "scored": len(group.scored),
        "unreadable": group.unreadable,
        "agreement": group.agreement(),
        "rubric_text": group.judge.rubric if group.rubric == group.judge.version else None,
        "pending": [
            {"id": case.id, "passages": case.material.as_table}
            for case in group.pending()
            if case.material
        ],
    }
