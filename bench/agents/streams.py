"""What the clients print while they run. A benchmark's amounts come from the log instead."""

import json
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from ctxstats.bench.agents.job import Outside
from ctxstats.bench.agents.progress import Progress, failure_of
from msgspec import Struct

T = TypeVar("T")

_HOOK_REFUSED = 2
_SANDBOXES = ("bwrap: ", "sandbox-exec: ")
_NO_SANDBOX = (
    "Codex's sandbox can't start here ({}). In a container, set "
    '`sandbox_mode = "danger-full-access"` in your config.toml for Codex.'
)


class _Block(Struct):
    type: str = ""
    name: str = ""
    input: dict[str, Any] = {}


class _Message(Struct):
    model: str = ""
    content: list[_Block] | str = ""


class _ClaudeLine(Struct):
    type: str
    subtype: str = ""
    session_id: str | None = None
    message: _Message | str | None = None
    error: Any = None
    error_status: int | None = None
    api_error_status: int | None = None
    is_error: bool = False
    result: str | None = None
    total_cost_usd: float | None = None
    errors: list[str] = []
    hook_event: str = ""
    exit_code: int | None = None


class _Item(Struct):
    type: str = ""
    text: str = ""
    server: str = ""
    aggregated_output: str = ""
    exit_code: int | None = None


class _Error(Struct):
    message: str = ""


class _CodexLine(Struct):
    type: str
    thread_id: str | None = None
    message: str = ""
    error: _Error | None = None
    item: _Item | None = None


def see_claude(data: bytes, progress: Progress) -> None:
    if not (line := _decoded(data, _ClaudeLine)):
        return
    if line.type == "result":
        _see_result(line, progress)
    elif line.type == "assistant" and isinstance(line.message, _Message):
        _see_reply(line.message, progress)
    elif line.subtype == "init":
        progress.session_id = line.session_id
    elif line.subtype == "api_retry" and line.error_status:
        message = f"API error {line.error_status}: {line.error}"
        progress.retry(failure_of(message, line.error_status), message)
    elif line.subtype == "api_retry":
        progress.retry(failure_of(str(line.error)) or Outside.NETWORK, "The API did not answer.")
    elif line.subtype == "hook_started":
        progress.hook_runs[line.hook_event] += 1
    elif line.subtype == "hook_response" and line.exit_code not in (None, 0, _HOOK_REFUSED):
        progress.hook_runs[line.hook_event] -= 1


def _see_reply(message: _Message, progress: Progress) -> None:
    if message.model == "<synthetic>" or isinstance(message.content, str):
        return
    progress.reply()
    progress.model = message.model
    for block in message.content:
        if block.type == "tool_use":
            named = block.input.get("skill") or block.input.get("subagent_type")
            progress.called.update([block.name, str(named or block.name)])


def _see_result(line: _ClaudeLine, progress: Progress) -> None:
    progress.finished, progress.usd = True, line.total_cost_usd
    progress.out_of_budget = line.subtype == "error_max_budget_usd"
    if line.is_error:
        message = line.result or " ".join(line.errors) or line.subtype
        failure = None if progress.out_of_budget else failure_of(message, line.api_error_status)
        progress.fail(failure, message)
    else:
        progress.answer = line.result or ""
        progress.fail(None, "")


def see_codex(data: bytes, progress: Progress) -> None:
    if progress.doomed or not (line := _decoded(data, _CodexLine)):
        return
    if line.type == "thread.started":
        progress.session_id = line.thread_id
    elif line.type == "error":
        progress.retry(failure_of(line.message), line.message)
    elif line.type == "turn.failed" and line.error:
        progress.finished = True
        progress.fail(failure_of(line.error.message), line.error.message)
    elif line.type == "turn.completed":
        progress.finished = True
        progress.reply()
    # An item of type `error` is a warning.
    elif line.item and line.item.type != "error":
        _see_item(line.item, progress)


def _see_item(item: _Item, progress: Progress) -> None:
    progress.reply()
    if item.type == "agent_message":
        progress.answer = item.text
    elif item.type == "mcp_tool_call":
        progress.called.add(item.server)
    elif item.exit_code and item.aggregated_output.startswith(_SANDBOXES):
        # Codex would go on, at full price, with every command and edit failing.
        progress.doomed = True
        progress.fail(Outside.CLIENT, _NO_SANDBOX.format(item.aggregated_output.splitlines()[0]))


def _decoded(data: bytes, shape: type[T]) -> T | None:
    # Not msgspec's decoder, which refuses a lone surrogate in a reply.
    with suppress(ValueError, RecursionError, msgspec.ValidationError):
        return msgspec.convert(json.loads(data.decode(errors="replace")), shape)
    return None
