"""Run a benchmark's pending runs, until they are done or the money or the service runs out."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import Protocol

from msgspec import Struct

from ..clients.driver_interface import ExternalFailure
from ..core.errors import UserError
from ..core.sanitize import one_line
from ..stats.results import BASELINE
from . import agents, attempts
from .agents import Job
from .experiment import Experiment, PairSignals, Round
from .forecast import check_worth_running
from .result_files import write_result
from .results_folder import Charge, Manifest, ResultsFolder, RunRecord, Slot
from .suite import Arm, Suite, Task
from .testbed import Testbed
from .workspace import clear_abandoned, is_in_a_workspace, remove, workspace

MAX_FAILURES_IN_A_ROW = 3
_MIN_FREE_BYTES = 50_000_000


class RunNotice(Struct):
    """A run that is starting or, if it has a record, has ended."""

    slot: Slot
    number: int
    total: int
    record: RunRecord | None = None
    usd: float | None = None
    spent_usd: float | None = None
    spent_is_lower_bound: bool | None = None


class StoppedError(Exception):
    """The runner stopped early. The message says why the remaining runs must wait for a resume."""


class CapReachedError(StoppedError):
    """The runner stopped at `--max-cost`."""


class RunListener(Protocol):
    def on_warning(self, message: str) -> None: ...

    def on_gate_check(self, task: Task) -> None: ...

    def on_run(self, progress: RunNotice) -> None: ...

    def on_early_verdict(self, arm: str, verdict: str) -> None: ...


class Runner:
    """Does an experiment's pending runs, round by round. `open_runner` makes one."""

    def __init__(
        self,
        experiment: Experiment,
        manifest: Manifest,
        testbed: Testbed,
        logs: Path,
        max_cost: float | None,
        listener: RunListener,
    ) -> None:
        self.experiment, self.manifest, self._testbed = experiment, manifest, testbed
        self._logs, self._max_cost, self._listener = logs, max_cost, listener
        self._failures_in_a_row = 0
        self._earlier_charges = len(manifest.charges)

    def run(self) -> None:
        """Do the pending runs. Raises StoppedError if it has to stop early."""
        for each in self.experiment.discovery():
            self._run_round(each)
        self._generate()
        for repeat in range(1, self.experiment.suite.repeats + 1):
            for each in self.experiment.rounds():
                if each.repeat == repeat:
                    self._run_round(each)
            for arm, verdict in self.experiment.look(repeat, self.manifest).items():
                self._listener.on_early_verdict(arm, verdict)

    def _generate(self) -> None:
        experiment = self.experiment
        records = [experiment.records[s] for each in experiment.discovery() for s in each.slots]
        if records and experiment.generated_plugin is None:
            if failed := [record for record in records if record.run.outside_failure]:
                raise StoppedError(f"No plugin could be generated. {_describe_failure(failed[0])}")
            experiment.generate(records)

    def _run_round(self, each: Round) -> None:
        if not any(map(self.experiment.is_pending, each.slots)):
            return
        self._money_left()
        self.experiment.discard(each.slots)
        jobs: dict[Slot, Job] = {}
        try:
            for slot, arm in zip(each.slots, each.arms, strict=True):
                if self.experiment.is_pending(slot):
                    jobs[slot] = self._run(slot, each.task, arm)
                    self._compare(each, jobs)
                    self._stop_if_futile(self.experiment.records[slot])
        finally:
            for job in jobs.values():
                remove(job.scratch)

    def _run(self, slot: Slot, task: Task, arm: Arm) -> Job:
        left = self._money_left()
        self._stop_if_full()
        total = len(self.experiment.planned())
        progress = RunNotice(slot, total - len(self.experiment.pending()) + 1, total)
        self._listener.on_run(progress)
        with self._testbed.worktree(task) as worktree:
            job = self._job(slot, task, arm, worktree.folder, left)
            charge = Charge(run_id=job.run_id, task=task.id, arm=arm.name, scratch=str(job.scratch))
            self.manifest.charges.append(charge)
            self.experiment.folder.save_manifest(self.manifest)
            try:
                progress.record = attempts.run_attempts(job, slot, task, worktree, charge)
                charge.scratch = None
                self._stop_if_full()
            finally:
                _charge_if_interrupted(charge, self.experiment.suite)
                self.experiment.note_drift(self.manifest)
                self.experiment.folder.save_manifest(self.manifest)
        if progress.record is None:
            raise CapReachedError("Reached --max-cost during a run, which does not count.")
        if charge.unpriced:
            self._stop_if_unmeasurable(progress.record.run.model)
        self.experiment.add(slot, progress.record, task.prompt)
        progress.usd = None if charge.unpriced else charge.usd
        progress.spent_usd = self.manifest.spent_usd
        progress.spent_is_lower_bound = self.manifest.lower_bound
        self._listener.on_run(progress)
        return job

    def _job(self, slot: Slot, task: Task, arm: Arm, folder: Path, left: float | None) -> Job:
        suite, run_id = self.experiment.suite, token_hex(6)
        files, lines = self._testbed.ground_truth(task)
        (self._logs / run_id).mkdir()
        return Job(
            agent=suite.agent,
            model=suite.model,
            prompt=task.prompt,
            allowed_tools=list(suite.allowed_tools),
            arm=arm,
            folder=folder,
            scratch=self._logs / run_id,
            run_id=run_id,
            timeout=task.timeout,
            max_cost=left,
            tags={"arm": arm.name, "repeat": str(slot.repeat)},
            task=task.id,
            relevant_files=files,
            relevant_lines=lines,
        )

    def _compare(self, each: Round, jobs: dict[Slot, Job]) -> None:
        """Save the comparisons and reports of the pairs that the latest of `jobs` completes."""
        latest = list(jobs)[-1]
        for slot in each.slots:
            if latest in (slot, slot._replace(arm=BASELINE)):
                signals = self.experiment.compare(slot)
                if slot in jobs:
                    self._save_report(slot, jobs[slot], signals)
        self.experiment.save_aggregate(self.manifest)

    def _save_report(self, slot: Slot, job: Job, pair: PairSignals | None) -> None:
        if session := self.experiment.records[slot].steps[-1].client.session_id:
            if pair:
                agents.mark_pair(job, session, pair)
            if report := attempts.full_report(job, session):
                write_result(self.experiment.folder.run_folder(slot) / "report.json", report)

    def _money_left(self) -> float | None:
        """Return the dollars left under the cap, if there is one. Raises StoppedError at 0."""
        if self._max_cost is None:
            return None
        if any(charge.unpriced for charge in self.manifest.charges[self._earlier_charges :]):
            raise StoppedError(
                "A run left no log or used a model with no price, so --max-cost can't be kept. "
                "Run `ctx-stats prices update`, set [prices] in config.toml, or leave the cap out."
            )
        if (left := self._max_cost - self.manifest.known_usd) <= 0:
            raise CapReachedError("Reached --max-cost.")
        return left

    def _stop_if_full(self) -> None:
        """Stop if a disk is nearly full, so that a lack of space does not count against an arm."""
        for folder in (self._logs.parent, self.experiment.folder.path):
            if shutil.disk_usage(folder).free < _MIN_FREE_BYTES:
                least = f"{_MIN_FREE_BYTES // 1_000_000} MB"
                raise StoppedError(f"The disk of {folder} has under {least} free. Make room.")

    def _stop_if_unmeasurable(self, model: str | None) -> None:
        """Stop if cost is the measure and the first run's model has no price.

        Only a run shows what an alias stands for. It is not counted, so the suite may still change.
        """
        if model and self.experiment.suite.measure == "cost" and not self.experiment.records:
            raise StoppedError(
                f"The first run, on {model}, has no list price, so cost can't be compared. Add the "
                "price under [prices] in config.toml, or change `model` or `measure`."
            )

    def _stop_if_futile(self, record: RunRecord) -> None:
        failure = record.run.outside_failure
        self._failures_in_a_row = self._failures_in_a_row + 1 if failure else 0
        cause = _describe_failure(record)
        if failure == ExternalFailure.LOGIN:
            raise StoppedError(f"{cause} Log in to the client, or set its API key.")
        if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            raise StoppedError(f"{self._failures_in_a_row} runs in a row failed. {cause}")


