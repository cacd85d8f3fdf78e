"""The checks that failed, and that no later run has made good."""

import re

from ctxstats.events.calls import POWERSHELL
from ctxstats.events.collector import TextKind, text_key
from ctxstats.events.excerpt import error_line
from ctxstats.events.plain_text import word_set
from ctxstats.events.shell.runs import runs
from ctxstats.events.shell.verification import verifies
from ctxstats.events.shell.words import UNKNOWN, split_arguments
from ctxstats.signals.analysis.timeline import by_outcome
from ctxstats.signals.declare import Analysis
from ctxstats.signals.records import Call
from msgspec import Struct

# Options whose value says how to run a check, and not what to check.
_SETTINGS = word_set("-n -p -j -o --tb --maxfail --timeout --reporter --color --config")
_ALSO_BUILDS = {"go test": "go build", "go vet": "go build", "cargo test": "cargo build"}
MISTYPED = re.compile(
    r"file or directory not found|cannot find main module|E902 |[Mm]issing script"
    r"|command not found|unrecognized arguments"
)

Scope = frozenset[tuple[str, str]]
"""Each program of a check with each of its operands, or with "" where it checks everything."""


class Failure(Struct, frozen=True):
    command: str
    error: str
    """Tool output: to be quoted as data."""
    edited_since: bool


def failing(analysis: Analysis, calls: list[Call]) -> list[Failure]:
    """The latest first."""
    failed: dict[Scope, tuple[int, Call]] = {}
    last_edit = -1
    for index, call in enumerate(by_outcome(calls)):
        last_edit = index if call.edited else last_edit
        if call.input.verifies and call.ran and (failed or not call.passed):
            scope = _scope(analysis, call)
            failed = {each: run for each, run in failed.items() if not _covers(scope, each)}
            if not call.passed:
                failed[scope] = index, call
    found = (
        Failure(_command(analysis, call), _error(analysis, call), index < last_edit)
        for index, call in reversed(failed.values())
    )
    return [failure for failure in found if not MISTYPED.search(failure.error)]


def _scope(analysis: Analysis, call: Call) -> Scope:
    found = runs(_command(analysis, call), "/", powershell=call.input.tool == POWERSHELL)
    checks = [c for run in found for c in run.layers[-1:] if verifies(c)]
    scope = {
        (check.name, _target(word))
        for check in checks
        for word in split_arguments(check.arguments, _SETTINGS).operands or [""]
    }
    return frozenset(scope or {(call.input.program, call.input.hash)})


def _target(word: str) -> str:
    """`./pkg/...`, `pkg/` and `pkg` are one, and `.` is everything."""
    return word.replace(UNKNOWN, "").removeprefix("./").rstrip("./")


def _covers(later: Scope, earlier: Scope) -> bool:
    """One test that passes says nothing of the others, nor a linter of any."""
    return all(
        any(
            program in (name, _ALSO_BUILDS.get(name)) and _holds(part, word) for name, part in later
        )
        for program, word in earlier
    )


def _holds(whole: str, part: str) -> bool:
    """Either may have been named from another folder."""
    inside = f"/{whole}/" in f"/{part.replace('::', '/')}/"
    return not whole or whole == part or inside or whole.endswith(f"/{part}")


def _command(analysis: Analysis, call: Call) -> str:
    return analysis.text(text_key(TextKind.COMMAND, call.id)) or call.input.program


def _error(analysis: Analysis, call: Call) -> str:
    return error_line(analysis.text(call.result_key) or "") or ""
