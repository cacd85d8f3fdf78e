"""`bench run` for real: the checks, the progress, and the result."""

import argparse
import shlex
import sys
from collections.abc import Iterator

import msgspec
from ctxstats.bench import agents
from ctxstats.bench.experiment import Experiment
from ctxstats.bench.results_folder import Manifest, ResultsFolder, RunRecord
from ctxstats.bench.runner import (
    CapReachedError,
    Runner,
    RunProgress,
    StoppedError,
    _charge_killed_runs,
)
from ctxstats.bench.schedule import DISCOVERY
from ctxstats.bench.screens import check_worth_running
from ctxstats.bench.suite import Suite
from ctxstats.bench.testbed import Testbed
from ctxstats.bench.workspace import clear_abandoned, workspace
from ctxstats.cli.console import print_json, warn
from ctxstats.core.formatting import counted, time_span
from ctxstats.core.sanitize import one_line
from ctxstats.stats.results import Aggregate
from ctxstats.views.bench.formats import show_aggregate
from ctxstats.views.cost_text import marked_money
from ctxstats.views.terminal import Screen

_RESUME = "The same command resumes"


def run(suite: Suite, args: argparse.Namespace) -> int:
    check_worth_running(suite, args.max_cost)
    version = agents.client_version(suite.agent)
    folder = ResultsFolder(args.out)
    with folder.held():
        _charge_killed_runs(folder, suite)
        clear_abandoned()
        ledger = Experiment(suite, folder)
        # Apart, so that an agent that looks around its worktree finds no other run's logs.
        with workspace() as trees, workspace() as logs:
            stage = Testbed(suite, trees, ledger.commit, own=(args.suite, args.out))
            _check(stage, ledger)
            protocol = ledger.begin(stage.commit, version)
            _announce(ledger, protocol)
            runner = Runner(ledger, protocol, stage, logs, args.max_cost, _show_progress)
            aggregate, stop = _work(runner, protocol)
    _show(aggregate, ledger, args)
    return _end(aggregate, ledger, protocol, stop)


def _check(stage: Testbed, ledger: Experiment) -> None:
    for warning in stage.warnings:
        warn(warning)
    left = {slot.task for slot in ledger.pending()}
    for task in (task for task in ledger.suite.tasks if task.id in left):
        _say(f"Checking that the gate of {task.id} fails at the start.")
        for warning in stage.check(task).warnings:
            warn(f"{task.id}: {warning}")


def _announce(ledger: Experiment, protocol: Manifest) -> None:
    runs = f"{counted(len(ledger.pending()), 'run')} to go, at commit {protocol.commit[:10]}"
    _say(f"Resuming: {runs}, {_spent(protocol)} spent." if ledger.earlier else f"{runs}.")
    if unknown := sum(charge.usd is None for charge in protocol.charges):
        warn(f"The spend leaves out {counted(unknown, 'run')} whose logs were lost.")


def _work(runner: Runner, protocol: Manifest) -> tuple[Aggregate, StoppedError | None]:
    stop = None
    try:
        runner.run()
    except StoppedError as error:
        stop = error
    except KeyboardInterrupt:
        _say("")
        warn(f"Interrupted, with {_spent(protocol)} spent. {_RESUME}.")
        raise
    finally:
        aggregate = runner.conclude()
    return aggregate, stop


def _show(aggregate: Aggregate, ledger: Experiment, args: argparse.Namespace) -> None:
    if args.json:
        print_json(**msgspec.to_builtins(aggregate))
        return
    _say("")
    screen = Screen()
    show_aggregate(screen, aggregate)
    if (advice := ledger.advice) and advice.recipes:
        size = f"{counted(advice.recipes, 'recipe')}, about {counted(advice.tokens, 'token')}"
        screen.note(f"The generated plugin ({size}) is in {ledger.folder.generated / 'plugin'}.")
    command = f"ctx-stats bench report {shlex.quote(str(args.out))} --format html --open"
    screen.next_step("As a page", command)
    sys.stdout.flush()


def _end(
    aggregate: Aggregate, ledger: Experiment, protocol: Manifest, stop: StoppedError | None
) -> int:
    if isinstance(stop, CapReachedError):
        left = f"{counted(len(ledger.pending()), 'run')} left"
        warn(f"{stop} {_spent(protocol)} spent, {left}. Raise the cap to resume.")
        return 0
    if stop:
        warn(f"Stopped. {stop} {_RESUME}.")
        return 1
    if failed := [record for record in ledger.records.values() if record.run.outside_failure]:
        runs = counted(len(failed), "run")
        warn(f"{runs} failed for an outside reason. The same command runs those pairs again.")
    return 1 if failed and not any(arm.pairs for arm in aggregate.arms.values()) else 0


def _show_progress(now: RunProgress) -> None:
    slot = now.slot
    if now.record is None:
        repeat = "to find waste" if slot.repeat == DISCOVERY else f"repeat {slot.repeat}"
        _say(f"[{now.number}/{now.total}] {slot.task} · {slot.arm} · {repeat}")
        return
    facts = [*_outcome(now.record), time_span(now.record.run.seconds or 0)]
    facts += (
        ["unpriced"] if now.usd is None else [marked_money(now.usd, now.record.run.lower_bound)]
    )
    if now.spent_usd is not None:
        facts.append(f"{marked_money(now.spent_usd, now.spent_is_lower_bound)} in all")
    _say(f"      {' · '.join(facts)}")
    if now.record.run.outside_failure:
        _say(f"      {one_line(now.record.steps[-1].client.message, 200)}")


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


def _spent(protocol: Manifest) -> str:
    return marked_money(protocol.known_usd, protocol.lower_bound)


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
