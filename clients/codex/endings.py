"""What the client's own record of a finished call says: what was asked, and how it ended."""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

import msgspec
from msgspec.json import decode

from ...events.calls import Inputs
from ...events.jsonl import as_object, plausible_ms
from ...events.plain_text import word_set
from ...events.types import Outcome
from . import wire
from .outcomes import STATUSES, CallResult
from .tools import PATCH, SHELL, tool_name

ITEMS = word_set(
    "CommandExecution FileChange McpToolCall CollabAgentToolCall DynamicToolCall ImageView"
)
"""The kinds of `item_completed` that end a call."""

EVENTS = ("exec_command_end", "patch_apply_end", "mcp_tool_call_end")
"""The kinds of event that an older rollout has in place of those items."""

NO_CALLS = ("user_shell", "unified_exec_interaction")
"""The sources of records that end no call: a user's own command, and a poll of a running one."""

_KILLED = -1
# The client starts to time a command once it has run this long. One that ends sooner gets a
# duration of microseconds, whatever it took.
_UNTIMED_SECONDS = 0.15
_LEAST_TIMED_MS = 5


def tool_and_inputs(ending: wire.Ending) -> tuple[str, Inputs] | None:
    """Return the tool and its inputs as a direct call would have them."""
    called = ending.invocation or ending
    arguments = as_object(called.arguments)
    if ending.command:
        return SHELL, {"command": ending.command, "workdir": _path(ending.cwd)}
    if ending.changes:
        return PATCH, {"input": "\n".join(_patch_lines(ending.changes))}
    if ending.type == "ImageView":
        return "view_image", {"path": _path(ending.path)}
    if called.server:
        return f"mcp__{called.server}__{called.tool}", arguments
    if called.tool:
        return tool_name(called.tool, ending.namespace), arguments or {"message": ending.prompt}
    return None


def result_of(ending: wire.Ending) -> CallResult:
    text, failed = _mcp_result(ending)
    failed = failed or ending.success is False
    return CallResult(
        text or ending.aggregated_output or ending.stderr or ending.stdout or "",
        ending.exit_code,
        duration_ms=_duration_ms(ending),
        verdict=STATUSES.get(ending.status or "") or (Outcome.FAILED if failed else None),
    )


def began_at(ending: wire.Ending, ended_at: float) -> float:
    """Return when a call began to run, after hooks and approval, or 0 if that is not known."""
    if not (ended_at and (ms := _duration_ms(ending))):
        return 0
    if ending.type == "McpToolCall":
        return round(ended_at - ms / 1000, 3)
    is_timed = ending.source == "unified_exec_startup" and ms >= _LEAST_TIMED_MS
    return round(ended_at - ms / 1000 - _UNTIMED_SECONDS, 3) if is_timed else 0


def _duration_ms(ending: wire.Ending) -> float | None:
    took = ending.duration
    ms = round((took.secs or 0) * 1000 + (took.nanos or 0) / 1e6, 3) if took else None
    return plausible_ms(ms)


def late_result_of(ending: wire.Ending) -> CallResult:
    """Return the result of a command that was left running, which the client kills as it closes."""
    result = result_of(ending)
    if result.exit_code == _KILLED:
        result.verdict = Outcome.INTERRUPTED
    return result


def _mcp_result(ending: wire.Ending) -> tuple[str, bool]:
    """Return an MCP call's text, and whether it failed."""
    with suppress(msgspec.ValidationError):
        if result := decode(ending.result, type=wire.McpResult | None):
            given = result.ok or result
            failed = result.err is not None or given.is_error is True
            return result.err or wire.text_of(given.content), failed
    error = ending.error.message if isinstance(ending.error, wire.Failure) else ending.error
    return error or "", False


def _patch_lines(changes: dict[str, wire.FileChange]) -> Iterator[str]:
    for path, change in changes.items():
        yield f"*** Update File: {path}"
        if change.move_path:
            yield f"*** Move to: {change.move_path}"
        # Indented, so that no line of a file's content reads as a header.
        yield " " + (change.unified_diff or change.content or "").replace("\n", "\n ")


def _path(uri: str | None) -> str:
    """Return the path of a `file:` URI, or a plain path as it is."""
    if not uri or not uri.startswith("file://"):
        return uri or ""
    path = unquote(uri.removeprefix("file://"))
    return path[1:] if path[2:3] == ":" else path
