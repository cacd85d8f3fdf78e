"""Work that was done again: rereads, retries, loops, and rework after a compaction."""

import math
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from ...events.shell.command_model import EVERYTHING, FileRead
from ...events.types import Context, Prompt
from ..declare import Analysis, Evidence, call_evidence
from ..records import Call
from .timeline import Thread, by_outcome, main_thread, threads

_CLIENTS_LINE_LIMIT = 2_000
# These commands change files without naming them.
_REWRITE_FILES = frozenset(
    [f"git {verb}" for verb in ("pull", "switch", "merge", "rebase", "apply", "cherry-pick")]
    + ["git revert", "git checkout", "git stash", "black", "isort", "ruff format", "prettier"]
    + ["gofmt", "go fmt", "rustfmt", "cargo fmt", "deno fmt"]
)


class Repeat(NamedTuple):
    call: Call
    tokens: int
    """How much of its result had been seen before."""
    path: str | None = None

    @property
    def evidence(self) -> Evidence:
        return call_evidence(self.call, f"~{self.tokens:,} tokens again")


class _Edits:
    """When each file changed, whichever agent changed it, or the client saw it change."""

    def __init__(self, analysis: Analysis) -> None:
        self._times: dict[str, list[float]] = defaultdict(list)
        for call in analysis.calls:
            inputs = call.input
            rewritten = inputs.undoes or ((EVERYTHING,) if inputs.program in _REWRITE_FILES else ())
            for path in (*inputs.edits, *rewritten) if call.executed else ():
                insort(self._times[path], call.at)
        for notice in analysis.session.all(Context):
            if notice.changed_file:
                insort(self._times[notice.changed_file], notice.at)

    def version(self, path: str, at: float) -> int:
        """Return how often the file had changed by this time."""
        return sum(bisect_right(self._times.get(key, ()), at) for key in (path, EVERYTHING))


class _SeenLines:
    """The line ranges that have been read, of each version of each file."""

    def __init__(self, analysis: Analysis) -> None:
        self._edits = analysis.get(_Edits)
        self._ranges: dict[tuple[str, int], list[tuple[int, float]]] = {}

    def repeat_in(self, call: Call) -> Repeat | None:
        """Return the call as a repeat, if most of its lines had been read."""
        shares = {read.path: self._share(call, read) for read in call.input.reads}
        share = sum(shares.values()) / len(shares) if shares else 0
        if share <= 0.5:
            return None
        return Repeat(call, round(call.result_tokens * share), max(shares, key=lambda p: shares[p]))

    def add(self, call: Call) -> None:
        for read in call.input.reads:
            if not read.partial:
                key = (read.path, self._edits.version(read.path, call.at))
                self._ranges[key] = _merged([*self._ranges.get(key, ()), _lines(call, read)])

    def _share(self, call: Call, read: FileRead) -> float:
        seen = self._ranges.get((read.path, self._edits.version(read.path, call.at)))
        if not seen or read.partial:
            return 0.0
        first, last = _lines(call, read)
        if last == math.inf:
            return float(any(start <= first and end == math.inf for start, end in seen))
        overlap = sum(max(min(last, end) - max(first, start) + 1, 0) for start, end in seen)
        return overlap / (last - first + 1)


def _lines(call: Call, read: FileRead) -> tuple[int, float]:
    """Return the first and last line that a read showed. Infinity is the end of the file."""
    stopped_at = (call.output and call.output.last_line) or 0
    if read.last is None:
        was_cut = stopped_at - read.first + 1 >= _CLIENTS_LINE_LIMIT
        return read.first, stopped_at if was_cut else math.inf
    stopped_early = read.first <= stopped_at < read.last
    return read.first, stopped_at if stopped_early else max(read.last, read.first)


def _merged(ranges: list[tuple[int, float]]) -> list[tuple[int, float]]:
    merged: list[tuple[int, float]] = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(merged[-1][1], last))
        else:
            merged.append((first, last))
    return merged


def _was_shown(call: Call) -> bool:
    """Return whether its result holds what it found. A background task prints to a file."""
    return call.succeeded and not call.task


def rereads(analysis: Analysis) -> list[Repeat]:
    """Return the reads of lines that were still in the agent's context."""
    found = []
    for thread in analysis.get(threads).values():
        for segment in thread.segments:
            seen = _SeenLines(analysis)
            for call in segment.calls:
                if call.input.reads and _was_shown(call):
                    found.append(seen.repeat_in(call))
                    seen.add(call)
    return list(filter(None, found))


def rework(analysis: Analysis) -> list[list[Repeat]]:
    """Return, for each compaction, the later reads and searches that repeat earlier ones."""
    before = _SeenLines(analysis)
    searched: set[str] = set()
    result = []
    for segment in main_thread(analysis).segments:
        calls = [call for call in segment.calls if _was_shown(call)]
        if segment.opened_by:
            result.append(_repeats_of(calls, before, searched, _SeenLines(analysis)))
        for call in calls:
            before.add(call)
        searched.update(call.input.hash for call in calls if call.input.searches)
    return result


def _repeats_of(
    calls: list[Call], before: _SeenLines, searched: set[str], since: _SeenLines
) -> list[Repeat]:
    found = []
    for call in calls:
        # A second reading after the compaction is a reread, and no fault of the compaction.
        if (repeat := before.repeat_in(call)) and not since.repeat_in(call):
            found.append(repeat)
        elif call.input.hash in searched:
            found.append(Repeat(call, call.result_tokens))
        since.add(call)
    return found


def retries(analysis: Analysis) -> list[tuple[Call, Call]]:
    """Return each failed call that was at once made again, paired with that retry."""
    return [
        (call, following)
        for thread in analysis.get(threads).values()
        for call, following in pairwise(by_outcome(c for c in thread.calls if not c.input.polls))
        if call.shows_failure and following.input.hash == call.input.hash
        if not call.ending or call.known_at <= following.at
    ]


def same_calls(analysis: Analysis) -> list[list[Call]]:
    groups: dict[tuple[str, str], list[Call]] = defaultdict(list)
    for agent, thread in analysis.get(threads).items():
        for call in thread.calls:
            groups[agent, call.input.hash].append(call)
    return [calls for calls in groups.values() if len(calls) > 1]


def failing_loops(analysis: Analysis) -> list[list[Call]]:
    """Return the runs of one call failing repeatedly, with no edit or prompt between."""
    edits = _edit_times(analysis.calls)
    runs = (run for each in analysis.get(threads).values() for run in _failing_runs(each, edits))

    return [run for run in runs if len(run) >= analysis.session.config.settings.loop_threshold]


def _changed_files(call: Call) -> bool:
    return call.edited or (call.succeeded and bool(call.input.undoes))


def _edit_times(calls: Iterable[Call]) -> list[float]:
    return sorted(call.at for call in calls if _changed_files(call))


def _failing_runs(thread: Thread, all_edits: list[float]) -> list[list[Call]]:
    own_edits = _edit_times(thread.calls)
    runs: list[list[Call]] = []
    open_runs: dict[tuple[str, int], list[Call]] = {}
    for step in thread.steps:
        if isinstance(step, Prompt):
            open_runs.clear()
        elif isinstance(step, Call):
            others_edits = bisect_right(all_edits, step.at) - bisect_right(own_edits, step.at)
            key = (step.input.hash, others_edits)
            run = open_runs.pop(key, []) if step.shows_failure or step.passed else []
            if _changed_files(step):
                open_runs.clear()
            if step.shows_failure:
                if not run:
                    runs.append(run)
                run.append(step)
                open_runs[key] = run
    return runs
