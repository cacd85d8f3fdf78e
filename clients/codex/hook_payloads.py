"""Reads what our hook leaves in the spool when Codex runs it.

A payload has no exit code, duration or working folder of its call, and a call that fails may send
no second one. So the hook gives only times and steps, and the rollout gives all the rest.
A thread with no rollout, as under `--ephemeral`, has only these and its prompts.
"""

import json
import os
import re
from contextlib import suppress

from msgspec.json import Decoder

from ...events.calls import CallText
from ...events.collector import Collector, Rules
from ...events.jsonl import UUID, as_object
from ...events.redaction import redact
from ...events.types import MAIN, CallFinished, CallInput, CallOutput, CallStarted, Step
from ..hook_entry import HookEntry
from . import CLIENT_ID
from .locations import is_rollout
from .messages import strip_editor_note
from .tools import PATCH, PLAN, SHELL, call_input
from .wire import HookPayload

_CALL_EVENTS = ("PreToolUse", "PostToolUse")
_STEPS = {
    "SessionStart": Step.STARTED,
    "SessionEnd": Step.ENDED,
    "UserPromptSubmit": Step.PROMPTED,
    "Stop": Step.STOPPED,
    "Interrupt": Step.INTERRUPTED,
    "PermissionRequest": Step.PERMISSION_ASKED,
    "PreCompact": Step.COMPACTING,
    "PostCompact": Step.COMPACTED,
    "SubagentStart": Step.AGENT_STARTED,
    "SubagentStop": Step.AGENT_STOPPED,
}
EVENTS = (*_CALL_EVENTS, *_STEPS)

# A hook gets the group of one of the client's own tools and its name as one word.
_TOOL_GROUP = re.compile(r"\A(?:multi_agent_v1|collaboration|clock|goals)_*")
# Codex's ids are UUIDs of version 7, and Claude Code's of version 4.
_THREAD_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}")

_decode = Decoder(HookPayload).decode


def is_own(data: bytes) -> bool:
    """Return whether Codex sent a payload, even one that is cut off or invalid."""
    if log := _text_field(data, "transcript_path"):
        return is_rollout(log)
    # Cursor, which runs Claude Code's hooks, may name no log either.
    is_thread = _THREAD_ID.fullmatch(_text_field(data, "session_id"))
    return bool(is_thread) and not _text_field(data, "cursor_version")


def working_folder(data: bytes) -> str:
    """Return the folder of a payload's session, or "". The rest of it need not be readable."""
    return _text_field(data, "cwd")


def read_payload(data: bytes, at: float, collector: Collector) -> None:
    """Read one hook payload. `at` is when the hook ran, since a payload has no time of its own."""
    payload = _decode(data)
    name, log = payload.hook_event_name, payload.transcript_path or ""
    # After a compaction this start comes only with the next prompt, so it marks no moment.
    if name not in EVENTS or payload.source == "compact":
        return
    entry = HookEntry(collector, data, at, payload.session_id, _agent(payload, log))
    if name in _CALL_EVENTS:
        _read_call(payload, entry)
    else:
        entry.add(entry.lifecycle(_STEPS[name], _detail(payload, collector.rules)))
    if payload.prompt and not log:
        entry.add_prompt(strip_editor_note(payload.prompt))
    entry.add_place(CLIENT_ID, payload.cwd or "", log)


def _text_field(data: bytes, name: str) -> str:
    """Return the first string under this key, or "". Clients put these before a tool's input."""
    found = re.search(rb'"%b"\s*:\s*("(?:[^"\\]++|\\.)*+")?' % name.encode(), data)
    with suppress(ValueError):
        return str(json.loads(found[1].decode(errors="replace"))) if found and found[1] else ""
    return ""


def _agent(payload: HookPayload, log: str) -> str:
    """Return whose payload it is. That of a review names no agent, but has its own rollout."""
    name = os.path.basename(log)
    thread = None if payload.session_id in name else UUID.search(name)
    return payload.agent_id or (thread[0] if thread else MAIN)


def _detail(payload: HookPayload, rules: Rules) -> str:
    if _STEPS[payload.hook_event_name] is Step.PERMISSION_ASKED:
        # It carries no id, so the call is found by what it asks.
        return _call_of(payload, rules)[0].hash
    return redact(payload.source or payload.reason or payload.trigger or "")


def _read_call(payload: HookPayload, entry: HookEntry) -> None:
    if not (call_id := payload.tool_use_id):
        raise ValueError("the payload has no tool_use_id")
    call, words = _call_of(payload, entry.collector.rules)
    at, agent = entry.at, entry.agent
    if payload.hook_event_name == "PostToolUse":
        finished = CallFinished(
            id=call_id, at=at, agent=agent, input=call, output=CallOutput(), needs_log=True
        )
        entry.add(finished)
        return
    # The rollout has a script's plan, and a command's patch, under another id. Search would find
    # them twice.
    if call.tool == PLAN or payload.parent_tool_use_id:
        words = CallText("")
    entry.add_call(CallStarted(id=call_id, at=at, agent=agent, input=call, needs_log=True), words)


def _call_of(payload: HookPayload, rules: Rules) -> tuple[CallInput, CallText]:
    """Return the call under the rollout's name for its tool. Its paths stay as they were given."""
    tool, inputs = _TOOL_GROUP.sub("", payload.tool_name), as_object(payload.tool_input)
    command = str(inputs.get("command", ""))
    if tool == "Bash":
        tool, inputs = SHELL, {"cmd": command}
    elif tool == PATCH:
        # A request for permission has the patch without its last line break.
        inputs = {"input": command.strip()}
    return call_input(tool, inputs, "", rules)
