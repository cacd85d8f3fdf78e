"""Work that was done again: rereads, retries, loops, and rework after a compaction."""

import math
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import pairwise, product
from typing import NamedTuple

from ...events.shell.command_model import EVERYTHING, FileRead
from ...events.types import Context, Outcome, Prompt
from ..compactions import Compaction
from ..declare import Analysis, Evidence, call_evidence
from ..records import Call, Request, by_time
from .context.charges import Charges
from .context.history import histories
from .setbacks import attempt_key, turn_key, was_refused, went_wrong
from .timeline import Thread, by_outcome, main_thread, threads

_CLIENTS_LINE_LIMIT = 2_000
_CATCHING_UP_TURNS = 10
# For a stored command with no `purpose`, whose `rewrites` was never worked out.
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
            for path in _paths_changed(call):
                insort(self._times[path], call.at)
        for call in _reads_of_changed_files(analysis):
            for read in call.input.reads:
                insort(self._times[read.path], call.at)
        for notice in analysis.session.all(Context):
            if notice.changed_file:
                insort(self._times[notice.changed_file], notice.at)

    def version(self, path: str, at: float) -> int:
        """Return how often the file had changed by this time."""
        return sum(bisect_right(self._times.get(key, ()), at) for key in (path, EVERYTHING))


def _reads_of_changed_files(analysis: Analysis) -> Iterator[Call]:
    """Yield the reads that gave another text than the same read did before.

    A client's own tool adds notes to a file's text, so there the user must have had a turn too.
    """
    prompted_at = main_thread(analysis).prompt_times
    last: dict[str, tuple[str, int]] = {}
    for call in sorted(analysis.calls, key=by_time):
        if call.output and call.output.shown:
            now = text, prompts = call.output.shown, bisect_right(prompted_at, call.at)
            text_before, prompts_before = last.get(call.input.hash, now)
            if text != text_before and (call.input.command or prompts > prompts_before):
                yield call
            last[call.input.hash] = now


def _paths_changed(call: Call) -> tuple[str, ...]:
    inputs = call.input
    if call.outcome is Outcome.INVALID:
        # The file is not as the agent knew it, or the client insists that it is read again.
        return inputs.edits
    rewrites = inputs.rewrites if inputs.purpose else inputs.program in _REWRITE_FILES
    unnamed = (EVERYTHING,) if rewrites and not inputs.undoes else ()
    return (*inputs.edits, *inputs.undoes, *unnamed) if call.executed else ()


class _SeenLines:
    """The line ranges that have been read, of each version of each file."""

    def __init__(self, analysis: Analysis) -> None:
        self._edits = analysis.get(_Edits)
        self.tokens = analysis.get(Charges).tokens
        self._ranges: dict[tuple[str, int], list[tuple[int, float]]] = {}

    def repeat_in(self, call: Call) -> Repeat | None:
        """Return the call as a repeat, if most of its lines had been read."""
        each_read = [(read.path, self._share(call, read)) for read in call.input.reads]
        shares = dict(sorted(each_read))
        share = sum(part for _, part in each_read) / len(each_read) if each_read else 0
        if share <= 0.5:
            return None
        return Repeat(call, round(self.tokens(call) * share), max(shares, key=lambda p: shares[p]))

    def add(self, call: Call) -> None:
        for read in call.input.reads:
            if not read.partial:
                key = (read.path, self._edits.version(read.path, call.at))
                self._ranges[key] = _merged([*self._ranges.get(key, ()), _lines(call, read)])

    def forget(self, call: Call) -> None:
        """Forget the files that a call read, since its result has left the context."""
        for read in call.input.reads:
            self._ranges.pop((read.path, self._edits.version(read.path, call.at)), None)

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
    for agent, thread in analysis.get(threads).items():
        dropped = analysis.get(histories)[agent].dropped_results()
        for segment in thread.segments:
            # `nl` shows line numbers, which an earlier read by another program did not.
            seen, numbered = _SeenLines(analysis), _SeenLines(analysis)
            for step in segment.steps:
                if isinstance(step, Request):
                    for call, lines in product(dropped.get(step, ()), (seen, numbered)):
                        lines.forget(call)
                elif isinstance(step, Call) and step.input.reads and _was_shown(step):
                    is_numbered = step.input.program == "nl"
                    found.append((numbered if is_numbered else seen).repeat_in(step))
                    for lines in (seen, numbered) if is_numbered else (seen,):
                        lines.add(step)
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
            found.append(Repeat(call, before.tokens(call)))
        since.add(call)
    return found


