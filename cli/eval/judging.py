"""`eval judge` at work: the plan, the user's consent, and the scores."""

import argparse
import sys
from collections import defaultdict
from sqlite3 import Connection
from typing import NamedTuple

from ctxstats.bench.agents import client_version
from ctxstats.bench.workspace import clear_abandoned
from ctxstats.cli import options
from ctxstats.cli.console import print_json, read_store, warn
from ctxstats.clients.driver import ExternalFailure
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import counted, money
from ctxstats.core.paths import Paths
from ctxstats.core.sanitize import one_line
from ctxstats.evals.judges import requests as hearing
from ctxstats.evals.judges.definitions import JUDGES, Judge
from ctxstats.evals.judges.judge_input import SessionText
from ctxstats.evals.judges.requests import Forecast, JudgeRequest, JudgeResult, Skipped
from ctxstats.events.redaction import redact
from ctxstats.hooks.send_reports import send_reports
from ctxstats.queries.sessions import list_sessions
from ctxstats.settings.loading import Settings
from ctxstats.signals.judged import VOID_REASONS
from ctxstats.views.terminal import Column, Screen

_MOST_FAILURES_IN_A_ROW = 3


class Plan(NamedTuple):
    model: str
    questions: list[JudgeRequest]
    skipped: list[Skipped]
    forecast: Forecast
    short_ids: dict[str, str]


def judge(args: argparse.Namespace) -> int:
    paths = Paths.from_environment()
    plan = _plan(args, paths)
    if not args.json:
        _show_plan(Screen(), plan, in_full=args.dry_run)
    heard: list[JudgeResult] = []
    if plan.questions and not args.dry_run:
        client_version("claude")
        if not args.yes:
            _get_consent(plan, shown=not args.json and sys.stdout.isatty())
        clear_abandoned()
        try:
            heard = _hear(plan, paths)
        finally:
            # The spool holds the judges' words unredacted until it is taken.
            with read_store(paths):
                pass
    if args.json:
        _print_json(plan, heard, in_full=args.dry_run)
    elif heard:
        _show_results(Screen(), plan, heard)
    return int(any(_has_failed(each) for each in heard))


def chosen_judges(typed: list[str] | None) -> list[Judge]:
    chosen = {}
    for word in typed or ():
        found = [signal for signal in JUDGES if word in signal]
        if len(found) != 1:
            names = ", ".join(judge.name for judge in JUDGES.values())
            raise UserError(f"Which judge is '{word}'? They are {names}.")
        chosen[found[0]] = JUDGES[found[0]]
    return list((chosen or JUDGES).values())


def _plan(args: argparse.Namespace, paths: Paths) -> Plan:
    judges, signal_config = chosen_judges(args.signal), Settings.load(paths).signal_config
    with read_store(paths) as store:
        sessions = _sessions(args, store.db)
        each_stored = (SessionText(store.db, session, signal_config) for session in sessions)
        found = [
            hearing._request_for(stored, judge, args.model, args.again)
            for stored in each_stored
            for judge in judges
        ]
        short_ids = {session: store.short_id(session) for session in sessions}
    questions = [each for each in found if isinstance(each, JudgeRequest)]
    skipped = [each for each in found if isinstance(each, Skipped)]
    forecast = hearing._forecast(questions, args.model, signal_config.prices)
    return Plan(args.model, questions, skipped, forecast, short_ids)


def _sessions(args: argparse.Namespace, db: Connection) -> list[str]:
    if args.all:
        matching = list_sessions(db, options.filters_of(args, db))
        return [session.id for session in matching if not session.helper_of]
    named = options.named_sessions(args.sessions, args, db)
    return named or [options.chosen_session(None, args, db)]


def _summary(plan: Plan) -> str:
    tokens = sum(question.tokens for question in plan.questions)
    usd, priced_as = plan.forecast.usd, plan.forecast.priced_as
    cost = f"The cost is unknown: {priced_as} has no list price."
    if usd is not None:
        cost = (
            f"Likely cost: ~{money(usd)} at the list price of {priced_as}, if an answer takes "
            f"{hearing.ANSWER_TOKENS:,} tokens."
        )
    requests = counted(len(plan.questions), "request")
    return f"{requests} to {plan.model}, with ~{tokens:,} tokens of rubrics and sessions.\n{cost}"


