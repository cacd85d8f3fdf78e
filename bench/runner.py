"""Working through the runs that a benchmark has left, until they, the money or the service end."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from ctxstats.bench import agents, attempts, generated_arm
from ctxstats.bench.agents import Job
from ctxstats.bench.experiment import Experiment, PairSignals
from ctxstats.bench.results_folder import Charge, Manifest, ResultsFolder, RunRecord
from ctxstats.bench.schedule import Round, Slot
from ctxstats.bench.suite import Arm, Suite, Task
from ctxstats.bench.testbed import Testbed
from ctxstats.bench.workspace import is_in_a_workspace, remove
from ctxstats.clients.driver import ExternalFailure
from ctxstats.core.errors import UserError
from ctxstats.core.sanitize import one_line
from ctxstats.stats.results import BASELINE, Aggregate
from msgspec import Struct

MAX_FAILURES_IN_A_ROW = 3
_MIN_FREE_BYTES = 50_000_000


class RunProgress(Struct, kw_only=True):
    """A run that begins or, with a record, has ended."""

    slot: Slot
    number: int
    total: int
    record: RunRecord | None = None
    usd: float | None = None
    spent_usd: float | None = None
    spent_is_lower_bound: bool | None = None


class StoppedError(Exception):
    """Why the runs that are left must wait for a resume."""


class CapReachedError(StoppedError):
    pass


class Runner:
    def __init__(
        self,
        ledger: Experiment,
        protocol: Manifest,
        stage: Testbed,
        logs: Path,
        max_cost: float | None,
        tell: Callable[[RunProgress], None],
    ) -> None:
        self._ledger, self._protocol, self._stage = ledger, protocol, stage
        self._logs, self._max_cost, self._tell = logs, max_cost, tell
        self._failures_in_a_row = 0
        self._earlier_charges = len(protocol.charges)

    def run(self) -> None:
        for each in self._ledger.discovery():
            self._play(each)
        self._generate()
        for each in self._ledger.rounds():
            self._play(each)

    def conclude(self) -> Aggregate:
        return self._ledger.conclude(self._protocol)

    def _generate(self) -> None:
        ledger = self._ledger
        records = [ledger.records[slot] for each in ledger.discovery() for slot in each.slots]
        if records and ledger.advice is None:
            if failed := [record for record in records if record.run.outside_failure]:
                raise StoppedError(f"No plugin could be generated. {_describe_failure(failed[0])}")
            ledger.advice = generated_arm.generate(ledger.folder, records)

    def _play(self, each: Round) -> None:
        if not any(map(self._ledger.is_pending, each.slots)):
            return
        self._money_left()
        self._ledger.discard(each.slots)
        jobs: dict[Slot, Job] = {}
        try:
            for slot, arm in zip(each.slots, each.arms, strict=True):
                if self._ledger.is_pending(slot):
                    jobs[slot] = self._run(slot, each.task, arm)
                    self._compare(each, jobs)
                    self._stop_if_futile(self._ledger.records[slot])
        finally:
            for job in jobs.values():
                remove(job.scratch)

    def _run(self, slot: Slot, task: Task, arm: Arm) -> Job:
        left = self._money_left()
        self._stop_if_full()
        total = len(self._ledger.planned())
        now = RunProgress(slot=slot, number=total - len(self._ledger.pending()) + 1, total=total)
        self._tell(now)
        with self._stage.worktree(task) as worktree:
            job = self._job(slot, task, arm, worktree.folder, left)
            charge = Charge(run_id=job.run_id, task=task.id, arm=arm.name, scratch=str(job.scratch))
            self._protocol.charges.append(charge)
            self._ledger.folder.save_protocol(self._protocol)
            try:
                now.record = attempts.run_attempts(job, slot, task, worktree, charge)
                charge.scratch = None
                self._stop_if_full()
            finally:
                _charge_if_interrupted(charge, self._ledger.suite)
                self._ledger.note_drift(self._protocol)
                self._ledger.folder.save_protocol(self._protocol)
        if now.record is None:
            raise CapReachedError("Reached --max-cost during a run, which does not count.")
        if charge.unpriced:
            self._stop_if_unmeasurable(now.record.run.model)
        self._ledger.add(slot, now.record, task.prompt)
        now.usd, now.spent_usd = None if charge.unpriced else charge.usd, self._protocol.spent_usd
        now.spent_is_lower_bound = self._protocol.lower_bound
        self._tell(now)
        return job

    def _job(self, slot: Slot, task: Task, arm: Arm, folder: Path, left: float | None) -> Job:
        suite, run_id = self._ledger.suite, token_hex(6)
        files, lines = self._stage.truth(task)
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
        """The pairs that the latest of `jobs` completes."""
        latest = list(jobs)[-1]
        for slot in each.slots:
            if latest in (slot, slot._replace(arm=BASELINE)):
                signals = self._ledger.compare(slot)
                if slot in jobs:
                    self._keep_report(slot, jobs[slot], signals)
        self.conclude()

    def _keep_report(self, slot: Slot, job: Job, pair: PairSignals | None) -> None:
        if session := self._ledger.records[slot].steps[-1].client.session_id:
            if pair:
                agents.mark_pair(job, session, pair)
            if report := attempts.full_report(job, session):
                self._ledger.folder.save_report(slot, report)

    def _money_left(self) -> float | None:
        if self._max_cost is None:
            return None
        if any(charge.unpriced for charge in self._protocol.charges[self._earlier_charges :]):
            raise StoppedError(
                "A run left no log or used a model with no price, so --max-cost can't be kept. "
                "Run `ctx-stats prices update`, set [prices] in config.toml, or leave the cap out."
            )
        if (left := self._max_cost - self._protocol.known_usd) <= 0:
            raise CapReachedError("Reached --max-cost.")
        return left

    def _stop_if_full(self) -> None:
        """An edit, a log or a gate that found no room must not count against its arm."""
        for folder in (self._logs.parent, self._ledger.folder.path):
            if shutil.disk_usage(folder).free < _MIN_FREE_BYTES:
                least = f"{_MIN_FREE_BYTES // 1_000_000} MB"
                raise StoppedError(f"The disk of {folder} has under {least} free. Make room.")

    def _stop_if_unmeasurable(self, model: str | None) -> None:
        """Only a run shows what an alias stands for. Not counted, it leaves the suite mendable."""
        if model and self._ledger.suite.measure == "cost" and not self._ledger.records:
            raise StoppedError(
                f"The first run, on {model}, has no list price, so cost can't be compared. Add the "
                "price under [prices] in config.toml, or change `model` or `measure`."
            )

    def _stop_if_futile(self, record: RunRecord) -> None:
        failure = record.run.outside_failure
        self._failures_in_a_row = self._failures_in_a_row + 1 if failure else 0
        if failure == ExternalFailure.LOGIN:
            raise StoppedError(
                f"{_describe_failure(record)} Log in to the client, or set its API key."
            )
        if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            raise StoppedError(
                f"{self._failures_in_a_row} runs in a row failed. {_describe_failure(record)}"
            )


def _charge_killed_runs(folder: ResultsFolder, suite: Suite) -> None:
    """From their logs, before those are cleared away."""
    protocol = folder.protocol()
    if protocol and any(charge.scratch for charge in protocol.charges):
        for charge in protocol.charges:
            _charge_if_interrupted(charge, suite)
        folder.save_protocol(protocol)


def _charge_if_interrupted(charge: Charge, suite: Suite) -> None:
    scratch, charge.scratch = charge.scratch and Path(charge.scratch), None
    if scratch and scratch.name == charge.run_id and is_in_a_workspace(scratch):
        job = Job(
            agent=suite.agent,
            model=suite.model,
            prompt="",
            allowed_tools=[],
            arm=Arm(name=charge.arm),
            folder=scratch,
            scratch=scratch,
            run_id=charge.run_id,
            timeout=0,
        )
        with suppress(OSError, UserError):
            attempts.charge_interrupted_run(charge, job)


def _describe_failure(record: RunRecord) -> str:
    kind = (record.run.outside_failure or "").replace("_", " ")
    said = one_line(record.steps[-1].client.message, 300).rstrip(".")
    return f"The client failed for an outside reason ({kind}){f': {said}' if said else ''}."
