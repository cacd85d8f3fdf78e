"""`ctx-stats bench run`: run a suite, or only plan it or rehearse it."""

from __future__ import annotations

import argparse
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import asdict

from ...core.errors import UserError
from ...core.formatting import counted
from .. import options
from ..console import print_json, read_store, say, warn
from ..options import dollars

if TYPE_CHECKING:
    from ...bench.runner import Runner, RunNotice
    from ...bench.suite import Suite, Task

EPILOG = """\
Each run is a real session of the suite's model, billed to your account. The agent,
the suite's set-ups, gates and plugins, and the repository's own hooks all run
commands as you. The same command again resumes where it stopped."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("suite", type=Path, metavar="SUITE", help="a file such as `bench init` writes")
    add("--out", type=Path, metavar="DIR", help="for the results: a new folder, or one to resume")
    add("--max-cost", type=dollars, metavar="USD", help="stop once DIR's runs have cost this")
    add("--all-repeats", action="store_true", help="don't stop an arm early once its verdict is in")
    free = parser.add_mutually_exclusive_group().add_argument
    free("--dry-run", action="store_true", help="show the plan and likely spend; run nothing")
    free("--rehearse", action="store_true", help="run each set-up and gate, with no model")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from ...bench.suite_checks import SuiteError, load_checked_suite

    if not (args.out or args.dry_run or args.rehearse):
        args.refuse("--out DIR is required, unless you pass --dry-run or --rehearse")

    suite = load_checked_suite(args.suite)
    action = _rehearse if args.rehearse else _dry_run if args.dry_run else _benchmark
    try:
        return action(suite, args)
    except SuiteError as error:
        raise error.located(args.suite) from error


def _dry_run(suite: Suite, args: argparse.Namespace) -> int:
    from ...bench import agents
    from ...bench.forecast import check_worth_running, inspect_suite, make_plan
    from ...bench.screens import show_plan
    from ...stats.arms import MEASURES
    from ...views.terminal import Screen

    check_worth_running(suite, args.max_cost)
    try:
        agents.client_version(suite.agent)
    except UserError as missing:
        warn(str(missing))
    experiment, testbed = inspect_suite(
        suite, args.suite, args.out, stops_early=not args.all_repeats
    )
    for warning in testbed.warnings:
        warn(warning)
    with read_store() as store:
        plan = make_plan(experiment, str(testbed.top), testbed.commit, store.db)
    resumed = experiment.resumed
    spent, lower_bound = (resumed.known_usd, resumed.lower_bound) if resumed else (0, False)
    if args.json:
        content = asdict(plan) | {"measure": MEASURES[suite.measure]}
        print_json(**content, spent_usd=spent, lower_bound=lower_bound, max_cost_usd=args.max_cost)
    else:
        show_plan(Screen(), suite, plan, spent, lower_bound, args.max_cost)
    return 0


def _rehearse(suite: Suite, args: argparse.Namespace) -> int:
    from ...bench.screens import show_rehearsal, starts
    from ...bench.suite_checks import SuiteError
    from ...bench.testbed import Testbed
    from ...bench.workspace import workspace
    from ...views.terminal import Screen

    screen, rehearsals, problems = Screen(), [], {}
    with workspace() as scratch:
        testbed = Testbed(suite, scratch, exclude=(args.suite, args.out))
        for warning in testbed.warnings:
            warn(warning)
        for task in suite.tasks:
            try:
                rehearsals.append(testbed.rehearse(task))
            except SuiteError as error:
                problems[task.id] = str(error.located(args.suite))
                warn(problems[task.id])
            else:
                if not args.json:
                    show_rehearsal(screen, rehearsals[-1])
    if args.json:
        print_json(commit=testbed.commit, ready=not problems, tasks=rehearsals, problems=problems)
    else:
        ready = f"{len(rehearsals):,} of {counted(len(suite.tasks), 'task')} ready"
        screen.line(f"{ready}, {starts(suite, testbed.commit)}. No model was run.", "bold")
    if not (args.json or problems):
        screen.next_step("Next", f"ctx-stats bench run {shlex.quote(str(args.suite))} --dry-run")
    return 1 if problems else 0


def _benchmark(suite: Suite, args: argparse.Namespace) -> int:
    from ...bench.runner import StoppedError, open_runner
    from ...bench.screens import show_result
    from ...views.terminal import Screen

    stop = None
    with open_runner(
        suite,
        args.suite,
        args.out,
        args.max_cost,
        _ProgressPrinter(),
        stops_early=not args.all_repeats,
    ) as runner:
        _announce(runner)
        try:
            runner.run()
        except StoppedError as error:
            stop = error
        except KeyboardInterrupt:
            say()
            warn(f"Interrupted, with {_spent(runner)} spent. The same command resumes.")
            raise
        finally:
            aggregate = runner.experiment.save_aggregate(runner.manifest)
    if args.json:
        print_json(**msgspec.to_builtins(aggregate))
    else:
        say()
        show_result(Screen(), aggregate, runner.experiment)
        sys.stdout.flush()
    return _report_ending(runner, stop, has_pairs=any(a.pairs for a in aggregate.arms.values()))


class _ProgressPrinter:
    def on_warning(self, message: str) -> None:
        warn(message)

    def on_gate_check(self, task: Task) -> None:
        say(f"Checking that the gate of {task.id} fails at the start.")

    def on_early_verdict(self, arm: str, verdict: str) -> None:
        say(f"The verdict on {arm} is in ({verdict}), so its other repeats are not run.")

    def on_run(self, progress: RunNotice) -> None:
        from ...bench.screens import progress_lines

        say("\n".join(progress_lines(progress)))


def _announce(runner: Runner) -> None:
    from ...bench.screens import starts

    experiment, manifest = runner.experiment, runner.manifest
    where = starts(experiment.suite, manifest.commit)
    runs = f"{counted(len(experiment.pending()), 'run')} to go, {where}"
    say(f"Resuming: {runs}, {_spent(runner)} spent." if experiment.resumed else f"{runs}.")
    if unknown := sum(charge.usd is None for charge in manifest.charges):
        warn(f"The spend leaves out {counted(unknown, 'run')} whose logs were lost.")


def _report_ending(runner: Runner, stop: Exception | None, *, has_pairs: bool) -> int:
    """Warn of any runs that remain, and return the exit code."""
    from ...bench.runner import CapReachedError

    if isinstance(stop, CapReachedError):
        left = f"{counted(len(runner.experiment.pending()), 'run')} left"
        warn(f"{stop} {_spent(runner)} spent, {left}. Raise the cap to resume.")
        return 0
    if stop:
        warn(f"Stopped. {stop} The same command resumes.")
        return 1
    if failed := sum(bool(each.run.outside_failure) for each in runner.experiment.records.values()):
        runs = counted(failed, "run")
        warn(f"{runs} failed for an outside reason. The same command runs those pairs again.")
    return 1 if failed and not has_pairs else 0


def _spent(runner: Runner) -> str:
    from ...views.cost_text import marked_money

    return marked_money(runner.manifest.known_usd, runner.manifest.lower_bound)
