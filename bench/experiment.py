"""A benchmark's state: the order of its runs, which are finished, and the result so far."""

import time
from collections.abc import Sequence
from contextlib import suppress
from math import inf
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from .. import __version__
from ..clients.registry import agents
from ..core.formatting import iso_timestamp
from ..signals import price_list
from ..stats.arms import MEASURES, compare_arms
from ..stats.pairs import pair_signals
from ..stats.results import BASELINE, Aggregate, ArmResult, Effect, Verdict
from ..stats.verdicts import planned_looks
from . import resuming
from .advice.recipes import generate_plugin
from .result_files import AGGREGATE, read_result, write_result
from .results_folder import DISCOVERY, Manifest, ResultsFolder, RunRecord, Slot
from .suite import Arm, Suite, Task
from .workspace import remove

PairSignals = dict[str, float | str | None]

_NOTHING_TO_TRY = "The baseline showed no waste that a recipe covers, so this arm was not run."


class Round(NamedTuple):
    """One task, run by the baseline and by each arm in immediate succession."""

    repeat: int
    task: Task
    arms: list[Arm]

    @property
    def slots(self) -> list[Slot]:
        return [Slot(self.repeat, self.task.id, arm.name) for arm in self.arms]


def rounds(tasks: Sequence[Task], arms: Sequence[Arm], repeats: int) -> list[Round]:
    """Return the rounds in order: every task once before any twice, so an early stop is even."""
    return [
        Round(repeat, task, _order(arms, repeat - 1 + number))
        for repeat in range(1, repeats + 1)
        for number, task in enumerate(tasks if arms else ())
    ]


def _order(arms: Sequence[Arm], number: int) -> list[Arm]:
    """Put each arm before and after the baseline by turns: the second finds a warm cache."""
    first = number // 2 % len(arms)
    order = [Arm(name=BASELINE), *arms[first:], *arms[:first]]
    return order[::-1] if number % 2 else order


class GeneratedPlugin(Struct):
    """`generated/advice.json`: the plugin made from the waste in a first pass of the baseline."""

    recipes: int
    tokens: int
    text: str


