"""Sorts the needless tokens in tool results by habit. No token counts twice."""

from collections import defaultdict
from collections.abc import Iterator

from ..declare import Analysis
from ..records import Call
from ..report import Habit, Waste
from ..totals import total_cost
from .context.charges import Charges
from .repeats import rereads, retries

MODEST_RESULT_TOKENS = 2_000
_MODEST_READ_TOKENS = 5_000  # Reading a file of ordinary length is the work itself.

_PROGRAMS = {
    Habit.GIT_DIFF: "git diff, git show, git status",
    Habit.GIT_LOG: "git log",
    Habit.PYTEST: "pytest, py.test",
    Habit.UNITTEST: "unittest",
    Habit.JEST: "jest",
    Habit.VITEST: "vitest",
    Habit.NPM_SCRIPT: "npm test, npm t, npm run, npm run-script",
    Habit.NPM_INSTALL: "npm install, npm i, npm ci",
    Habit.PIP_INSTALL: "pip install, pip3 install",
    Habit.CARGO: "cargo test, cargo build, cargo check, cargo clippy",
    Habit.MAVEN: "mvn, mvnw",
    Habit.MAKE: "make, gmake",
    Habit.RUFF: "ruff check",
    Habit.CURL: "curl",
    Habit.CONTAINER_LOGS: "docker logs, kubectl logs",
}
_FAMILIES = {name: habit for habit, names in _PROGRAMS.items() for name in names.split(", ")}
_LISTERS = frozenset({"ls", "find", "tree", "fd", "git ls-files", "Glob", "LS", "list_dir"})
_EXACT = (Habit.FILE_READ, Habit.LISTING, Habit.SEARCH)
_LEAST_DIGESTED_TOKENS = 400


def waste_by_habit(analysis: Analysis) -> list[Waste]:
    charges = analysis.get(Charges)
    found: dict[Habit, list[tuple[int, float | None]]] = defaultdict(list)
    for habit, call, tokens in _needless(analysis):
        if tokens > 0:
            found[habit].append((tokens, charges.carry(call, tokens)))
    return [
        Waste(habit, len(calls), sum(size for size, _ in calls), total_cost(c for _, c in calls))
        for habit, calls in sorted(found.items())
    ]


def done_again(analysis: Analysis) -> dict[Call, tuple[Habit, int]]:
    """Return the calls that showed nothing new, each with its habit and the tokens repeated."""
    again = {each.call: (Habit.REREAD, each.tokens) for each in analysis.get(rereads)}
    # A retry that passes was worth making.
    failed_again = (call for _, call in analysis.get(retries) if call.shows_failure)
    size = analysis.get(Charges).tokens
    again.update((call, (Habit.BLIND_RETRY, size(call))) for call in failed_again)
    return again


def can_be_digested(call: Call, tokens: int) -> bool:
    """Return whether the runtime might shorten a result. It leaves reads and searches whole."""
    is_exact = _family(call) in _EXACT or call.input.program.startswith("git ")
    return bool(call.input.command) and tokens >= _LEAST_DIGESTED_TOKENS and not is_exact


def _needless(analysis: Analysis) -> Iterator[tuple[Habit, Call, int]]:
    again, size = analysis.get(done_again), analysis.get(Charges).tokens
    for call in analysis.calls:
        if call in again:
            habit, tokens = again[call]
            yield habit, call, tokens
        elif size(call) > MODEST_RESULT_TOKENS and (family := _family(call)):
            modest = _MODEST_READ_TOKENS if family is Habit.FILE_READ else MODEST_RESULT_TOKENS
            yield family, call, size(call) - modest


def _family(call: Call) -> Habit | None:
    """Return a call's habit, or None if its result can't be shortened, like a subagent's report."""
    inputs = call.input
    if inputs.server:
        return Habit.MCP_TOOL
    if inputs.program in _FAMILIES:
        return _FAMILIES[inputs.program]
    if inputs.reads:
        return Habit.FILE_READ
    if (inputs.program or inputs.tool) in _LISTERS:
        return Habit.LISTING
    if inputs.searches:
        return Habit.SEARCH
    return Habit.OTHER_COMMAND if inputs.command else None
