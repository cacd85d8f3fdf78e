"""The results folder. Each file is replaced whole, and a run counts once it has a `run.json`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from ctxstats.bench.agents import Attempt
from ctxstats.bench.result_files import AGGREGATE, damaged_error, read_result, write_result
from ctxstats.bench.schedule import DISCOVERY, Slot
from ctxstats.bench.workspace import locked, remove
from ctxstats.bench.worktree import CommandResult
from ctxstats.core.errors import UserError
from ctxstats.core.paths import make_folders
from ctxstats.sharing.summary import SharedEntry
from ctxstats.signals.gaps import Reason, added_reasons
from ctxstats.stats.results import Aggregate, Run
from msgspec import Meta, Struct


class Charge(Struct, kw_only=True):
    """What a run cost, whether or not it counts. It is written down before the run begins."""

    run_id: str
    task: str
    arm: str
    usd: float | None = None
    unpriced: bool = False
    """A model had no price, or the run left no log."""
    lower_bound: bool | None = None
    """Whether it may have cost more than `usd`. None where an older ctx-stats did not say."""
    lower_bound_reasons: list[Reason] = []
    scratch: str | None = None
    """While it runs, so that the spend of a killed run can be read from its logs."""


class Manifest(Struct, kw_only=True):
    """`experiment.json`: what was fixed before the first run, and all that has been spent."""

    commit: str
    started_at: str
    fingerprint: dict[str, str]
    repeats: Annotated[list[int], Meta(min_length=1)]
    """As first planned, then as each resume raised it."""
    client_versions: Annotated[list[str], Meta(min_length=1)]
    charges: list[Charge] = []
    drifted: list[str] = []
    """The parts of `fingerprint` whose files changed while the runner was at work."""

    @property
    def known_usd(self) -> float:
        return round(sum(charge.usd or 0 for charge in self.charges), 9)

    @property
    def spent_usd(self) -> float | None:
        """None if a model had no price, or a killed run left no logs."""
        is_partial = any(charge.unpriced or charge.usd is None for charge in self.charges)
        return None if is_partial else self.known_usd

    @property
    def lower_bound(self) -> bool | None:
        """Whether more than `known_usd` may have been spent."""
        marks = {charge.lower_bound for charge in self.charges}
        if True in marks or self.spent_usd is None:
            return True
        return None if None in marks else False

    @property
    def lower_bound_reasons(self) -> list[Reason]:
        return added_reasons(each for c in self.charges for each in c.lower_bound_reasons)


class Step(Struct, kw_only=True):
    """An attempt, and the gate after it. There is none after an outside failure."""

    client: Attempt
    gate: CommandResult | None = None


class RunRecord(Struct, kw_only=True):
    """`run.json`."""

    run_id: str
    started_at: str
    run: Run
    steps: list[Step]
    reports: list[SharedEntry]


class ResultsFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.generated = path / "generated"
        self._protocol = path / "experiment.json"

    @contextmanager
    def held(self) -> Iterator[None]:
        """For one runner at a time."""
        is_new = not self.path.exists()
        if not (is_new or self.path.is_dir()):
            raise UserError(f"{self.path} is a file. Give --out a folder.")
        make_folders(self.path)
        with locked(self.path) as ours:
            if not ours:
                raise UserError(f"Another `bench run` is writing to {self.path}. Let it end.")
            if not self._protocol.exists() and any(self.path.glob("[!.]*")):
                raise UserError(f"{self.path} holds other files. Give --out a new or empty folder.")
            try:
                yield
            finally:
                if is_new and not any(self.path.iterdir()):
                    self.path.rmdir()

    def protocol(self) -> Manifest | None:
        return read_result(self._protocol, Manifest)

    def records(self) -> dict[Slot, RunRecord]:
        files = [*self.path.glob("run-*/*/*/run.json"), *self.path.glob("discovery/*/*/run.json")]
        records = {}
        for file in sorted(files):
            if record := read_result(file, RunRecord):
                slot = Slot(record.run.repeat, record.run.task, record.run.arm)
                # A resume writes and deletes by these names, so none may lead elsewhere.
                if self._place(slot) != file.parent or not record.steps:
                    raise damaged_error(file, "it is not the run that its folder names")
                records[slot] = record
        return records

    def save_protocol(self, protocol: Manifest) -> None:
        write_result(self._protocol, protocol)

    def save_aggregate(self, aggregate: Aggregate) -> None:
        write_result(self.path / AGGREGATE, aggregate)

    def save_record(self, slot: Slot, record: RunRecord, prompt: str) -> None:
        place = self._place(slot)
        self.discard(slot)
        write_result(place / "prompt.txt", prompt)
        for number, step in enumerate(record.steps, 1):
            if step.gate:
                write_result(place / f"gate-{number}.txt", step.gate.output)
        write_result(place / "run.json", record)

    def save_comparison(self, slot: Slot, comparison: object) -> None:
        write_result(self._place(slot) / "comparison.json", comparison)

    def save_report(self, slot: Slot, report: object) -> None:
        write_result(self._place(slot) / "report.json", report)

    def discard(self, slot: Slot) -> None:
        remove(self._place(slot) / "run.json")
        remove(self._place(slot))

    def _place(self, slot: Slot) -> Path:
        repeat = "discovery" if slot.repeat == DISCOVERY else f"run-{slot.repeat:02}"
        return self.path / repeat / slot.task / slot.arm
