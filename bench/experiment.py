"""A benchmark's state: its protocol, its runs, what is left to do, and what it all comes to."""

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
    """Reads the folder, and refuses one of another experiment. It writes only when told to."""

    def __init__(self, suite: Suite, folder: ResultsFolder) -> None:
        self.suite, self.folder = suite, folder
        self.earlier = resuming.manifest_to_resume(suite, folder)
        self.commit = self.earlier.commit if self.earlier else None
        self.records = folder.records()
        self.advice = generated_arm.load_generated(folder)
        self._spoiled = resuming.runs_to_repeat(self.records)

    def discovery(self) -> list[Round]:
        return discovery_rounds(self.suite.tasks, self.suite.arms)

    def rounds(self) -> list[Round]:
        arms = generated_arm.arms_to_run(
            self.suite.arms, self.suite.agent, self.folder, self.advice
        )
        return rounds(self.suite.tasks, arms, self.suite.repeats)

    def planned(self) -> list[Slot]:
        return [slot for each in self.discovery() + self.rounds() for slot in each.slots]

    def pending(self) -> list[Slot]:
        return [slot for slot in self.planned() if self.is_pending(slot)]

    def is_pending(self, slot: Slot) -> bool:
        return slot not in self.records or slot in self._spoiled

    def begin(self, commit: str, client_version: str) -> Manifest:
        if self.earlier and self.earlier.commit != commit:
            raise resuming.suite_changed_error(self.folder.path, "the files in `repo`")
        protocol = self.earlier or self._start_afresh(commit, client_version)
        if self.suite.repeats != protocol.repeats[-1]:
            protocol.repeats.append(self.suite.repeats)
        if self.pending() and client_version != protocol.client_versions[-1]:
            protocol.client_versions.append(client_version)
        self.folder.save_protocol(protocol)
        # The last runner may have been killed between a run and its comparison.
        for slot in self.records:
            self.compare(slot)
        return protocol

    def _start_afresh(self, commit: str, client_version: str) -> Manifest:
        self.discard(list(self.records))
        abandoned = self.folder.protocol()
        return Manifest(
            commit=commit,
            started_at=iso_timestamp(time.time()) or "",
            fingerprint=suite_hashes(self.suite, self.folder.path),
            repeats=[self.suite.repeats],
            client_versions=[client_version],
            charges=abandoned.charges if abandoned else [],
        )

    def discard(self, slots: list[Slot]) -> None:
        """Those of them that are spoiled. The failure goes last, as it marks the others."""
        found = [slot for slot in slots if slot in self._spoiled]
        for slot in sorted(found, key=lambda slot: bool(self.records[slot].run.outside_failure)):
            self.folder.discard(slot)
            self._spoiled.remove(slot)
            del self.records[slot]

    def add(self, slot: Slot, record: RunRecord, prompt: str) -> None:
        self.folder.save_record(slot, record, prompt)
        self.records[slot] = record

    def compare(self, slot: Slot) -> PairSignals | None:
        """Write down the pair that this run is the arm of, once both its runs are in."""
        ours, theirs = self.records.get(slot), self.records.get(slot._replace(arm=BASELINE))
        if slot.arm == BASELINE or not ours or not theirs:
            return None
        signals = pair_signals(ours.run, theirs.run)
        failure = ours.run.outside_failure or theirs.run.outside_failure
        comparison = slot._asdict() | {"outside_failure": failure, "signals": signals}
        self.folder.save_comparison(slot, comparison)
        return signals

    def note_drift(self, protocol: Manifest) -> None:
        """Some plugins write into their own folder. That is told, but must not bar a resume."""
        with suppress(OSError):
            now = suite_hashes(self.suite, self.folder.path)
            if changed := {name for name in now if now[name] != protocol.fingerprint.get(name)}:
                protocol.fingerprint, protocol.drifted = now, sorted({*changed, *protocol.drifted})

    def conclude(self, protocol: Manifest) -> Aggregate:
        runs = [record.run for slot, record in self.records.items() if slot.repeat != DISCOVERY]
        found = compare_arms(runs, self.suite.measure)
        arms = {a.name: found.get(a.name) or self._not_run(a.generated) for a in self.suite.arms}
        for name, result in arms.items():
            result.warnings += resuming.resume_warnings(protocol, name)
        aggregate = Aggregate(
            versions={
                "ctx-stats": __version__,
                self.suite.agent: protocol.client_versions[-1],
                "prices": price_list.version(),
            },
            commit=protocol.commit,
            agent=self.suite.agent,
            model=self.suite.model,
            measure=MEASURES[self.suite.measure],
            repeats=self.suite.repeats,
            started_at=protocol.started_at,
            complete=not self.pending() and not resuming.runs_to_repeat(self.records),
            spent_usd=protocol.spent_usd,
            lower_bound=protocol.lower_bound,
            lower_bound_reasons=protocol.lower_bound_reasons,
            arms=arms,
        )
        self.folder.save_aggregate(aggregate)
        return aggregate

    def _not_run(self, generated: bool) -> ArmResult:
        is_empty = generated and self.advice and not self.advice.recipes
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
