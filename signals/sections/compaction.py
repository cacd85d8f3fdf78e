"""Signals of compaction: what each one cost, kept and lost, and how soon work resumed."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from statistics import median
from typing import Any

from msgspec.structs import replace

from ...core.formatting import counted
from ...events.types import MAIN, Checked, Loss, LossesFound
from ..analysis.completeness import SAME_COMPACTION_SECONDS, summary_requests
from ..analysis.context.charges import Charges
from ..analysis.recovery import Recovery, recoveries, summary_keys
from ..analysis.repeats import Repeat, rework
from ..compactions import Compaction, nearest
from ..declare import Analysis, Better, Evidence, Type, call_evidence, signal
from ..prices import PICO
from ..reading import LOWER_BOUND, Reading, all_true, estimated, measured, unknown
from ..records import Call, Request, by_time, dollars_of, price_of

_TURNS_COMPARED = 5


def _no_compaction(analysis: Analysis) -> Reading:
    if analysis.session.has_only_stream:
        return unknown("An output stream reports no compactions. Import the session's full log.")
    return unknown("The session was not compacted.")


@signal(
    "runtime.compaction_event_count",
    Type.COUNT,
    needs_no_results=True,
    streams=True,
    better=Better.LOWER,
    team_position=29,
    meaning="How often the main thread's context was replaced by a summary.",
    formula="Completed compactions of the main thread, each once however many sources saw it.",
    pitfall="Longer sessions compact more, so compare sessions of similar length.",
    evidence=lambda analysis: [
        Evidence(each.compaction.at, f"{each.compaction.trigger} compaction".strip())
        for each in analysis.get(recoveries)
    ],
)
def compaction_event_count(analysis: Analysis) -> Reading:
    if analysis.session.has_only_stream:
        return _no_compaction(analysis)
    return measured(sum(1 for each in analysis.session.compactions if each.agent == MAIN))


def _snapshot_evidence(analysis: Analysis) -> Iterator[Evidence]:
    for recovery in analysis.get(recoveries):
        note = f"compaction with {'a' if recovery.snapshot else 'no'} snapshot"
        yield Evidence(recovery.compaction.at, note, recovery.snapshot)


@signal(
    "runtime.snapshot_created",
    Type.BOOL,
    primary=True,
    better=Better.HIGHER,
    team_position=49,
    meaning="Whether a plugin saved the session's state before every compaction.",
    formula="Compactions with a snapshot (reported, found by the profile's probe, or implied by a "
    "restore) ÷ compactions.",
    pitfall="A snapshot is of no use until it is restored. Without a plugin there is none.",
    evidence=_snapshot_evidence,
)
def snapshot_created(analysis: Analysis) -> Reading:
    outcomes = [recovery.snapshot for recovery in analysis.get(recoveries)]
    return all_true(outcomes) if outcomes else _no_compaction(analysis)


def _restore_evidence(analysis: Analysis) -> Iterator[Evidence]:
    for recovery in analysis.get(recoveries):
        if recovery.restored is not None:
            note = "restored" if recovery.restored else "did not reach the model whole"
            yield Evidence(recovery.compaction.at, f"snapshot {note}", recovery.restored)


@signal(
    "runtime.restore_success",
    Type.BOOL,
    primary=True,
    better=Better.HIGHER,
    team_position=47,
    meaning="Whether every snapshot reached the model whole before its next turn.",
    formula="Snapshots injected before the next turn, and not spilled to a file ÷ snapshots.",
    pitfall="The model may receive a snapshot and still not use it.",
    evidence=_restore_evidence,
)
def restore_success(analysis: Analysis) -> Reading:
    snapshots = [recovery for recovery in analysis.get(recoveries) if recovery.snapshot]
    outcomes = [recovery.restored for recovery in snapshots if recovery.restored is not None]
    if outcomes:
        return all_true(outcomes)
    return unknown("No turn has followed the snapshot." if snapshots else "No snapshot was taken.")


@signal(
    "runtime.ttfpa_post_compaction_ms",
    Type.MS,
    primary=True,
    better=Better.LOWER,
    team_position=50,
    meaning="Time from a compaction to the first productive call.",
    formula="From the end of a compaction (or the next prompt, if the agent was idle) to the first "
    "edit, verification, or new search that finds something. The median over compactions.",
    pitfall="It includes the model's own speed, and a session with one compaction gives only one "
    "sample.",
    evidence=lambda analysis: [
        call_evidence(each.first_productive, f"after {each.back_at_work_ms} ms")
        for each in analysis.get(recoveries)
        if each.first_productive and each.back_at_work_ms is not None
    ],
)
def ttfpa_post_compaction_ms(analysis: Analysis) -> Reading:
    if not (found := analysis.get(recoveries)):
        return _no_compaction(analysis)
    times = [each.back_at_work_ms for each in found if each.back_at_work_ms is not None]
    if not times:
        return unknown("No productive call has followed a compaction.")
    return measured(median(times))


@signal(
    "runtime.rework_after_compaction",
    Type.TOKENS,
    better=Better.LOWER,
    team_position=48,
    meaning="How much the agent had to read and search again after compactions.",
    formula="Results after a compaction that repeat a search, or a read of an unchanged file, from "
    "before it.",
    pitfall="Some of it is unavoidable: the agent must read a file again before it edits it.",
    evidence=lambda analysis: [each.evidence for each in chain(*analysis.get(rework))],
)
def rework_after_compaction(analysis: Analysis) -> Reading:
    if not analysis.get(recoveries):
        return _no_compaction(analysis)
    return estimated(sum(each.tokens for each in chain(*analysis.get(rework))))


def _summaries(analysis: Analysis) -> list[Request]:
    return sorted(analysis.session.total(summary_requests), key=by_time)


def _summary_cost(analysis: Analysis, recovery: Recovery) -> float | None:
    requests, at = analysis.get(_summaries), recovery.compaction.at
    index = nearest(requests, at)
    if index is None or abs(requests[index].at - at) >= SAME_COMPACTION_SECONDS:
        return None
    return dollars_of([requests[index]])


def _mean_cost(turns: list[Request]) -> float | None:
    dollars = dollars_of(turns)
    return round(dollars / len(turns), 9) if turns and dollars is not None else None


def _recache_cost(turn: Request) -> float | None:
    usage = turn.usage
    # A provider that does not bill writes bills a miss as plain input.
    end = usage.cache_read + (usage.cache_write or usage.input)
    return price_of(turn, usage.cache_read, end) / PICO if turn.rates else None


def _cost_row(analysis: Analysis, recovery: Recovery) -> dict[str, Any]:
    before, after = recovery.before.sized_turns, recovery.after.sized_turns
    return {
        "trigger": recovery.compaction.trigger or None,
        "tokens_before": before[-1].usage.context if before else None,
        "tokens_after": after[0].usage.context if after else None,
        "duration_ms": recovery.compaction.duration_ms,
        "summary_usd": _summary_cost(analysis, recovery),
        "recache_usd": _recache_cost(after[0]) if after else None,
        "usd_per_turn_before": _mean_cost(before[-_TURNS_COMPARED:]),
        "usd_per_turn_after": _mean_cost(after[1 : 1 + _TURNS_COMPARED]),
    }


@signal(
    "runtime.compaction_cost",
    Type.TABLE,
    better=Better.LOWER,
    meaning="What each compaction cost, and what it did to the cost of a turn.",
    formula="The billed context of the turns on each side, the summary's request, the next turn's "
    "cache write, and the mean cost of up to five turns on each side.",
    pitfall="Many clients do not log the summary's request.",
    evidence=lambda analysis: [
        Evidence(each.compaction.at, "compaction") for each in analysis.get(recoveries)
    ],
)
def compaction_cost(analysis: Analysis) -> Reading:
    rows = [_cost_row(analysis, recovery) for recovery in analysis.get(recoveries)]
    return measured(rows) if rows else _no_compaction(analysis)


def _later_reads(analysis: Analysis) -> dict[tuple[Compaction, str], list[Call]]:
    """Return the calls that read each file between a compaction and the next."""
    relative, reads = analysis.session.info.relative, defaultdict(list)
    for recovery in analysis.get(recoveries):
        for call in recovery.after.calls:
            for read in call.input.reads if call.ran else ():
                reads[recovery.compaction, relative(read.path)].append(call)
    return reads


def _rework_of(
    analysis: Analysis, loss: Loss, recovery: Recovery, repeats: list[Repeat]
) -> list[Call]:
    """Return the calls after the compaction that had to find this out again."""
    if loss.kind == "file":
        reads = analysis.get(_later_reads).get((recovery.compaction, loss.source), [])
        return list(dict.fromkeys([*reads[:1], *(r.call for r in repeats if r.call in reads)]))
    if loss.kind != "error" or not (failed := analysis.session.call(loss.source.partition(":")[2])):
        return []
    again = [c for c in recovery.after.calls if c.ran and c.input.program == failed.input.program]
    return [call for call in again[:1] if not call.passed]


def _losses(analysis: Analysis) -> Iterator[tuple[int, Recovery, Loss, list[Call]]]:
    """Yield each loss, after its compaction's number and recovery, with the rework it caused."""
    found = {each.id: each.losses for each in analysis.session.all(LossesFound)}
    pairs = zip(analysis.get(recoveries), analysis.get(rework), strict=True)
    seen: set[Loss] = set()
    for number, (recovery, repeats) in enumerate(pairs, start=1):
        for loss in found.get(recovery.compaction.id, ()):
            # An instruction is lost once, though every later summary lacks it too.
            if loss.kind != "instruction" or loss not in seen:
                seen.add(loss)
                yield number, recovery, loss, _rework_of(analysis, loss, recovery, repeats)


