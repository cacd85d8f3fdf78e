"""A hook's payload as a question, and the answer as the JSON that Claude Code takes."""

import posixpath
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from ctxstats.clients.claude.prompts import typed_text
from ctxstats.clients.claude.wire import EDIT_TOOLS, HookPayload
from ctxstats.events.lines import repaired
from ctxstats.events.questions import Answer, Moment, Question, StatedPlan, StatedStep
from ctxstats.events.types import MAIN

EVENTS = {
    Moment.STARTED: "SessionStart",
    Moment.RESUMED: "SessionStart",
    Moment.COMPACTED: "SessionStart",
    Moment.PROMPTED: "UserPromptSubmit",
    Moment.BEFORE_CALL: "PreToolUse",
    Moment.AFTER_CALL: "PostToolUse",
    Moment.CALL_FAILED: "PostToolUseFailure",
    Moment.COMPACTING: "PreCompact",
    Moment.ENDED: "SessionEnd",
}
LONGEST_CONTEXT = 9_500
"""Characters. The client spills a longer text to a file, and shows the model only its start."""

PLANNING_TOOLS = ("TodoWrite", "TaskCreate", "TaskUpdate", "ExitPlanMode")
REPLACES_OUTPUT_SINCE = (2, 1, 121)

_MOMENTS = {event: moment for moment, event in reversed(EVENTS.items())}
_STARTS = {"resume": Moment.RESUMED, "fork": Moment.RESUMED, "compact": Moment.COMPACTED}
_TAKE_NO_ANSWER = (Moment.COMPACTING, Moment.ENDED)
# The client logs a hook only if it prints, and passes none of this on to the model.
_SIGN_OF_LIFE = b'{"ctx-stats-runtime":true}'

_decode = msgspec.json.Decoder(HookPayload).decode

ReadSpilled = Callable[[str], str]
"""The text of a file in which the client put a long output, or "" if it can't be had whole."""


class Asked(NamedTuple):
    question: Question
    result: dict[str, Any]
    """The shell call's own, whose shape a replacement must keep."""


def read_question(data: bytes, read_spilled: ReadSpilled) -> Asked | None:
    """None for what is not ours to answer. Raises ValueError for what can't be read."""
    try:
        payload = _decode(data)
    except ValueError:
        payload = _decode(repaired(data) or data)
    moment = _MOMENTS.get(payload.hook_event_name)
    # Cursor runs Claude Code's hooks too, and takes other answers.
    if moment is None or payload.cursor_version is not None or not payload.session_id:
        return None
    if moment is Moment.STARTED:
        moment = _STARTS.get(payload.source or "", moment)
    tool, cwd, inputs = payload.tool_name, payload.cwd or "", _table(payload.tool_input)
    path = _text(inputs.get("file_path") or inputs.get("notebook_path"))
    path = path and posixpath.join(cwd, posixpath.expanduser(path))
    result = _table(payload.tool_response) if tool == "Bash" else {}
    question = Question(
        moment=moment,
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
        in_background=bool(result.get("backgroundTaskId")),
        plan=_plan(tool, inputs, _table(payload.tool_response)),
    )
    return Asked(question, result)


def written(answer: Answer, asked: Asked) -> bytes:
    """What the hook prints: nothing, to let things be."""
    moment, said = asked.question.moment, dict[str, object]()
    if answer.context and moment not in _TAKE_NO_ANSWER:
        said["additionalContext"] = answer.context
    if answer.denial and moment is Moment.BEFORE_CALL:
        said |= {"permissionDecision": "deny", "permissionDecisionReason": answer.denial}
    if answer.output is not None and moment is Moment.AFTER_CALL and asked.result:
        kept = {k: v for k, v in asked.result.items() if not k.startswith("persistedOutput")}
        said["updatedToolOutput"] = kept | {"stdout": answer.output}
    if said:
        return msgspec.json.encode({"hookSpecificOutput": {"hookEventName": EVENTS[moment]} | said})
    return _SIGN_OF_LIFE if moment in (Moment.STARTED, Moment.RESUMED) else b""


def _plan(tool: str, inputs: dict[str, Any], response: dict[str, Any]) -> StatedPlan | None:
    if tool == "TodoWrite" and isinstance(todos := inputs.get("todos"), list):
        items = map(_table, todos)
        steps = (StatedStep(_text(i.get("content")), _text(i.get("status"))) for i in items)
        return StatedPlan("replace", tuple(step for step in steps if step.text))
    if tool == "ExitPlanMode" and (markdown := _text(response.get("plan") or inputs.get("plan"))):
        return StatedPlan("replace", markdown=markdown)
    if tool in ("TaskCreate", "TaskUpdate") and response.get("success") is not False:
        task = inputs.get("taskId") or _table(response.get("task")).get("id") or ""
        step = StatedStep(_text(inputs.get("subject")), _text(inputs.get("status")), str(task))
        return StatedPlan("add" if tool == "TaskCreate" else "update", (step,))
    return None


def _whole_output(result: dict[str, Any], read_spilled: ReadSpilled) -> str:
    """The command's two streams are both in `stdout`. `stderr` holds the client's own notes."""
    if any(map(result.get, ("isImage", "interrupted", "backgroundTaskId"))):
        return ""
    spilled = _text(result.get("persistedOutputPath"))
    return read_spilled(spilled) if spilled else _text(result.get("stdout"))


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
