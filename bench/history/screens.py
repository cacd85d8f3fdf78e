"""Say what a search of the history found, and why it dropped each commit."""

from collections import Counter

from ...core.formatting import counted
from ...views.terminal import Column, Screen
from .commits import MAX_COMMITS, MAX_FILES, MAX_LINES, Dropped
from .search import COMMAND_SECONDS, MAX_BROKEN_IN_A_ROW, Candidate, Ending

REASONS = {
    Dropped.NO_PARENT: "no parent in this clone",
    Dropped.NOT_CODE_AND_TESTS: "no change to both code and tests",
    Dropped.TOO_LARGE: f"over {MAX_FILES} files or {MAX_LINES} lines",
    Dropped.VENDORED: "changes vendored code",
    Dropped.FILE_NAME: "a file's name can't be printed",
    Dropped.MESSAGE: "the message is empty or too long",
    Dropped.REVERT: "a revert, whose answer is in the history",
    Dropped.REPEATED: "the same as another task",
    Dropped.UNREADABLE: "git can't read or apply it",
    Dropped.NO_GATE: "no known way to run its tests; give --gate",
    Dropped.SETUP_FAILS: "the set-up fails",
    Dropped.FAILS_AFTER: "the tests fail after it",
    Dropped.PASSES_BEFORE: "the tests pass before it",
    Dropped.FLAKY: "the tests pass only sometimes",
    Dropped.TOO_SLOW: f"the tests take over {COMMAND_SECONDS} s",
}
_ENDINGS: dict[Ending, str] = {
    "history": "The history has no more commits.",
    "commits": f"Only the latest {MAX_COMMITS:,} commits are looked at.",
    "time": "The time ran out. --time-limit gives it more.",
    "broken": f"It stopped: the tests of {MAX_BROKEN_IN_A_ROW} commits in a row could not pass.",
    "interrupted": "It was interrupted.",
}


def show_search(screen: Screen, candidates: list[Candidate], ending: Ending) -> None:
    counts = Counter(each.reason for each in candidates)
    kept = counts.pop(None, 0)
    screen.line(f"Made {counted(kept, 'task')} from {counted(len(candidates), 'commit')}.", "bold")
    if ending in _ENDINGS:
        screen.line(_ENDINGS[ending])
    if counts:
        screen.line()
        rows = [(f"{count:,}", REASONS[reason]) for reason, count in counts.most_common() if reason]
        screen.table([Column("dropped", right=True), Column("why")], rows)
    failed = next((each for each in candidates if each.reason and each.output), None)
    if failed and failed.reason and ending != "enough":
        screen.line()
        screen.line(f"At {failed.commit[:8]}, {REASONS[failed.reason]}:")
        for line in (f"$ {failed.gate}\n" * bool(failed.gate) + failed.output).splitlines():
            screen.line(line, "dim", indent=2)
        screen.line("If the tests are run another way, give --gate or --setup.")
    screen.line()
