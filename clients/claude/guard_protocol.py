"""Converts a hook's payload to a `GuardRequest`, and a `GuardResponse` to Claude Code's JSON."""

import time
from contextlib import suppress
from typing import Annotated

import msgspec

from ...events.guard_messages import ColdCache, GuardPoint, GuardRequest, GuardResponse
from ...events.jsonl import as_object
from ...events.types import MAIN, POSSIBLE_WINDOW_SIZES
from .hook_payloads import FROM_A_PERSON
from .hook_protocol import decode_payload
from .hook_support import Version
from .prompts import typed_text
from .tools import AGENT_TOOLS

# PostToolBatch fires once between two requests of an agent, even if its calls were invalid.
_BATCHES_SINCE: Version = (2, 1, 196)
_SWITCHES_SINCE: Version = (2, 1, 358)  # The earliest that was tried.
_NOT_STARTED = "The subagent was not started: the session reached a cap that the user set."
_POINTS = {
    "SessionStart": GuardPoint.STARTED,
    "PostModelSwitch": GuardPoint.SWITCHED,
    "UserPromptSubmit": GuardPoint.PROMPTED,
    "PreToolUse": GuardPoint.SPAWNING,
    "PostToolBatch": GuardPoint.REPLIED,
    "Stop": GuardPoint.REPLIED,
    "SubagentStop": GuardPoint.REPLIED,
}
SCHEDULING_TOOLS = ("CronCreate", "ScheduleWakeup")
"""After these the client submits prompts that its hooks can't tell from typed ones."""


def hook_options(version: Version | None) -> dict[str, dict[str, object]]:
    """Return the events to register with this client, each with the options of its hook."""
    events: dict[str, dict[str, object]] = {event: {} for event in (*_POINTS, "SessionEnd")}
    events["PreToolUse"] = {"matcher": "|".join(AGENT_TOOLS)}
    events["SessionStart"] = events["PostModelSwitch"] = {"async": True}
    if version is None or version < _SWITCHES_SINCE:
        del events["PostModelSwitch"]
    return events


def why_unsupported(version: Version | None) -> str | None:
    """Return why this client can't be guarded. On some, an unknown event turns off every hook."""
    if version is None:
        return "Claude Code's version is unknown, since `claude` is not on the PATH or fails."
    if version < _BATCHES_SINCE:
        has, needed = (".".join(map(str, each)) for each in (version, _BATCHES_SINCE))
        return f"Claude Code {has} is too old for the guard, which needs {needed}."
    return None


def parse_request(message: bytes) -> GuardRequest | None:
    """Parse what guard.sh sends: a line of two flags, then the payload. Raises ValueError.

    Return None if it is not ours to answer.
    """
    flags, _, data = message.partition(b"\n")
    is_attended, has_key = (flag == b"1" for flag in flags.split(b" "))
    payload = decode_payload(data)
    point = _POINTS.get(payload.hook_event_name)
    # A compaction fires SessionStart too, though nothing starts.
    if point is None or payload.cursor_version is not None or payload.source == "compact":
        return None
    model = payload.model
    if point is GuardPoint.SWITCHED:
        model = msgspec.json.decode(data, type=_Switched).to_model
    window = as_object(payload.context_window).get("context_window_size")
    return GuardRequest(
        point,
        payload.session_id,
        payload.transcript_path or "",
        payload.agent_id or MAIN,
        is_attended=is_attended,
        has_key=has_key,
        call=payload.tool_use_id or "",
        is_typed=payload.source in FROM_A_PERSON and typed_text(payload.prompt or "") is not None,
        model=model[:200] if isinstance(model, str) else "",
        context_window=window if type(window) is int and window in POSSIBLE_WINDOW_SIZES else None,
        cold_cache=_cold_cache(data) if point is GuardPoint.STARTED else None,
    )


class _Switched(msgspec.Struct):
    to_model: str


class _Resumed(msgspec.Struct):
    prompt_cache_likely_expired: bool
    seconds_since_last_response: Annotated[float, msgspec.Meta(ge=0, le=1e9)]
    context_tokens: Annotated[int, msgspec.Meta(ge=0, le=10**9)]
    estimated_cache_write_usd: Annotated[float, msgspec.Meta(ge=0, le=1e6)] | None = None


def _cold_cache(data: bytes) -> ColdCache | None:
    with suppress(ValueError):
        start = msgspec.json.decode(data, type=_Resumed)
        if start.prompt_cache_likely_expired:
            last_used_at = time.time() - start.seconds_since_last_response
            return ColdCache(last_used_at, start.context_tokens, start.estimated_cache_write_usd)
    return None


def hides_stop(request: GuardRequest) -> bool:
    """Return whether a stop here would end `claude -p` with an empty result, and no reason."""
    is_mid_turn = request.agent == MAIN and request.point is not GuardPoint.PROMPTED
    return is_mid_turn and not request.is_attended


def encode_response(response: GuardResponse, request: GuardRequest) -> bytes:
    """Return what the hook prints. No answer approves anything."""
    answer: dict[str, object] = {"systemMessage": response.notice} if response.notice else {}
    if response.stop and request.is_typed:
        # A blocked prompt never enters the context, so it can be sent again.
        answer |= {"decision": "block", "reason": response.stop}
    elif response.stop:
        answer |= {"continue": False, "stopReason": response.stop}
    if response.stop and request.point is GuardPoint.SPAWNING:
        # Stopping alone would let the call run first.
        denial = {"permissionDecision": "deny", "permissionDecisionReason": _NOT_STARTED}
        answer["hookSpecificOutput"] = {"hookEventName": "PreToolUse"} | denial
    if response.stop and hides_stop(request):
        answer["systemMessage"] = response.stop  # For a script that reads the stream of JSON.
    return msgspec.json.encode(answer) if answer else b""