def _show_plan(screen: Screen, plan: Plan, in_full: bool) -> None:
    for question in plan.questions if in_full else ():
        screen.line(f"{plan.short_ids[question.session]} {question.judge.signal}", "bold")
        screen.verbatim(f"{question.judge.instructions}\n\n{question.prompt}\n")
    screen.line(_summary(plan) if plan.questions else "There is nothing to judge.")
    if plan.questions:
        screen.line()
        columns = [Column("SESSION"), Column("JUDGE"), Column("TOKENS", True)]
        screen.table(
            [*columns, Column("PASSAGES", min_width=20)],
            [
                [plan.short_ids[each.session], each.judge.name, f"~{each.tokens:,}", _sent(each)]
                for each in plan.questions
            ],
        )
    lacking: dict[tuple[str, str], list[str]] = defaultdict(list)
    for each in plan.skipped:
        lacking[JUDGES[each.signal].name, each.reason].append(plan.short_ids[each.session_id])
    if lacking:
        screen.line()
    for (name, reason), ids in lacking.items():
        which = ", ".join(ids) if len(ids) <= 3 else counted(len(ids), "session")
        screen.note(f"Not asked: {name} of {which}. {reason}")
    sys.stdout.flush()


def _sent(question: JudgeRequest) -> str:
    sections = question.material.sections.items()
    return ", ".join(f"{name} {len(passages)}" for name, passages in sections if passages)


def _can_ask() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


def _get_consent(plan: Plan, shown: bool) -> None:
    if not _can_ask():
        raise UserError("Nothing was sent. Pass --yes to send it, or --dry-run to read it first.")
    if not shown:
        warn(_summary(plan))
    print("\nSend it? --dry-run prints every word. [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UserError("Nothing was sent.")


def _hear(plan: Plan, paths: Paths) -> list[JudgeResult]:
    heard: list[JudgeResult] = []
    for number, question in enumerate(plan.questions, start=1):
        what = f"{plan.short_ids[question.session]} {question.judge.name}"
        print(one_line(f"[{number}/{len(plan.questions)}] {what}"), file=sys.stderr, flush=True)
        heard.append(last := hearing._run_request(question, plan.model))
        if last.report:
            send_reports(paths, [last.report])
        unanswered = sum(not each.report for each in heard[-_MOST_FAILURES_IN_A_ROW:])
        if (
            last.attempt.outside_failure is ExternalFailure.LOGIN
            or unanswered == _MOST_FAILURES_IN_A_ROW
        ):
            left = counted(len(plan.questions) - number, "request")
            warn(f"Stopped, with {left} left. The same command asks for what is missing.")
            break
    return heard


def _has_failed(heard: JudgeResult) -> bool:
    return heard.report is None or heard.report.void not in (None, "declined")


def _reason(heard: JudgeResult) -> str | None:
    if heard.report:
        return VOID_REASONS[heard.report.void] if heard.report.void else None
    said = "It timed out." if heard.attempt.timed_out else one_line(heard.attempt.message, 200)
    return f"The client got no answer. {said}"


def _spent(heard: list[JudgeResult]) -> float | None:
    known = [each.usd for each in heard if each.usd is not None]
    return round(sum(known), 6) if len(known) == len(heard) else None


def _show_results(screen: Screen, plan: Plan, heard: list[JudgeResult]) -> None:
    screen.line()
    for question, each in zip(plan.questions, heard, strict=False):
        score = each.report.score if each.report else None
        result = f"none. {_reason(each)}" if score is None else f"{score:.2f} (uncalibrated)"
        label = one_line(plan.short_ids[question.session]) + f"  {question.judge.name:<26}"
        screen.block(label, [result], len(label), "")
    if (usd := _spent(heard)) is not None:
        screen.line()
        screen.line(f"It cost {money(usd)}, by the client's own count.")
    if report := next((each.report for each in heard if each.report), None):
        about = f"{JUDGES[report.signal].name} {plan.short_ids[report.session_id]}"
        screen.next_step("Its reasons:    ", f"ctx-stats explain {about}")
        screen.next_step("Check the judge:", "ctx-stats eval calibrate")


def _print_json(plan: Plan, heard: list[JudgeResult], in_full: bool) -> None:
    requests = [
        {"session_id": each.session, "signal": each.judge.signal, "tokens": each.tokens}
        | ({"instructions": each.judge.instructions, "prompt": each.prompt} if in_full else {})
        for each in plan.questions
    ]
    print_json(
        model=plan.model,
        requests=requests,
        skipped=plan.skipped,
        likely_cost=plan.forecast,
        results=list(map(_result, plan.questions, heard)),
        cost_usd=_spent(heard),
    )


def _result(question: JudgeRequest, heard: JudgeResult) -> dict[str, object]:
    report = heard.report
    return {
        "session_id": question.session,
        "signal": question.judge.signal,
        "score": report.score if report else None,
        "reason": _reason(heard),
        "model": report.model if report else None,
        "rubric": question.judge.version,
        "rationale": redact(report.note) if report else None,
        "quotes": report.quotes if report else (),
    }