def _lost_text(analysis: Analysis, loss: Loss) -> str | None:
    if loss.kind == "file":
        return loss.source
    text = analysis.text(loss.source)
    return "Do not: " * loss.is_forbidden + text[loss.start : loss.end] if text else None


def _why_unchecked(recovery: Recovery) -> str:
    if recovery.compaction.boundary is None:
        return "the summary is not in the log yet"
    if not summary_keys(recovery):
        return "the log has no readable summary (Codex encrypts its summaries)"
    return "the summary's text was pruned, or not stored"


def _in_words(checked: Checked) -> str:
    return (
        f"Checked {counted(checked.instructions, 'instruction')}, "
        f"{counted(checked.errors, 'open error')} and {counted(checked.files, 'edited file')}."
    )


def _loss_evidence(analysis: Analysis) -> Iterator[Evidence]:
    for _, recovery, loss, calls in _losses(analysis):
        what = _lost_text(analysis, loss) or "(its text was pruned)"
        yield Evidence(recovery.compaction.at, f"lost {loss.kind}: {what}")
        yield from (call_evidence(call, f"rework for that {loss.kind}") for call in calls)


@signal(
    "runtime.compaction_losses",
    Type.LIST,
    better=Better.LOWER,
    meaning="The instructions, edited files and open errors that did not survive a compaction.",
    formula="Those that are not in the summary, the preserved messages or any restore. An "
    "instruction is a sentence of a prompt that is worded as a standing rule. It survives if one "
    "statement there, or in CLAUDE.md, has most of its words and does not reverse it.",
    pitfall="An empty list does not show that all survived: only English rules are recognised, "
    "and not all of them. A summary may also say the same in quite other words.",
    evidence=_loss_evidence,
)
def compaction_losses(analysis: Analysis) -> Reading:
    if not (history := analysis.get(recoveries)):
        return _no_compaction(analysis)
    known = {each.id: each for each in analysis.session.all(LossesFound)}
    found = [known[each.compaction.id] for each in history if each.compaction.id in known]
    unchecked = [_why_unchecked(each) for each in history if each.compaction.id not in known]
    if not found:
        return unknown(f"Nothing could be checked: {unchecked[-1]}.")
    rows = [
        {
            "compaction": number,
            "kind": loss.kind,
            "text": _lost_text(analysis, loss),
            "rework_tokens": sum(map(analysis.get(Charges).tokens, calls)),
        }
        for number, _, loss, calls in _losses(analysis)
    ]
    counts = [each.checked for each in found if each.checked]
    total = Checked(
        instructions=sum(each.instructions for each in counts),
        errors=sum(each.errors for each in counts),
        files=sum(each.files for each in counts),
    )
    notes = []
    if unchecked:
        share = f"{len(unchecked)} of {len(history)} compactions"
        notes.append(f"{LOWER_BOUND}: {share} could not be checked, as {unchecked[-1]}.")
    elif any(each.unread for each in counts):
        notes.append(f"{LOWER_BOUND}: some prompts or errors were pruned before the check.")
    if counts:
        notes.append(_in_words(total))
    if older := len(found) - len(counts):
        notes.append(
            f"{counted(older, 'compaction')} had only an older, less exact check, "
            "and the text is gone."
        )
    reading = estimated(rows, " ".join(notes))
    if older:
        return reading
    sizes = {"instruction": total.instructions, "error": total.errors, "file": total.files}
    lost = Counter(row["kind"] for row in rows)
    parts = {kind: estimated({"checked": n, "lost": lost[kind]}) for kind, n in sizes.items()}
    return replace(reading, numerator=len(rows), denominator=sum(sizes.values()), parts=parts)