@contextmanager
def open_runner(
    suite: Suite,
    suite_file: Path,
    out: Path,
    max_cost: float | None,
    listener: RunListener,
    *,
    stops_early: bool = True,
) -> Iterator[Runner]:
    """Lock the results folder, check the pending tasks, and yield a runner for them."""
    check_worth_running(suite, max_cost)
    version = agents.client_version(suite.agent)
    folder = ResultsFolder(out)
    with folder.locked():
        _charge_killed_runs(folder, suite)
        clear_abandoned()
        experiment = Experiment(suite, folder, stops_early=stops_early)
        # Two folders, so that an agent that looks around its worktree finds no other run's logs.
        with workspace() as trees, workspace() as logs:
            testbed = Testbed(suite, trees, experiment.commit, exclude=(suite_file, out))
            for warning in testbed.warnings:
                listener.on_warning(warning)
            pending = {slot.task for slot in experiment.pending()}
            for task in (each for each in suite.tasks if each.id in pending):
                listener.on_gate_check(task)
                # Dependencies may have changed since a solution was last seen to pass.
                check = testbed.rehearse if task.solution else testbed.check
                for warning in check(task).warnings:
                    listener.on_warning(f"{task.id}: {warning}")
            manifest = experiment.begin(testbed.commit, version)
            yield Runner(experiment, manifest, testbed, logs, max_cost, listener)


def _charge_killed_runs(folder: ResultsFolder, suite: Suite) -> None:
    """Record the cost of killed runs from their logs, before those are removed."""
    manifest = folder.manifest()
    if manifest and any(charge.scratch for charge in manifest.charges):
        for charge in manifest.charges:
            _charge_if_interrupted(charge, suite)
        folder.save_manifest(manifest)


def _charge_if_interrupted(charge: Charge, suite: Suite) -> None:
    scratch, charge.scratch = charge.scratch and Path(charge.scratch), None
    if scratch and scratch.name == charge.run_id and is_in_a_workspace(scratch):
        job = Job(
            agent=suite.agent,
            model=suite.model,
            arm=Arm(name=charge.arm),
            folder=scratch,
            scratch=scratch,
            run_id=charge.run_id,
            timeout=0,
        )
        with suppress(OSError, UserError):
            attempts.fill_charge(charge, agents.recorded(job))


def _describe_failure(record: RunRecord) -> str:
    kind = (record.run.outside_failure or "").replace("_", " ")
    message = one_line(record.steps[-1].client.message, 300).rstrip(".")
    return f"The client failed for an outside reason ({kind}){f': {message}' if message else ''}."
