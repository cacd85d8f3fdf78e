"""A benchmark's state: its manifest, its finished and pending runs, and its result so far."""

import time
from contextlib import suppress

from ctxstats import __version__
from ctxstats.bench import generated_arm, resuming
from ctxstats.bench.results_folder import Manifest, ResultsFolder, RunRecord
from ctxstats.bench.resuming import suite_hashes
from ctxstats.bench.schedule import DISCOVERY, Round, Slot, discovery_rounds, rounds
from ctxstats.bench.suite import Suite
from ctxstats.core.formatting import iso_timestamp
from ctxstats.signals import price_list
from ctxstats.stats.arms import MEASURES, compare_arms
from ctxstats.stats.pairs import pair_signals
from ctxstats.stats.results import BASELINE, Aggregate, ArmResult, Effect, Verdict

PairSignals = dict[str, float | str | None]


class Experiment:
    """The runs in a results folder, read against the suite that they belong to.

    Constructing it writes nothing, and raises UserError if the folder holds a different experiment.
    """

    def __init__(self, suite: Suite, folder: ResultsFolder) -> None:
        self.suite, self.folder = suite, folder
        self.resumed = resuming.manifest_to_resume(suite, folder)
        """The manifest of the runs that this continues, or None for a new experiment."""
        self.commit = self.resumed.commit if self.resumed else None
        self.records = folder.records()
        self.generated_plugin = generated_arm.load_generated(folder)
        self._to_repeat = resuming.runs_to_repeat(self.records)

    def discovery(self) -> list[Round]:
        """Return the baseline rounds that a generated plugin is made from."""
        return discovery_rounds(self.suite.tasks, self.suite.arms)

    def rounds(self) -> list[Round]:
        arms = generated_arm.arms_to_run(
            self.suite.arms, self.suite.agent, self.folder, self.generated_plugin
        )
        return rounds(self.suite.tasks, arms, self.suite.repeats)

    def planned(self) -> list[Slot]:
        return [slot for each in self.discovery() + self.rounds() for slot in each.slots]

    def pending(self) -> list[Slot]:
        return [slot for slot in self.planned() if self.is_pending(slot)]

    def is_pending(self, slot: Slot) -> bool:
        return slot not in self.records or slot in self._to_repeat

    def begin(self, commit: str, client_version: str) -> Manifest:
        """Start or resume the experiment, and save and return its manifest."""
        if self.resumed and self.resumed.commit != commit:
            raise resuming.suite_changed_error(self.folder.path, "the files in `repo`")
        manifest = self.resumed or self._start_afresh(commit, client_version)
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
            fingerprint=suite_hashes(self.suite, self.folder.path),
            repeats=[self.suite.repeats],
            client_versions=[client_version],
            charges=abandoned.charges if abandoned else [],
        )

    def discard(self, slots: list[Slot]) -> None:
        """Delete those of these runs that must be repeated.

        A run with an outside failure goes last, because it is what marks the others.
        """
        found = [slot for slot in slots if slot in self._to_repeat]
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
        self.folder.save_comparison(slot, comparison)
        return signals

    def note_drift(self, manifest: Manifest) -> None:
        """Record the parts of the suite whose files changed during a run.

        Some plugins write into their own folder. That gets a warning, but must not prevent a
        resume.
        """
        with suppress(OSError):
            now = suite_hashes(self.suite, self.folder.path)
            if changed := {name for name in now if now[name] != manifest.fingerprint.get(name)}:
                manifest.fingerprint, manifest.drifted = now, sorted({*changed, *manifest.drifted})

    def save_aggregate(self, manifest: Manifest) -> Aggregate:
        """Compute the verdicts from the runs so far, and save them as `aggregate.json`."""
        runs = [record.run for slot, record in self.records.items() if slot.repeat != DISCOVERY]
        found = compare_arms(runs, self.suite.measure)
        arms = {a.name: found.get(a.name) or self._not_run(a.generated) for a in self.suite.arms}
        for name, result in arms.items():
            result.warnings += resuming.resume_warnings(manifest, name)
        aggregate = Aggregate(
            versions={
                "ctx-stats": __version__,
                self.suite.agent: manifest.client_versions[-1],
                "prices": price_list.version(),
            },
            commit=manifest.commit,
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
        self.folder.save_aggregate(aggregate)
        return aggregate

    def _not_run(self, generated: bool) -> ArmResult:
        is_empty = generated and self.generated_plugin and not self.generated_plugin.recipes
        return ArmResult(
            verdict=Verdict.INCONCLUSIVE,
            evidence="first pass",
            reason=generated_arm.NOTHING_TO_TRY if is_empty else "No pair has finished yet.",
            pairs=0,
            counted_pairs=0,
            left_out_pairs=0,
            passed=0,
            baseline_passed=0,
            effect=Effect(n=0),
        )