class Experiment:
    """The runs in a results folder, read against the suite that they belong to.

    Constructing it writes nothing, and raises UserError if the folder holds a different experiment.
    """

    def __init__(self, suite: Suite, folder: ResultsFolder, *, stops_early: bool = True) -> None:
        self.suite, self.folder = suite, folder
        self.resumed = resuming.manifest_to_resume(suite, folder)
        """The manifest of the runs that this continues, or None for a new experiment."""
        self.commit = self.resumed.commit if self.resumed else None
        self.looks = planned_looks(len(suite.tasks), suite.repeats) if stops_early else []
        self.stopped = dict(self.resumed.stopped) if self.resumed and stops_early else {}
        """The repeat after which each arm stopped early."""
        self.records = folder.records()
        self.generated_plugin = read_result(folder.generated / "advice.json", GeneratedPlugin)
        self._to_repeat = resuming.runs_to_repeat(self.records)

    def discovery(self) -> list[Round]:
        """Return the baseline rounds that a generated plugin is made from."""
        needed = any(arm.generated for arm in self.suite.arms)
        return [Round(DISCOVERY, task, [Arm(name=BASELINE)]) for task in self.suite.tasks if needed]

    def generate(self, discovery: list[RunRecord]) -> None:
        """Write the plugin for the waste in the discovery runs."""
        folder = self.folder.generated
        remove(folder)
        folder.mkdir()
        shared = [report for record in discovery for report in record.reports]
        made = generate_plugin(shared, folder / "plugin")
        plugin = GeneratedPlugin(len(made.recipes), made.tokens, made.text)
        # Written last, so that a resume never uses a half-written plugin.
        write_result(folder / "advice.json", plugin)
        self.generated_plugin = plugin

    def rounds(self) -> list[Round]:
        """Return the rounds, without the arms that have stopped by then."""
        arms = filter(None, map(self._with_generated_plugin, self.suite.arms))
        running = (
            each._replace(
                arms=[a for a in each.arms if each.repeat <= self.stopped.get(a.name, inf)]
            )
            for each in rounds(self.suite.tasks, list(arms), self.suite.repeats)
        )
        return [each for each in running if len(each.arms) > 1]

    def looks_ahead(self) -> list[int]:
        """Return the planned looks that could still spare a run."""
        reached = max((slot.repeat for slot in self.records), default=0)
        last = max((slot.repeat for slot in self.pending()), default=0)
        return [repeat for repeat in self.looks if reached <= repeat < last]

    def look(self, repeat: int, manifest: Manifest) -> dict[str, Verdict]:
        """Stop the arms whose verdict is in, if a look is planned after this repeat."""
        if repeat not in self.looks or any(slot.repeat > repeat for slot in self.records):
            return {}
        waiting = {slot.arm for slot in self.pending() if slot.repeat <= repeat}
        # A pair that failed for an outside reason is run again, and could change the answer.
        waiting.update(slot.arm for slot in resuming.runs_to_repeat(self.records))
        results = self._results(unfinished={arm.name for arm in self.suite.arms})
        decided: dict[str, Verdict] = {
            name: result.verdict
            for name, result in results.items()
            if name not in {*waiting, *self.stopped} and result.verdict is not Verdict.INCONCLUSIVE
        }
        self.stopped |= dict.fromkeys(decided, repeat)
        manifest.stopped = self.stopped
        self.folder.save_manifest(manifest)
        return decided

    def _results(self, unfinished: set[str]) -> dict[str, ArmResult]:
        runs = [record.run for slot, record in self.records.items() if slot.repeat != DISCOVERY]
        return compare_arms(runs, self.suite.measure, unfinished)

    def _with_generated_plugin(self, arm: Arm) -> Arm | None:
        """Give a generated arm its plugin. Return None if that is empty, so not worth running."""
        if not (arm.generated and (plugin := self.generated_plugin)):
            return arm
        if not plugin.recipes:
            return None
        if not agents()[self.suite.agent].loads_plugins:
            return replace(arm, guidance="\n\n".join(filter(None, (arm.guidance, plugin.text))))
        return replace(arm, plugin_dir=str((self.folder.generated / "plugin").absolute()))

    def planned(self) -> list[Slot]:
        return [slot for each in self.discovery() + self.rounds() for slot in each.slots]

    def pending(self) -> list[Slot]:
        return [slot for slot in self.planned() if self.is_pending(slot)]

    def is_pending(self, slot: Slot) -> bool:
        return slot not in self.records or slot in self._to_repeat

    def begin(self, commit: str, client_version: str) -> Manifest:
        if self.resumed and self.resumed.commit != commit:
            raise resuming.suite_changed_error(self.folder.path, "the files in `repo`")
        manifest = self.resumed or self._start_afresh(commit, client_version)
        manifest.stopped = self.stopped
        if self.suite.repeats != manifest.repeats[-1]:
            manifest.repeats.append(self.suite.repeats)
        if self.pending() and client_version != manifest.client_versions[-1]:
            manifest.client_versions.append(client_version)
        self.folder.save_manifest(manifest)
        # The last runner may have been killed between a run and its comparison.
        for slot in self.records:
            self.compare(slot)
        return manifest

    def _start_afresh(self, commit: str, client_version: str) -> Manifest:
        self.discard(list(self.records))
        abandoned = self.folder.manifest()
        return Manifest(
            commit=commit,
            started_at=iso_timestamp(time.time()) or "",
            fingerprint=resuming.suite_hashes(self.suite, self.folder.path),
            repeats=[self.suite.repeats],
            client_versions=[client_version],
            charges=abandoned.charges if abandoned else [],
        )

    def discard(self, slots: list[Slot]) -> None:
        """Delete those of these runs that must be repeated."""
        found = [slot for slot in slots if slot in self._to_repeat]
        # A run with an outside failure goes last, because it is what marks the others.
        for slot in sorted(found, key=lambda slot: bool(self.records[slot].run.outside_failure)):
            self.folder.discard(slot)
            self._to_repeat.remove(slot)
            del self.records[slot]

    def add(self, slot: Slot, record: RunRecord, prompt: str) -> None:
        self.folder.save_record(slot, record, prompt)
        self.records[slot] = record

    def compare(self, slot: Slot) -> PairSignals | None:
        """Save and return the signals of this arm's pair, once both its runs have finished."""
        arm, baseline = self.records.get(slot), self.records.get(slot._replace(arm=BASELINE))
        if slot.arm == BASELINE or not arm or not baseline:
            return None
        signals = pair_signals(arm.run, baseline.run)
        failure = arm.run.outside_failure or baseline.run.outside_failure
        comparison = slot._asdict() | {"outside_failure": failure, "signals": signals}
        write_result(self.folder.run_folder(slot) / "comparison.json", comparison)
        return signals

    def note_drift(self, manifest: Manifest) -> None:
        """Record which parts of the suite changed during a run, so that a resume still works."""
        # Some plugins write into their own folder.
        with suppress(OSError):
            now = resuming.suite_hashes(self.suite, self.folder.path)
            if changed := {name for name in now if now[name] != manifest.fingerprint.get(name)}:
                manifest.fingerprint, manifest.drifted = now, sorted({*changed, *manifest.drifted})

    def save_aggregate(self, manifest: Manifest) -> Aggregate:
        """Compute the verdicts from the runs so far, and save them as `aggregate.json`."""
        missing = {slot.arm for slot in self.planned() if slot not in self.records}
        if BASELINE in missing:
            missing.update(arm.name for arm in self.suite.arms)
        found = self._results(unfinished={*missing, *self.stopped})
        arms = {a.name: found.get(a.name) or self._not_run(a.generated) for a in self.suite.arms}
        for name, result in arms.items():
            result.stopped_after = self.stopped.get(name)
            result.warnings += resuming.resume_warnings(manifest, name)
        aggregate = Aggregate(
            versions={
                "ctx-stats": __version__,
                self.suite.agent: manifest.client_versions[-1],
                "prices": price_list.version(),
            },
            commit=None if self.suite.has_only_own_starts else manifest.commit,
            agent=self.suite.agent,
            model=self.suite.model,
            measure=MEASURES[self.suite.measure],
            repeats=self.suite.repeats,
            started_at=manifest.started_at,
            complete=not self.pending() and not resuming.runs_to_repeat(self.records),
            spent_usd=manifest.spent_usd,
            lower_bound=manifest.lower_bound,
            lower_bound_reasons=manifest.lower_bound_reasons,
            arms=arms,
        )
        write_result(self.folder.path / AGGREGATE, aggregate)
        return aggregate

    def _not_run(self, generated: bool) -> ArmResult:
        is_empty = generated and self.generated_plugin and not self.generated_plugin.recipes
        return ArmResult(
            verdict=Verdict.INCONCLUSIVE,
            evidence="first pass",
            reason=_NOTHING_TO_TRY if is_empty else "No pair has finished yet.",
            pairs=0,
            counted_pairs=0,
            left_out_pairs=0,
            passed=0,
            baseline_passed=0,
            effect=Effect(n=0),
        )
