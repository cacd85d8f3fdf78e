"""A session's progress: what was asked, what is done and open, what fails and what changed."""

import re

from msgspec import Struct

from ...events.calls import POWERSHELL
from ...events.collector import TextKind, text_key
from ...events.excerpt import error_line
from ...events.plain_text import word_set
from ...events.plan_steps import plan_step
from ...events.shell.arguments import UNKNOWN, split_arguments
from ...events.shell.simple_commands import simple_commands
from ...events.shell.verification import verifies
from ...signals.analysis.plan_history import DONE, plan_history
from ...signals.analysis.task_files import edits_of
from ...signals.analysis.timeline import by_outcome, main_thread, threads
from ...signals.declare import Analysis
from ...signals.records import Call
from .user_requests import UserRequest, user_requests

_LABEL = re.compile(r"^(\w+ )?(content|subject|plan|step|text): ")
_SCRATCH = re.compile(r"(/private)?/(tmp|var/folders)/|[/~].*/\.claude/plans/")
_LIST_MARK = re.compile(r"^((#{2,4} )?(Step |Phase )?\d{1,3}[.):]|[-*]( +\[[ x]\])?) +")

# Options whose value says how to run a check, and not what to check.
_RUN_OPTIONS = word_set("-n -p -j -o --tb --maxfail --timeout --reporter --color --config")
_ALSO_BUILDS = {"go test": "go build", "go vet": "go build", "cargo test": "cargo build"}
MISTYPED = re.compile(
    r"file or directory not found|cannot find main module|E902 |[Mm]issing script"
    r"|command not found|unrecognized arguments"
)
"""Errors that mean that the command itself was wrong."""

_CheckScope = frozenset[tuple[str, str]]
"""What a check covers: pairs of a program and an operand, with "" for everything."""


class Task(Struct, frozen=True):
    text: str  # Empty if the step's text was not stored.
    started: bool


class FailedCheck(Struct, frozen=True):
    """A test, build or lint command that failed, and that no later run has cleared."""

    command: str
    error: str  # A line of tool output, which must be quoted as data.
    edited_since: bool


class SessionProgress(Struct, frozen=True):
    requests: list[UserRequest]
    done: list[Task]
    open: list[Task]  # Those that were started first.
    failing: list[FailedCheck]  # The latest first.
    files: list[str]
    """The changed files, latest first and those in the project first, without scratch files."""

    @property
    def is_tracked(self) -> bool:
        """Whether any step was marked as started or done. A plan in prose never is."""
        return bool(self.done) or any(task.started for task in self.open)


def session_progress(analysis: Analysis) -> SessionProgress:
    """Return the progress of a session of any client. Its text is already redacted."""
    calls = [call for thread in analysis.get(threads).values() for call in thread.calls]
    if len(analysis.get(threads)) > 1:
        calls.sort(key=lambda call: call.at)
    done, still_open = _tasks(analysis)
    edited = (path for call in reversed(calls) if call.edited for path in edits_of(analysis, call))
    files = [path for path in dict.fromkeys(edited) if not _SCRATCH.match(path)]
    files.sort(key=lambda path: path.startswith(("/", "~")))
    failing = _failing_checks(analysis, calls)
    return SessionProgress(user_requests(analysis), done, still_open, failing, files)


def _tasks(analysis: Analysis) -> tuple[list[Task], list[Task]]:
    versions = analysis.get(plan_history).versions
    steps = versions[-1].steps if versions else ()
    texts = step_texts(analysis, {step.wording for step in steps})
    done, still_open = list[Task](), list[Task]()
    for step in sorted(steps, key=lambda step: not step.status):
        task = Task(texts.get(step.wording, ""), started=bool(step.status))
        (done if step.status == DONE else still_open).append(task)
    return done, still_open


def step_texts(analysis: Analysis, wanted: set[str]) -> dict[str, str]:
    """Return the wanted steps' text by hash, from the calls that set the plan."""
    found: dict[str, str] = {}
    for call in reversed(analysis.get(main_thread).calls):
        steps = call.input.plan.steps if call.input.plan else ()
        if any(step.wording in wanted and step.wording not in found for step in steps):
            lines = command_text(analysis, call).splitlines()
            texts = [_LABEL.sub("", line) for line in lines]
            texts += ["\n".join(texts), *(_LIST_MARK.sub("", text) for text in texts)]
            found |= {plan_step(text).wording: text for text in texts}
            # Redaction changes a step's hash, but not its place in the list.
            items = [_LABEL.sub("", line) for line in lines if _LABEL.match(line)]
            if len(items) == len(steps):
                found = dict(zip((step.wording for step in steps), items, strict=True)) | found
    return found


def _failing_checks(analysis: Analysis, calls: list[Call]) -> list[FailedCheck]:
    failed: dict[_CheckScope, tuple[int, Call]] = {}
    last_edit = -1
    for index, call in enumerate(by_outcome(calls)):
        last_edit = index if call.edited else last_edit
        if call.input.verifies and call.ran and (failed or not call.passed):
            scope = _check_scope(analysis, call)
            failed = {each: run for each, run in failed.items() if not _covers(scope, each)}
            if not call.passed:
                failed[scope] = index, call
    return [
        FailedCheck(command_text(analysis, call) or call.input.program, error, index < last_edit)
        for index, call in reversed(failed.values())
        if not MISTYPED.search(error := call_error(analysis, call))
    ]


def _check_scope(analysis: Analysis, call: Call) -> _CheckScope:
    text = command_text(analysis, call) or call.input.program
    found = simple_commands(text, "/", powershell=call.input.tool == POWERSHELL)
    checks = [c for run in found for c in run.layers[-1:] if verifies(c)]
    scope = {
        (check.name, _target(word))
        for check in checks
        for word in split_arguments(check.arguments, _RUN_OPTIONS).operands or [""]
    }
    return frozenset(scope or {(call.input.program, call.input.hash)})


def _target(word: str) -> str:
    """Normalise an operand: `./pkg/...`, `pkg/` and `pkg` are equal, and `.` is everything."""
    return word.replace(UNKNOWN, "").removeprefix("./").rstrip("./")


def _covers(later: _CheckScope, earlier: _CheckScope) -> bool:
    """Return whether a later run checks all that an earlier one did."""
    builds = {(_ALSO_BUILDS[name], part) for name, part in later if name in _ALSO_BUILDS}
    return all(
        any(program == name and _contains(part, word) for name, part in later | builds)
        for program, word in earlier
    )


def _contains(whole: str, part: str) -> bool:
    """Return whether one target includes another. Either may be named from another folder."""
    inside = f"/{whole}/" in f"/{part.replace('::', '/')}/"
    return not whole or whole == part or inside or whole.endswith(f"/{part}")


def command_text(analysis: Analysis, call: Call) -> str:
    return analysis.text(text_key(TextKind.COMMAND, call.id)) or ""


def call_error(analysis: Analysis, call: Call) -> str:
    return error_line(analysis.text(call.result_key) or "") or ""
