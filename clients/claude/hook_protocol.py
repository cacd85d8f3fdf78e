"""Converts a hook's payload to a `HookRequest`, and a `HookResponse` to Claude Code's JSON."""

import posixpath
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from ...events.hook_messages import HookPoint, HookRequest, HookResponse, RawPlan, RawPlanStep
from ...events.jsonl import as_object, repair_json
from ...events.types import MAIN
from .prompts import typed_text
from .wire import EDIT_TOOLS, HookPayload

HOOK_EVENTS = {
    HookPoint.STARTED: "SessionStart",
    HookPoint.RESUMED: "SessionStart",
    HookPoint.COMPACTED: "SessionStart",
    HookPoint.PROMPTED: "UserPromptSubmit",
    HookPoint.BEFORE_CALL: "PreToolUse",
    HookPoint.AFTER_CALL: "PostToolUse",
    HookPoint.CALL_FAILED: "PostToolUseFailure",
    HookPoint.COMPACTING: "PreCompact",
    HookPoint.ENDED: "SessionEnd",
}
MAX_CONTEXT_LENGTH = 9_500
"""The most characters to add. The client shows the model only the start of a longer text."""

PLANNING_TOOLS = ("TodoWrite", "TaskCreate", "TaskUpdate", "ExitPlanMode")
REPLACES_OUTPUT_SINCE = (2, 1, 121)

_HOOK_POINTS = {event: point for point, event in reversed(HOOK_EVENTS.items())}
_STARTS = {"resume": HookPoint.RESUMED, "fork": HookPoint.RESUMED, "compact": HookPoint.COMPACTED}
_IGNORE_OUTPUT = (HookPoint.COMPACTING, HookPoint.ENDED)
# The client logs a hook only if it prints, and passes none of this on to the model.
_RUNTIME_MARKER = b'{"ctx-stats-runtime":true}'

_decode = msgspec.json.Decoder(HookPayload).decode

ReadSpilled = Callable[[str], str]
"""Returns the text of a file in which the client put a long output, or "" if it is not whole."""


class ParsedHook(NamedTuple):
    request: HookRequest
    result: dict[str, Any]
    """The shell call's own result, whose shape a replacement must keep."""


def decode_payload(data: bytes) -> HookPayload:
    """Decode a payload, repairing what only JavaScript takes for JSON. Raises ValueError."""
    try:
        return _decode(data)
    except ValueError:
        return _decode(repair_json(data) or data)


def parse_hook(data: bytes, read_spilled: ReadSpilled) -> ParsedHook | None:
    """Parse a payload, or return None if it is not ours to answer. Raises ValueError."""
    payload = decode_payload(data)
    point = _HOOK_POINTS.get(payload.hook_event_name)
    # Cursor runs Claude Code's hooks too, and takes other answers.
    if point is None or payload.cursor_version is not None or not payload.session_id:
        return None
    if point is HookPoint.STARTED:
        point = _STARTS.get(payload.source or "", point)
    tool, cwd, inputs = payload.tool_name, payload.cwd or "", as_object(payload.tool_input)
    path = _text(inputs.get("file_path") or inputs.get("notebook_path"))
    path = path and posixpath.join(cwd, posixpath.expanduser(path))
    result = as_object(payload.tool_response) if tool == "Bash" else {}
    request = HookRequest(
        point=point,
        session=payload.session_id,
        cwd=cwd,
        transcript=payload.transcript_path or "",
        agent=payload.agent_id or MAIN,
        agent_type=payload.agent_type or "",
        mode=_text(payload.permission_mode),
        prompt=typed_text(payload.prompt or "") or "",
        tool=tool,
        call=payload.tool_use_id or "",
        command=_text(inputs.get("command")) if tool == "Bash" else "",
        writes=path if tool in EDIT_TOOLS else "",
        reads=path if tool == "Read" else "",
        url=_text(inputs.get("url")),
        output=_text(payload.error) or _whole_output(result, read_spilled),
        interrupted=bool(payload.is_interrupt or result.get("interrupted")),
        plan=_plan(tool, inputs, as_object(payload.tool_response)),
    )
    return ParsedHook(request, result)


def encode_response(response: HookResponse, parsed: ParsedHook) -> bytes:
    """Return what the hook prints, which is nothing if there is nothing to change."""
    point, output = parsed.request.point, dict[str, object]()
    if response.context and point not in _IGNORE_OUTPUT:
        output["additionalContext"] = response.context
    if response.denial and point is HookPoint.BEFORE_CALL:
        output |= {"permissionDecision": "deny", "permissionDecisionReason": response.denial}
    if response.output is not None and point is HookPoint.AFTER_CALL and parsed.result:
        kept = {k: v for k, v in parsed.result.items() if not k.startswith("persistedOutput")}
        output["updatedToolOutput"] = kept | {"stdout": response.output}
    if output:
        named = {"hookEventName": HOOK_EVENTS[point]} | output
        return msgspec.json.encode({"hookSpecificOutput": named})
    return _RUNTIME_MARKER if point in (HookPoint.STARTED, HookPoint.RESUMED) else b""


def _plan(tool: str, inputs: dict[str, Any], response: dict[str, Any]) -> RawPlan | None:
    if tool == "TodoWrite" and isinstance(todos := inputs.get("todos"), list):
        items = map(as_object, todos)
        steps = (RawPlanStep(_text(i.get("content")), _text(i.get("status"))) for i in items)
        return RawPlan("replace", tuple(step for step in steps if step.text))
    if tool == "ExitPlanMode" and (markdown := _text(response.get("plan") or inputs.get("plan"))):
        return RawPlan("replace", markdown=markdown)
    if tool in ("TaskCreate", "TaskUpdate") and response.get("success") is not False:
        task = inputs.get("taskId") or as_object(response.get("task")).get("id") or ""
        step = RawPlanStep(_text(inputs.get("subject")), _text(inputs.get("status")), str(task))
        return RawPlan("add" if tool == "TaskCreate" else "update", (step,))
    return None


def _whole_output(result: dict[str, Any], read_spilled: ReadSpilled) -> str:
    """Return a command's output. `stdout` has both streams, and `stderr` the client's notes."""
    if any(map(result.get, ("isImage", "interrupted", "backgroundTaskId"))):
        return ""
    spilled = _text(result.get("persistedOutputPath"))
    return read_spilled(spilled) if spilled else _text(result.get("stdout"))


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
