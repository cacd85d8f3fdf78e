"""Reads what our hook and our status line leave in the spool."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...events.calls import call_text, result_kind
from ...events.collector import Collector
from ...events.jsonl import as_object, plausible_ms
from ...events.measures import estimate_tokens
from ...events.redaction import redact
from ...events.session_facts import add_window, limit_events
from ...events.types import (
    MAIN,
    AgentNamed,
    CallFinished,
    CallStarted,
    Outcome,
    Step,
)
from ..hook_entry import HookEntry
from . import CLIENT_ID
from .background import add_notifications, polled_status, with_running_tasks
from .prompts import typed_text
from .tools import call_input, call_output
from .wire import HookPayload, details_of, error_kind

_decode = msgspec.json.Decoder(HookPayload).decode

_CALL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
# The client also submits prompts of its own: wake-ups, notifications, other agents' messages.
FROM_A_PERSON = (None, "user", "sdk")
_STEPS = {
    "SessionStart": Step.STARTED,
    "SessionEnd": Step.ENDED,
    "UserPromptSubmit": Step.PROMPTED,
    "Stop": Step.STOPPED,
    "StopFailure": Step.FAILED,
    "Interrupt": Step.INTERRUPTED,
    "PermissionRequest": Step.PERMISSION_ASKED,
    "Notification": Step.NOTIFIED,
    "PreCompact": Step.COMPACTING,
    "SubagentStop": Step.AGENT_STOPPED,
    "InstructionsLoaded": Step.INSTRUCTIONS_LOADED,
}

STATUS_PREFIX = b'{"ctx_stats_status":'

WINDOW_MINUTES = {"five_hour": 5 * 60, "seven_day": 7 * 24 * 60}


def read_payload(data: bytes, at: float, collector: Collector) -> None:
    """Read one hook payload. `at` is when the hook ran, since a payload has no time of its own."""
    payload = _decode(data)
    name, session = payload.hook_event_name, payload.session_id
    known = name in _STEPS or name in _CALL_EVENTS or name == "SubagentStart"
    # Cursor runs Claude Code's hooks too, with payloads that hold the user's e-mail address.
    if payload.cursor_version is not None or not known:
        return

    agent = payload.agent_id or MAIN
    entry = HookEntry(collector, data, at, session, agent)
    if name in _CALL_EVENTS:
        _read_call(payload, entry)
    elif name in _STEPS:
        event = entry.lifecycle(*_step(payload, collector))
        is_stop = event.step is Step.STOPPED
        entry.add(with_running_tasks(event, payload.background_tasks) if is_stop else event)
    prompt = typed_text(payload.prompt or "")
    if prompt is None:
        add_notifications(payload.prompt or "", collector, session, at, agent, None)
    elif payload.source in FROM_A_PERSON:
        entry.add_prompt(prompt)
    if payload.agent_id and payload.agent_type:
        named = AgentNamed(id=agent, at=at, agent=agent, agent_type=payload.agent_type)
        collector.add(session, named)
    if agent == MAIN:
        window = as_object(payload.context_window)
        add_window(collector, session, at, window.get("context_window_size"))
    entry.add_place(CLIENT_ID, payload.cwd or "", payload.transcript_path or "")


def _step(payload: HookPayload, collector: Collector) -> tuple[Step, str]:
    step = _STEPS[payload.hook_event_name]
    if step is Step.STARTED and payload.source == "compact":
        return Step.COMPACTED, ""
    if step is Step.FAILED:
        return step, error_kind(payload.error)
    if step is Step.PERMISSION_ASKED:
        # It carries no id, so the call is found by what it asks.
        call = call_input(payload.tool_name, as_object(payload.tool_input), "", collector.rules)
        return step, call.hash
    detail = payload.source or payload.reason or payload.trigger or payload.notification_type
    return step, redact(detail or payload.file_path or "")


def _read_call(payload: HookPayload, entry: HookEntry) -> None:
    at, collector = entry.at, entry.collector
    session, call_id = payload.session_id, payload.tool_use_id
    if not call_id:
        raise ValueError("the payload has no tool_use_id")
    agent, inputs = payload.agent_id or MAIN, as_object(payload.tool_input)
    call = call_input(payload.tool_name, inputs, payload.cwd or "", collector.rules)
    if payload.hook_event_name == "PreToolUse":
        is_screened = payload.permission_mode == "auto"
        started = CallStarted(id=call_id, at=at, agent=agent, input=call, is_screened=is_screened)
        entry.add_call(started, call_text(call.tool, inputs))
        return

    failed = payload.hook_event_name == "PostToolUseFailure"
    details = details_of(payload.tool_response)
    polled_output = details.task and details.task.output
    text = polled_output or _response_text(payload.error if failed else payload.tool_response)
    output = call_output(call, text, estimate_tokens(text), collector.rules, details, failed=failed)
    if payload.is_interrupt:
        output = replace(output, outcome=Outcome.INTERRUPTED)
    ms = plausible_ms(payload.duration_ms)
    ended = CallFinished(id=call_id, at=at, agent=agent, input=call, output=output, duration_ms=ms)
    collector.add(session, ended)
    kind = result_kind(output)
    if status := polled_status(call, text, details, failed=failed):
        collector.add(session, status.update(call_id, at, agent, None))
        kind = kind if failed else status.text_kind
    collector.add_text(session, kind, call_id, at, text, call.holds)


def _response_text(response: object) -> str:
    """Return the text of a shell or MCP result. Only the transcript has other tools' wording."""
    if isinstance(response, str):
        return response
    if isinstance(response, list):
        parts = [block.get("text") for block in response if isinstance(block, dict)]
    elif isinstance(response, dict) and not response.get("isImage"):
        parts = [response.get("stdout"), response.get("stderr")]
    else:
        parts = []
    return "\n".join(part for part in parts if part and isinstance(part, str))


class _Window(Struct):
    used_percentage: float
    resets_at: float


class _Status(Struct):
    session_id: str
    folder: str = ""
    context_window_size: int | None = None
    rate_limits: dict[str, _Window] = {}


class _Spooled(Struct):
    ctx_stats_status: _Status


def read_status(data: bytes, at: float, collector: Collector) -> str:
    """Read the status line's input. Return the session's folder, or "" if it names none."""
    status = msgspec.json.decode(data, type=_Spooled).ctx_stats_status
    add_window(collector, status.session_id, at, status.context_window_size)
    for name, window in status.rate_limits.items():
        minutes, percent = WINDOW_MINUTES.get(name, 0), window.used_percentage
        seen = limit_events(CLIENT_ID, "", minutes, percent, window.resets_at, at)
        collector.extend(status.session_id, seen)
    return status.folder
