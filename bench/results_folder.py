"""The results folder. Each file is replaced whole, and a run counts once it has a `run.json`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from ..core.errors import UserError
from ..core.locks import FileLock
from ..core.paths import make_folders
from ..sharing.summary import SharedEntry
from ..signals.gaps import Reason, added_reasons
from ..stats.results import Run
from .agents import Attempt
from .result_files import damaged_error, read_result, write_result
from .workspace import remove
from .worktree import CommandResult

DISCOVERY = 0
"""The repeat that a generated plugin is made from. It counts in no comparison."""


class Slot(NamedTuple):
    """The identity of one run."""

    repeat: int
    task: str
    arm: str


class Charge(Struct, kw_only=True):
    """What a run cost, whether or not it counts. It is saved before the run begins."""

    run_id: str
    task: str
    arm: str
    usd: float | None = None
    unpriced: bool = False
    """Whether a model had no price, or the run left no log."""
    lower_bound: bool | None = None
    """Whether it may have cost more than `usd`. None where an older ctx-stats did not say."""
    lower_bound_reasons: list[Reason] = []
    scratch: str | None = None
    """The run's log folder while it runs, so that a killed run's cost can still be read."""


class Manifest(Struct, kw_only=True):
    """`experiment.json`: what was fixed before the first run, and all that has been spent."""

    commit: str
    started_at: str
    fingerprint: dict[str, str]
    """The hash of each part of the suite."""
    repeats: Annotated[list[int], Meta(min_length=1)]
    """The number of repeats first planned, then each number that a resume raised it to."""
    client_versions: Annotated[list[str], Meta(min_length=1)]
    charges: list[Charge] = []
    drifted: list[str] = []
    """The parts of `fingerprint` whose files changed while the runner was at work."""
    stopped: dict[str, int] = {}
    """The repeat after which an arm's verdict was in, for each arm that stopped early."""

    @property
    def known_usd(self) -> float:
        return round(sum(charge.usd or 0 for charge in self.charges), 9)

    @property
    def spent_usd(self) -> float | None:
        """The total spent, or None if a model had no price or a killed run left no logs."""
        is_partial = any(charge.unpriced or charge.usd is None for charge in self.charges)
        return None if is_partial else self.known_usd

    @property
    def lower_bound(self) -> bool | None:
        """Whether more than `known_usd` may have been spent."""
        flags = {charge.lower_bound for charge in self.charges}
        if True in flags or self.spent_usd is None:
            return True
        return None if None in flags else False

    @property
    def lower_bound_reasons(self) -> list[Reason]:
        return added_reasons(each for c in self.charges for each in c.lower_bound_reasons)


class Step(Struct, kw_only=True):
    """An attempt, and the gate that ran after it. No gate runs after an outside failure."""

    client: Attempt
    gate: CommandResult | None = None


class RunRecord(Struct):
    """`run.json`: one finished run."""

    run_id: str
    started_at: str
    run: Run
    steps: list[Step]
    reports: list[SharedEntry]


@contextmanager
def locked_output(out: Path) -> Iterator[None]:
    """Create the folder given as `--out`, and keep other commands from writing to it."""
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file. Give --out a folder.")
    make_folders(out)
    with FileLock.on_folder(out) as lock:
        if not lock.try_acquire():
            raise UserError(f"Another command is writing to {out}. Let it end.")
        yield


class ResultsFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.generated = path / "generated"
        self._manifest_file = path / "experiment.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folder and lock it for one runner. A new one that stays empty is removed."""
        is_new = not self.path.exists()
        with locked_output(self.path):
            if not self._manifest_file.exists() and any(self.path.glob("[!.]*")):
                raise UserError(f"{self.path} holds other files. Give --out a new or empty folder.")
            try:
                yield
            finally:
                if is_new and not any(self.path.iterdir()):
                    self.path.rmdir()

    def manifest(self) -> Manifest | None:
        return read_result(self._manifest_file, Manifest)

    def records(self) -> dict[Slot, RunRecord]:
        files = [*self.path.glob("run-*/*/*/run.json"), *self.path.glob("discovery/*/*/run.json")]
        records = {}
        for file in sorted(files):
            if record := read_result(file, RunRecord):
                slot = Slot(record.run.repeat, record.run.task, record.run.arm)
                # A resume writes and deletes by these names, so none may lead elsewhere.
                if self.run_folder(slot) != file.parent or not record.steps:
                    raise damaged_error(file, "it is not the run that its folder names")
                records[slot] = record
        return records

    def save_manifest(self, manifest: Manifest) -> None:
        write_result(self._manifest_file, manifest)

    def save_record(self, slot: Slot, record: RunRecord, prompt: str) -> None:
        folder = self.run_folder(slot)
        self.discard(slot)
        write_result(folder / "prompt.txt", prompt)
        for number, step in enumerate(record.steps, 1):
            if step.gate:
                write_result(folder / f"gate-{number}.txt", step.gate.output)
        write_result(folder / "run.json", record)

    def discard(self, slot: Slot) -> None:
        """Delete a run, starting with the file that makes it count."""
        remove(self.run_folder(slot) / "run.json")
        remove(self.run_folder(slot))

    def run_folder(self, slot: Slot) -> Path:
        repeat = "discovery" if slot.repeat == DISCOVERY else f"run-{slot.repeat:02}"
        return self.path / repeat / slot.task / slot.arm
