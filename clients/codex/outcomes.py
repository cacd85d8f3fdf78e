"""A call's outcome, from what Codex tells the model and from its own record of the call's end."""

import re
from contextlib import suppress

import msgspec
from msgspec import Struct

from ...events.calls import with_result_facts
from ...events.collector import Rules
from ...events.jsonl import plausible_ms
from ...events.types import CallInput, CallOutput, Outcome

STATUSES = {"failed": Outcome.FAILED, "declined": Outcome.DECLINED, "in_progress": Outcome.RUNNING}

_HEADER_STARTS = ("Chunk ID: ", "Command: ", "Exit code: ", "Wall time", "Script ")
_END_OF_HEADER = re.compile(r"^Output:\n?", re.MULTILINE)
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(
    r"^(?:Process running with session|Script running with cell) ID (\w+)$", re.MULTILINE
)
_WALL_TIME = re.compile(r"^Wall time:? (\d{1,9}(?:\.\d+)?) seconds", re.MULTILINE)
_HOOK_DENIAL = re.compile(r"(Script error:\n)?(Command|Tool call) blocked by PreToolUse hook")

# How the client's own refusals and errors begin. The first row that matches decides.
_REFUSALS = [
    (outcome, re.compile(rf"(Script error:\n)?({pattern})"))
    for outcome, pattern in (
        (Outcome.INTERRUPTED, r"(Wall time: .*\n)?aborted( by user|$)"),
        (Outcome.DECLINED, r"((exec command|patch) )?rejected by user|user (rejected|cancelled) "),
        # With nobody to ask, the client says the person's "no" for them.
        (Outcome.DECLINED, r"\w+ failed(?s:.*)Rejected\(\W*(rejected by user|approval request)"),
        (Outcome.BLOCKED, r"\w+ failed(?s:.*)Rejected\(|approval policy is |patch rejected: "),
        (Outcome.BLOCKED, r"`(?s:.*)` rejected: "),
        (Outcome.INVALID, r"unsupported (custom tool )?call|failed to parse function arguments"),
        (Outcome.INVALID, r"apply_patch verification failed"),
        (Outcome.FAILED, r"(exec_command|write_stdin) failed|execution error|failed in sandbox"),
        (Outcome.FAILED, r'tool call (error|failed)|unable to locate image|err: "'),
    )
]


class CallResult(Struct):
    """A call's result, without the header that the client put on it."""

    body: str
    exit_code: int | None = None
    process: str = ""
    """The id of the command's process, while it is still running."""
    duration_ms: float | None = None
    verdict: Outcome | None = None
    """What the client says went wrong, beside the exit code."""
    began_at: float = 0.0


class _Metadata(Struct):
    exit_code: int | None = None
    duration_seconds: float | None = None


class _JsonResult(Struct):
    output: str
    metadata: _Metadata


def parse_result(text: str) -> CallResult:
    if text.startswith('{"output":'):
        with suppress(ValueError):
            old = msgspec.json.decode(text, type=_JsonResult)
            seconds = old.metadata.duration_seconds
            return CallResult(old.output, old.metadata.exit_code, "", _milliseconds(seconds))
    end = _END_OF_HEADER.search(text) if text.startswith(_HEADER_STARTS) else None
    if end is None:
        return CallResult(text, verdict=_refusal(text))
    header, body = text[: end.start()], text[end.end() :].lstrip("\n")
    code, running, wall = (p.search(header) for p in (_EXIT_CODE, _RUNNING, _WALL_TIME))
    script_failed = header.startswith("Script failed")
    return CallResult(
        body,
        exit_code=int(code[1]) if code else None,
        process=running[1] if running else "",
        duration_ms=_milliseconds(float(wall[1])) if wall else None,
        verdict=(_refusal(body) or Outcome.FAILED) if script_failed else None,
    )


def call_output(call: CallInput, result: CallResult, tokens: int, rules: Rules) -> CallOutput:
    if result.exit_code is None and _HOOK_DENIAL.match(result.body):
        if plugin := rules.profiles.find_redirect(result.body):
            return CallOutput(Outcome.SUBSTITUTED, tokens, decided_by=plugin, by_hook=True)
        plugin = rules.profiles.find_block(result.body)
        return CallOutput(Outcome.BLOCKED, tokens, decided_by=plugin, by_hook=True)
    return with_result_facts(CallOutput(_outcome(call, result), tokens), call, result.body, rules)


def _outcome(call: CallInput, result: CallResult) -> Outcome:
    # `grep` finding nothing is an answer, as Claude Code has it too.
    if result.exit_code == 1 and call.searches and not result.body.strip():
        return Outcome.OK
    if result.process and result.exit_code is None:
        return result.verdict or Outcome.RUNNING
    return result.verdict or (Outcome.FAILED if result.exit_code else Outcome.OK)


def _milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else plausible_ms(round(seconds * 1000, 3))


def _refusal(text: str) -> Outcome | None:
    start = text[:4000]
    return next((outcome for outcome, pattern in _REFUSALS if pattern.match(start)), None)