def files_read_again(analysis: Analysis) -> dict[Compaction, list[Call]]:
    """Return the reads soon after each compaction of files that the agent had worked with.

    Unlike `rework`, it includes changed files: the agent knew its own edits until then.
    """
    found = {}
    for thread in analysis.get(threads).values():
        known: set[str] = set()
        for segment in thread.segments:
            if segment.opened_by:
                soon = {turn.id for turn in segment.turns[:_CATCHING_UP_TURNS]}
                found[segment.opened_by] = [
                    call
                    for call in segment.calls
                    if call.use and call.use.request in soon
                    if any(read.path in known for read in call.input.reads)
                ]
            for call in segment.calls:
                known.update((read.path for read in call.input.reads), call.input.edits)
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


def failing_loops(analysis: Analysis) -> list[list[Call]]:
    """Return the runs of one call failing or being refused, with no edit, wait or prompt between.

    It takes twice as many if edits lie between the refusals, or if a check is run again only to
    filter another part of its output.
    """
    threshold = analysis.session.config.settings.loop_threshold
    edits = _edit_times(analysis.calls)
    loops: list[list[Call]] = []
    taken: set[Call] = set()
    for thread in analysis.get(threads).values():
        runs = _failing_runs(thread, edits)
        candidates = [(run, 2 * threshold) for run in (*_refused_runs(thread), *runs)]
        candidates += [(part, threshold) for run in runs for part in _by_filters(run)]
        for run, least in candidates:
            if len(calls := [call for call in run if call not in taken]) >= least:
                loops.append(calls)
                taken.update(calls)
    return loops


def _by_filters(run: list[Call]) -> Iterable[list[Call]]:
    parts = defaultdict(list)
    for call in run:
        parts[call.input.filters if call.ran and not call.input.commits else ""].append(call)
    return parts.values()


def _changed_files(call: Call) -> bool:
    return call.edited or (call.succeeded and bool(call.input.undoes))


def _edit_times(calls: Iterable[Call]) -> list[float]:
    return sorted(call.at for call in calls if _changed_files(call))


class _Runs:
    """Runs of tries at one thing. A reply's parallel calls are one try."""

    def __init__(self) -> None:
        self.all: list[list[Call]] = []
        self.open: dict[Hashable, list[Call]] = {}

    def add(self, key: Hashable, call: Call) -> None:
        run = self.open.setdefault(key, [])
        if not run:
            self.all.append(run)
        if not run or turn_key(run[-1]) != turn_key(call):
            run.append(call)


def _failing_runs(thread: Thread, all_edits: list[float]) -> list[list[Call]]:
    own_edits = _edit_times(thread.calls)
    runs, last_failed = _Runs(), ""
    for step in thread.steps:
        if isinstance(step, Prompt):
            runs.open.clear()
        elif isinstance(step, Call):
            others_edits = bisect_right(all_edits, step.at) - bisect_right(own_edits, step.at)
            key = (attempt_key(step), others_edits)
            if _may_change_the_result(step, is_repeat=step.input.hash == last_failed):
                runs.open.clear()
            if went_wrong(step):
                runs.add(key, step)
                last_failed = step.input.hash
            elif step.passed:
                runs.open.pop(key, None)
    return runs.all


def _may_change_the_result(call: Call, is_repeat: bool) -> bool:
    """Return whether it edits or waits, so that to try again is reasonable."""
    inputs = call.input
    if not call.executed or (inputs.commits and not call.succeeded):
        return False
    # A command that is repeated word for word writes the same again, often only its own log.
    writes = bool(inputs.edits) and bool(inputs.command or call.edited) and not is_repeat
    rewrites = call.passed and (inputs.rewrites or bool(inputs.undoes))
    return writes or rewrites or inputs.waits


def _refused_runs(thread: Thread) -> list[list[Call]]:
    runs = _Runs()
    for step in thread.steps:
        if isinstance(step, Prompt):
            runs.open.clear()
        elif isinstance(step, Call) and was_refused(step):
            runs.add(attempt_key(step), step)
        elif isinstance(step, Call) and step.executed:
            runs.open.pop(attempt_key(step), None)
    return runs.all
