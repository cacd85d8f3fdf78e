"""What `bench run` does for free: `--dry-run` and `--rehearse`."""

import argparse
import shlex
from collections.abc import Iterator
from pathlib import Path

from ctxstats.bench import agents
from ctxstats.bench.experiment import Experiment
from ctxstats.bench.forecast import Plan, _lacks_price, make_plan
from ctxstats.bench.results_folder import ResultsFolder
from ctxstats.bench.suite import Suite
from ctxstats.bench.suite_checks import SuiteError, SuiteKey
from ctxstats.bench.testbed import Rehearsal, Testbed
from ctxstats.bench.workspace import workspace
from ctxstats.bench.worktree import CommandResult
from ctxstats.cli.console import print_json, read_store, warn
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import approx_money, counted, money, percent, time_span
from ctxstats.core.paths import Paths
from ctxstats.queries.sessions import list_sessions
from ctxstats.settings.loading import Settings
from ctxstats.stats.arms import MEASURES
from ctxstats.stats.intervals import MIN_PAIRS
from ctxstats.store.filters import Filters
from ctxstats.views.cost_text import marked_money
from ctxstats.views.terminal import Screen
from msgspec.structs import asdict

_LATEST_SESSIONS = 500
_LABEL = 9


def check_worth_running(suite: Suite, max_cost: float | None) -> None:
    if not suite.arms:
        problem = "there is none to compare with the baseline. Add an [[arm]] with a name."
        raise SuiteError(SuiteKey("arm"), problem)
    paths = Paths.from_environment()
    if _lacks_price(suite.model, Settings.load(paths)):
        problem = f"'{suite.model}' has no known price, so"
        advice = (
            f"Check its spelling, run `ctx-stats prices update`, or set [prices] in {paths.config}"
        )
        if max_cost is not None:
            raise SuiteError(SuiteKey("model"), f"{problem} --max-cost can't be kept. {advice}.")
        if suite.measure == "cost":
            advice += ', or set `measure = "tokens"`.'
            raise SuiteError(SuiteKey("model"), f"{problem} cost can't be compared. {advice}")


def dry_run(suite: Suite, args: argparse.Namespace) -> int:
    check_worth_running(suite, args.max_cost)
    try:
        agents.client_version(suite.agent)
    except UserError as missing:
        warn(str(missing))
    with workspace() as scratch:
        ledger = Experiment(suite, ResultsFolder(args.out or scratch / "none"))
        stage = Testbed(suite, scratch, ledger.commit, own=(args.suite, args.out))
    for warning in stage.warnings:
        warn(warning)
    with read_store() as store:
        sessions = list_sessions(store.db, Filters(), _LATEST_SESSIONS)
    planned = make_plan(ledger, str(stage.top), stage.commit, sessions)
    spent = ledger.earlier.known_usd if ledger.earlier else 0
    bound = ledger.earlier.lower_bound if ledger.earlier else False
    if args.json:
        content = asdict(planned) | {"measure": MEASURES[suite.measure]}
        print_json(**content, spent_usd=spent, lower_bound=bound, max_cost_usd=args.max_cost)
        return 0
    screen = Screen()
    screen.line(
        f"{counted(len(planned.runs_left), 'run')} to go. Nothing was run or spent.", "bold"
    )
    screen.block("PLAN", _plan_lines(planned), _LABEL)
    screen.block("SPEND", _spend_lines(planned, spent, bound, args.max_cost), _LABEL)
    screen.block("DETECTS", [_power(planned)], _LABEL)
    return 0


def _plan_lines(planned: Plan) -> Iterator[str]:
    yield f"{planned.agent} · {planned.model} · {Path(planned.repo).name} at {planned.commit[:10]}"
    sides = f"the baseline and {counted(len(planned.arms), 'arm')}"
    yield f"{counted(len(planned.tasks), 'task')} × {counted(planned.repeats, 'repeat')} × {sides}"
    yield f"Tasks: {', '.join(planned.tasks)}"
    yield f"Arms: {', '.join(planned.arms)}"
    if planned.discovery_runs:
        yield f"First, {counted(planned.discovery_runs, 'baseline run')} to generate a plugin from"
    if done := planned.runs - len(planned.runs_left):
        yield f"{done:,} of {counted(planned.runs, 'run')} done already"


def _spend_lines(
    planned: Plan, spent: float, is_lower_bound: bool | None, cap: float | None
) -> Iterator[str]:
    likely = planned.likely_cost
    amount = "Unknown" if likely.usd is None else f"{approx_money(likely.usd)} at API prices"
    yield f"{amount}. {likely.basis}"
    if spent:
        yield f"{marked_money(spent, is_lower_bound)} is spent already."
    if cap is not None:
        is_short = spent + (likely.usd or 0) > cap
        yield f"It stops at {money(cap)}{', probably before the end' if is_short else ''}."


def _power(planned: Plan) -> str:
    if planned.repeats < MIN_PAIRS:
        return f"Nothing: this is a first pass. A saving needs {MIN_PAIRS} repeats or more."
    pairs = counted(planned.pairs_per_arm, "pair")
    noise = f"runs vary by {percent(planned.noise)} ({planned.noise_basis})"
    if planned.smallest_saving is None:
        return f"No saving is likely to show in {pairs}, if {noise}. Raise `repeats`."
    return (
        f"A saving of {percent(planned.smallest_saving)} or more in "
        f"{planned.measure.replace('_', ' ')}, four times in five, from {pairs} an arm, if every "
        f"run passes and {noise}. For a smaller one, add tasks or repeats."
    )


def rehearse(suite: Suite, args: argparse.Namespace) -> int:
    screen, rehearsals, problems = Screen(), [], {}
    with workspace() as scratch:
        stage = Testbed(suite, scratch, own=(args.suite, args.out))
        for warning in stage.warnings:
            warn(warning)
        for task in suite.tasks:
            try:
                rehearsals.append(stage.rehearse(task))
            except SuiteError as mistake:
                problems[task.id] = str(mistake.located(args.suite))
                warn(problems[task.id])
            else:
                if not args.json:
                    _show_rehearsal(screen, rehearsals[-1])
    if args.json:
        print_json(commit=stage.commit, ready=not problems, tasks=rehearsals, problems=problems)
    else:
        ready = f"{len(rehearsals):,} of {counted(len(suite.tasks), 'task')} ready"
        screen.line(f"{ready} at {stage.commit[:10]}. No model was run.", "bold")
    if not (args.json or problems):
        screen.next_step("Next", f"ctx-stats bench run {shlex.quote(str(args.suite))} --dry-run")
    return 1 if problems else 0


def _show_rehearsal(screen: Screen, rehearsal: Rehearsal) -> None:
    screen.line(rehearsal.task, "bold")
    if rehearsal.setup:
        screen.block("SET-UP", [f"works, in {time_span(rehearsal.setup.seconds)}"], _LABEL)
    gold = rehearsal.gate_after_gold_patch
    lines = [
        f"fails at the start, as it should{_tests(rehearsal.gate)}",
        f"passes after the gold patch{_tests(gold)}" if gold else "no gold patch shows it can pass",
        f"{counted(rehearsal.protected_files, 'file')} protected",
    ]
    screen.block("GATE", lines, _LABEL)
    for warning in rehearsal.warnings:
        screen.block("WARNING", [warning], _LABEL, "bold yellow")
    screen.line()


def _tests(gate: CommandResult) -> str:
    if gate.tests_total is None:
        return ""
    return f" ({gate.tests_passed} of {counted(gate.tests_total, 'test')} passing)"
