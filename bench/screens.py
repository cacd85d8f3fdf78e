"""The screens and progress lines of `bench run`. Its verdicts are in `views/bench/`."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from ..core.formatting import approx_money, counted, money, percent, time_span
from ..core.sanitize import one_line
from ..stats.results import Aggregate
from ..views.bench.formats import show_aggregate
from ..views.cost_text import marked_money
from ..views.terminal import Screen
from .experiment import Experiment
from .forecast import Plan
from .results_folder import DISCOVERY, RunRecord
from .runner import RunNotice
from .suite import Suite
from .testbed import Rehearsal
from .worktree import CommandResult

_LABEL_WIDTH = 9


def progress_lines(progress: RunNotice) -> Iterator[str]:
    slot, record = progress.slot, progress.record
    if record is None:
        repeat = "to find waste" if slot.repeat == DISCOVERY else f"repeat {slot.repeat}"
        yield f"[{progress.number}/{progress.total}] {slot.task} · {slot.arm} · {repeat}"
        return
    facts = [*_outcome(record), time_span(record.run.seconds or 0)]
    usd = progress.usd
    facts.append("unpriced" if usd is None else marked_money(usd, record.run.lower_bound))
    if progress.spent_usd is not None:
        facts.append(f"{marked_money(progress.spent_usd, progress.spent_is_lower_bound)} in all")
    yield f"      {' · '.join(facts)}"
    if record.run.outside_failure:
        yield f"      {one_line(record.steps[-1].client.message, 200)}"


def _outcome(record: RunRecord) -> Iterator[str]:
    run = record.run
    if run.outside_failure:
        yield f"not counted: {run.outside_failure.replace('_', ' ')}"
    else:
        yield "passed" if run.passed else "timed out" if run.timed_out else "failed the gate"
    if run.attempts > 1:
        yield counted(run.attempts, "attempt")
    if restored := {name for step in record.steps if step.gate for name in step.gate.restored}:
        yield f"{counted(len(restored), 'protected file')} put back"


def show_result(screen: Screen, aggregate: Aggregate, experiment: Experiment) -> None:
    show_aggregate(screen, aggregate)
    folder = experiment.folder
    if (plugin := experiment.generated_plugin) and plugin.recipes:
        size = f"{counted(plugin.recipes, 'recipe')}, about {counted(plugin.tokens, 'token')}"
        screen.note(f"The generated plugin ({size}) is in {folder.generated / 'plugin'}.")
    command = f"ctx-stats bench report {shlex.quote(str(folder.path))} --format html --open"
    screen.next_step("As a page", command)


def show_plan(
    screen: Screen,
    suite: Suite,
    plan: Plan,
    spent: float,
    is_lower_bound: bool | None,
    cap: float | None,
) -> None:
    screen.line(f"{counted(len(plan.runs_left), 'run')} to go. Nothing was run or spent.", "bold")
    screen.block("PLAN", _plan_lines(suite, plan), _LABEL_WIDTH)
    likely = plan.likely_cost
    amount = "Unknown" if likely.usd is None else f"{approx_money(likely.usd)} at API prices"
    spend = [f"{amount}. {likely.basis}" if plan.runs_left else "Nothing more."]
    if spent:
        spend.append(f"{marked_money(spent, is_lower_bound)} is spent already.")
    if plan.looks:
        after = " or ".join(map(str, plan.looks))
        spend.append(f"It is less if an arm's verdict is in after repeat {after}.")
    if cap is not None:
        is_short = spent + (likely.usd or 0) > cap
        spend.append(f"It stops at {money(cap)}{', probably before the end' if is_short else ''}.")
    screen.block("SPEND", spend, _LABEL_WIDTH)
    screen.block("DETECTS", _power(plan), _LABEL_WIDTH)


def starts(suite: Suite, commit: str) -> str:
    """Return where the tasks start, given the suite's commit."""
    if suite.has_only_own_starts:
        return "at each task's own commit"
    own = sum(bool(task.commit) for task in suite.tasks)
    return f"at commit {commit[:10]}" + (f" ({own} starting elsewhere)" if own else "")


def _plan_lines(suite: Suite, plan: Plan) -> Iterator[str]:
    yield f"{plan.agent} · {plan.model} · {Path(plan.repo).name} {starts(suite, plan.commit)}"
    sides = f"the baseline and {counted(len(plan.arms), 'arm')}"
    yield f"{counted(len(plan.tasks), 'task')} × {counted(plan.repeats, 'repeat')} × {sides}"
    yield f"Tasks: {', '.join(plan.tasks)}"
    yield f"Arms: {', '.join(plan.arms)}"
    for arm, repeat in plan.stopped.items():
        yield f"The verdict on {arm} was in after repeat {repeat}. --all-repeats runs the rest."
    if plan.discovery_runs:
        yield f"First, {counted(plan.discovery_runs, 'baseline run')} to generate a plugin from"
    if done := plan.runs - len(plan.runs_left):
        yield f"{done:,} of {counted(plan.runs, 'run')} done already"


def _power(plan: Plan) -> Iterator[str]:
    pairs = counted(plan.pairs_per_arm, "pair")
    if plan.smallest_saving is None:
        yield f"No saving is likely to show in {pairs}. Add tasks, or raise `repeats`."
    else:
        yield (
            f"A saving of {percent(plan.smallest_saving)} or more in "
            f"{plan.measure.replace('_', ' ')}, four times in five, from {pairs} an arm."
        )
    for need in plan.needed:
        cost = f", for {approx_money(need.usd)}" if need.usd else ""
        yield f"One of {percent(need.saving)} takes about {counted(need.pairs, 'pair')}{cost}."
    source = "as in public runs" if plan.noise_basis == "assumed" else "as measured so far"
    passing = "every run passes"
    if plan.counted_share < 1:
        passing = f"both runs pass in {percent(plan.counted_share)} of pairs"
    yield f"That is if runs vary by {percent(plan.noise)}, {source}, and {passing}."


def show_rehearsal(screen: Screen, rehearsal: Rehearsal) -> None:
    screen.line(rehearsal.task, "bold")
    if rehearsal.setup:
        screen.block("SET-UP", [f"works, in {time_span(rehearsal.setup.seconds)}"], _LABEL_WIDTH)
    gold = rehearsal.gate_after_gold_patch
    lines = [
        f"fails at the start, as it should{_tests(rehearsal.gate)}",
        f"passes after the gold patch{_tests(gold)}" if gold else "no gold patch shows it can pass",
        f"{counted(rehearsal.protected_files, 'file')} protected",
    ]
    screen.block("GATE", lines, _LABEL_WIDTH)
    for warning in rehearsal.warnings:
        screen.block("WARNING", [warning], _LABEL_WIDTH, "bold yellow")
    screen.line()


def _tests(gate: CommandResult) -> str:
    if gate.tests_total is None:
        return ""
    return f" ({gate.tests_passed} of {counted(gate.tests_total, 'test')} passing)"
