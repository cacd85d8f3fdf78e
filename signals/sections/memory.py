"""Signals of what a plugin carried over from earlier sessions, and whether it was used."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from ...core.formatting import counted
from ...events.reports import HandoffReport, MemoryReport, TaskReport
from ...events.types import Reported
from ..analysis.memory_use import Recalled, handed_over, memories, newest_by_topic, stored_items
from ..analysis.plugin_reports import (
    InferredReport,
    as_evidence,
    basis_of,
    project_path,
    report_evidence,
    reports,
    sent_reports,
)
from ..analysis.task_files import files_used, ground_truth
from ..declare import Analysis, Better, Evidence, Explain, Type, signal
from ..external import compared, judged
from ..reading import Basis, Reading, all_true, estimated, ratio, reported, unknown, with_parts

_NO_MEMORY = "No plugin reported its memory, and no profile found any."


@signal(
    "plugin.handoff_summary_created",
    Type.BOOL,
    team_position=58,
    meaning="Whether the session left a handoff.",
    formula="True if a plugin reported one, or its profile found one. False once a session with a "
    "reporting plugin has ended without one.",
    pitfall="It helps only if the next session receives it.",
    when_closed="The session left no handoff.",
    evidence=report_evidence(HandoffReport),
)
def handoff_summary_created(analysis: Analysis) -> Reading:
    left = [e for e, report in reports(analysis, HandoffReport) if report.from_session is None]
    if left:
        is_inferred = all(isinstance(event, InferredReport) for event in left)
        return estimated(True) if is_inferred else reported(True)
    if all(isinstance(event.report, TaskReport) for event in analysis.session.all(Reported)):
        return unknown("No plugin in this session sends reports.")
    ended = analysis.session.has_ended
    return reported(False) if ended else unknown("The session has not ended.")


handoff_success = compared(
    "derived.handoff_success",
    primary=True,
    gate=handoff_summary_created,
    better=Better.LOWER,
    team_position=6,
    meaning="How much sooner a session gets to work when it receives a handoff.",
    formula="Time to the first productive call with a handoff, minus that without.",
    pitfall="Sessions that get handoffs continue known work, and would start faster anyway.",
)


def _use_evidence(items: Callable[[Analysis], list[Recalled]]) -> Explain:
    return lambda analysis: [
        as_evidence(each.event, f"item {each.item.id}", each.used)
        for each in analysis.get(items)
        if each.can_be_seen_in_use
    ]


def _share_used(items: list[Recalled], when_empty: str) -> Reading:
    """Return the share of the items that were used, of those whose use could be seen."""
    seen = [each for each in items if each.can_be_seen_in_use]
    if items and not seen:
        return unknown("No item names a file or an identifier by which to see its use.")
    share = ratio(sum(each.used for each in seen), len(seen), when_empty, Basis.ESTIMATED)
    if left_out := len(items) - len(seen):
        note = f"Left out: {counted(left_out, 'item')} naming no file or identifier."
        return replace(share, reason=note)
    return share


@signal(
    "plugin.repo_memory_hit_count",
    Type.COUNT,
    primary=True,
    better=Better.HIGHER,
    team_position=59,
    meaning="How many of the surfaced memory items the agent used; also without the stale ones.",
    formula="Items whose file, command or identifier appears in a later call or reply.",
    pitfall="The agent might have found them anyway.",
    evidence=_use_evidence(memories),
)
def repo_memory_hit_count(analysis: Analysis) -> Reading:
    if not reports(analysis, MemoryReport):
        return unknown(_NO_MEMORY)
    items = analysis.get(memories)
    if items and (share := _share_used(items, "")).value is None:
        return share
    used = [each for each in items if each.used]
    if basis_of(analysis, MemoryReport) is Basis.ESTIMATED:
        return estimated(len(used))
    fresh = sum(not each.stale for each in used)
    return with_parts(estimated(len(used)), {"net_of_stale": estimated(fresh)})


@signal(
    "plugin.stale_memory_hit_count",
    Type.COUNT,
    better=Better.LOWER,
    team_position=60,
    meaning="How many of the surfaced memory items were out of date.",
    formula="Items reported stale, superseded on their topic, or whose file had changed or gone.",
    pitfall="A file can change in ways that leave the item true.",
    evidence=lambda analysis: [
        as_evidence(m.event, f"item {m.item.id}") for m in analysis.get(memories) if m.stale
    ],
)
def stale_memory_hit_count(analysis: Analysis) -> Reading:
    if not reports(analysis, MemoryReport):
        return unknown(_NO_MEMORY)
    if not sent_reports(analysis, MemoryReport):
        return unknown("Only a plugin's own report says how old its memories are.")
    return reported(sum(each.stale for each in analysis.get(memories)))


@signal(
    "derived.retrieval_precision",
    Type.RATIO,
    better=Better.HIGHER,
    team_position=23,
    meaning="Share of the surfaced memory items that the agent used.",
    formula="Used ÷ surfaced.",
    pitfall="A warning that the agent heeds by doing nothing looks unused.",
    evidence=_use_evidence(memories),
)
def retrieval_precision(analysis: Analysis) -> Reading:
    nothing = "No memory item was surfaced." if reports(analysis, MemoryReport) else _NO_MEMORY
    return _share_used(analysis.get(memories), nothing)


def _relevant_items(analysis: Analysis) -> list[Evidence]:
    surfaced = {each.item.id for each in analysis.get(memories)}
    # A transcript shows only what was surfaced, which would always give full marks.
    reporting = {each.report.plugin for each in sent_reports(analysis, MemoryReport)}
    relevant = analysis.get(ground_truth).memory or {
        item.id
        for (plugin, _), item in analysis.get(stored_items).items()
        if plugin in reporting
        and any(project_path(analysis, path) in analysis.get(files_used) for path in item.files)
    }
    return [Evidence(0, f"item {name}", name in surfaced) for name in sorted(relevant)]


@signal(
    "derived.retrieval_recall",
    Type.RATIO,
    better=Better.HIGHER,
    team_position=24,
    meaning="Share of the relevant memory items that were surfaced.",
    formula="Relevant items that were surfaced ÷ relevant items. Those come from the ground "
    "truth, or else are the stored items about files that the agent used.",
    pitfall="Without ground truth, it needs the plugin to report the items that it held back.",
    evidence=_relevant_items,
)
def retrieval_recall(analysis: Analysis) -> Reading:
    if not reports(analysis, MemoryReport):
        return unknown(_NO_MEMORY)
    items = _relevant_items(analysis)
    is_known = analysis.get(ground_truth).memory
    basis = basis_of(analysis, MemoryReport) if is_known else Basis.ESTIMATED
    found = sum(item.counted for item in items)
    return ratio(found, len(items), "No stored item is known to be relevant.", basis)


def _conflicts(analysis: Analysis) -> Iterator[Evidence]:
    surfaced = {(each.event.report.plugin, each.item.id) for each in analysis.get(memories)}
    by_topic = defaultdict(list)
    for (plugin, name), item in analysis.get(stored_items).items():
        if (plugin, name) in surfaced:
            by_topic[plugin, item.topic].append(name)
    for (plugin, topic), newest in analysis.get(newest_by_topic).items():
        if shown := by_topic[plugin, topic]:
            yield Evidence(0, f"{topic}: surfaced {', '.join(shown)}", shown == [newest.id])


@signal(
    "derived.memory_conflict_resolution",
    Type.BOOL,
    better=Better.HIGHER,
    team_position=61,
    meaning="Whether, of memory items that conflict, only the newest was surfaced.",
    formula="Items conflict when they share a `topic`; `created_at` says which is newest.",
    pitfall="A conflict that the plugin did not label is not seen.",
    evidence=_conflicts,
)
def memory_conflict_resolution(analysis: Analysis) -> Reading:
    resolved = [conflict.counted for conflict in _conflicts(analysis)]
    if not resolved:
        return unknown("No surfaced memory item conflicts with another.")
    return all_true(resolved, Basis.REPORTED)


@signal(
    "plugin.prior_session_reuse",
    Type.RATIO,
    primary=True,
    better=Better.HIGHER,
    team_position=25,
    meaning="Share of the handoff's items that this session used.",
    formula="Items whose file or term appears in a later call or reply ÷ items received.",
    pitfall="A session on a new task rightly ignores them.",
    evidence=_use_evidence(handed_over),
)
def prior_session_reuse(analysis: Analysis) -> Reading:
    return _share_used(analysis.get(handed_over), "The session received no handoff item.")


session_continuity_score = judged(
    "llm-judge.session_continuity_score",
    team_position=66,
    meaning="Whether the next session continued the work from where it was left.",
    formula="A model compares the end of one session with the start of the next, which received "
    "its handoff and gets the score.",
    pitfall="The user's own first prompt may have supplied the context, and not the handoff.",
)
