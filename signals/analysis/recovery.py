"""How the main thread recovered from each compaction: snapshot, restore, and return to work."""

import math
from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import NamedTuple

from ...events.collector import summary_key
from ...events.reports import RestoreReport, SnapshotReport
from ...events.types import (
    Context,
    ContextKind,
    HookOutputKind,
    HookRun,
    Injection,
    Prompt,
    SnapshotFound,
)
from ..compactions import Compaction
from ..declare import Analysis
from ..records import Call
from .plugin_reports import reports
from .timeline import Segment, main_thread, only, threads

_HOOK_LEAD_SECONDS = 2
"""A hook can run just before the line that marks the compaction is stamped."""


class Recovery(NamedTuple):
    """A compaction, the segments on each side of it, and what followed."""

    compaction: Compaction
    before: Segment
    after: Segment
    snapshot: bool
    restored: bool | None
    """None with no snapshot, or while the next turn is still to come."""
    first_productive: Call | None
    back_at_work_ms: float | None


def summary_keys(recovery: Recovery) -> list[str]:
    """Return the keys of a compaction's summary. There is none if the client encrypts it."""
    return [
        summary_key(step.id)
        for step in only(Context, recovery.after.opening)
        if step.material is ContextKind.SUMMARY and step.tokens
    ]


def productive_calls(analysis: Analysis) -> set[Call]:
    """Return the edits, verifications, and new searches that found something."""
    calls = [c for thread in analysis.get(threads).values() for c in thread.calls if c.executed]
    productive = set()
    searched: set[str] = set()
    for call in sorted(calls, key=lambda call: call.at):
        found = bool(call.output and call.output.searched and call.output.searched.hits)
        new_find = found and call.input.searches and call.input.hash not in searched
        if new_find or call.input.verifies or call.edited:
            productive.add(call)
        if call.input.searches:
            searched.add(call.input.hash)
    return productive


def recoveries(analysis: Analysis) -> list[Recovery]:
    """Return one entry for each compaction of the main thread, in order."""
    snapshots = [found.at for found in analysis.session.all(SnapshotFound)]
    snapshots += [received.event.at for received in reports(analysis, SnapshotReport)]
    snapshots.sort()
    result = []
    for before, after in pairwise(main_thread(analysis).segments):
        assert after.opened_by
        since = before.opened_by.at if before.opened_by else 0.0
        found = bisect_right(snapshots, since) < bisect_right(snapshots, after.opened_by.at)
        result.append(_recovery(analysis, after.opened_by, before, after, found))
    return result


def _recovery(
    analysis: Analysis, compaction: Compaction, before: Segment, after: Segment, found: bool
) -> Recovery:
    reported = _restore_was_reported(analysis, compaction, after)
    marked = (step for step in after.steps if isinstance(step, Injection | HookRun))
    snapshot = found or reported or any(step.mark is HookOutputKind.RESTORE for step in marked)
    # With no profile to know its text by, a reported restore is what was injected just then.
    arrived = any(
        each.mark is HookOutputKind.RESTORE
        or (reported and not each.mark and each.hook == "SessionStart")
        for each in only(Injection, after.opening)
        if not each.spilled
    )
    restored = arrived if snapshot and (arrived or after.turns) else None

    productive = analysis.get(productive_calls)
    first = next((call for call in after.calls if call in productive), None)
    # After a compaction by hand, the agent waits for the next prompt.
    start = max([compaction.at, *(prompt.at for prompt in only(Prompt, after.opening))])
    back_at_work_ms = round(max(first.at - start, 0) * 1000) if first and start else None
    return Recovery(compaction, before, after, snapshot, restored, first, back_at_work_ms)


def _restore_was_reported(analysis: Analysis, compaction: Compaction, after: Segment) -> bool:
    turns = after.turns
    earliest, latest = compaction.at - _HOOK_LEAD_SECONDS, turns[0].at if turns else math.inf
    received = reports(analysis, RestoreReport)
    first = bisect_left(received, earliest, key=lambda each: each.event.at)
    return first < len(received) and received[first].event.at <= latest
