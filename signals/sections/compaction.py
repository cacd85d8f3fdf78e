"""Runtime: what each compaction kept, and how soon work went on."""

from collections.abc import Iterator
from statistics import median

from ctxstats.events.types import MAIN
from ctxstats.signals.analysis.recovery import recoveries
from ctxstats.signals.declare import Analysis, Better, Evidence, Type, call_evidence, signal
from ctxstats.signals.reading import Basis, Reading, measured, unknown


def no_compaction(analysis: Analysis) -> Reading:
    if analysis.session.is_only_streamed:
        return unknown("A Codex stream does not tell of compactions. Import its rollout.")
    return unknown("The session was not compacted.")


def _compaction_evidence(analysis: Analysis) -> Iterator[Evidence]:
    for kept in analysis.get(recoveries):
        yield Evidence(kept.compaction.at, f"{kept.compaction.trigger} compaction".strip())


@signal(
    "runtime.compaction_event_count",
    Type.COUNT,
    streams=True,
    better=Better.LOWER,
    meaning="How often the main thread's context was replaced by a summary.",
    formula="Completed compactions of the main thread, each once however many sources saw it.",
    pitfall="Longer sessions compact more: compare sessions of like length.",
    evidence=_compaction_evidence,
)
def compaction_event_count(analysis: Analysis) -> Reading:
    if analysis.session.is_only_streamed:
        return no_compaction(analysis)
    return measured(sum(1 for each in analysis.session.compactions if each.agent == MAIN))


def _every(outcomes: list[bool]) -> Reading:
    return Reading(all(outcomes), sum(outcomes), len(outcomes), Basis.MEASURED)


def _snapshot_evidence(analysis: Analysis) -> Iterator[Evidence]:
    for kept in analysis.get(recoveries):
        note = "compaction with a snapshot" if kept.snapshot else "compaction with no snapshot"
        yield Evidence(kept.compaction.at, note, kept.snapshot)


@signal(
    "runtime.snapshot_created",
    Type.BOOL,
    primary=True,
    better=Better.HIGHER,
    meaning="Whether a plugin saved the session's state before every compaction.",
    formula="Compactions with a snapshot (reported, found by the profile's probe, or implied by a "
    "restore) ÷ compactions.",
    pitfall="A snapshot is of no use until it is restored. Without a plugin there is none.",
    evidence=_snapshot_evidence,
)
def snapshot_created(analysis: Analysis) -> Reading:
    outcomes = [kept.snapshot for kept in analysis.get(recoveries)]
    return _every(outcomes) if outcomes else no_compaction(analysis)


def _restore_evidence(analysis: Analysis) -> Iterator[Evidence]:
    for kept in analysis.get(recoveries):
        if kept.restored is not None:
            note = "restored" if kept.restored else "did not reach the model whole"
            yield Evidence(kept.compaction.at, f"snapshot {note}", kept.restored)


@signal(
    "runtime.restore_success",
    Type.BOOL,
    primary=True,
    better=Better.HIGHER,
    meaning="Whether every snapshot reached the model whole before its next turn.",
    formula="Snapshots injected before the next turn, and not spilled to a file ÷ snapshots.",
    pitfall="Reaching the model is not being used by it.",
    evidence=_restore_evidence,
)
def restore_success(analysis: Analysis) -> Reading:
    snapshots = [kept for kept in analysis.get(recoveries) if kept.snapshot]
    outcomes = [kept.restored for kept in snapshots if kept.restored is not None]
    if outcomes:
        return _every(outcomes)
    return unknown("No turn has followed the snapshot." if snapshots else "No snapshot was taken.")


def _back_at_work_evidence(analysis: Analysis) -> Iterator[Evidence]:
    for kept in analysis.get(recoveries):
        if kept.first_productive and kept.back_at_work_ms is not None:
            yield call_evidence(kept.first_productive, f"after {kept.back_at_work_ms} ms")


@signal(
    "runtime.ttfpa_post_compaction_ms",
    Type.MS,
    primary=True,
    better=Better.LOWER,
    meaning="Time from a compaction to the first productive call.",
    formula="From the end of a compaction (or the next prompt, if the agent was idle) to the first "
    "edit, verification, or new search that finds something. The median over compactions.",
    pitfall="It includes the model's own speed, and one compaction is a sample of one.",
    evidence=_back_at_work_evidence,
)
def ttfpa_post_compaction_ms(analysis: Analysis) -> Reading:
    kept = analysis.get(recoveries)
    times = [each.back_at_work_ms for each in kept if each.back_at_work_ms is not None]
    if times:
        return measured(median(times))
    return (
        unknown("No productive call has followed a compaction.")
        if kept
        else no_compaction(analysis)
    )
