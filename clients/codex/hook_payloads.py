"""Reads what our hook leaves in the spool when Codex runs it.

A payload has no exit code, duration or working folder of its call, and a call that fails may send
no second one. So the hook gives only times and steps, and the rollout gives all the rest.
"""

import os
import re

from msgspec.json import Decoder

from ...events.calls import CallText
from ...events.collector import Collector, Rules
from ...events.jsonl import UUID, as_object
from ...events.redaction import redact
from ...events.types import MAIN, CallFinished, CallInput, CallOutput, CallStarted, Step
from ..hook_entry import HookEntry
from . import CLIENT_ID
from .locations import is_rollout
from .tools import PATCH, PLAN, SHELL, call_input
from .wire import HookPayload, HookSender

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

_decode = Decoder(HookPayload).decode
_decode_sender = Decoder(HookSender).decode


def is_own(data: bytes) -> bool:
    """Return whether Codex sent a payload. It can also run hooks that it copied from elsewhere."""
    sender = _decode_sender(data)
    if sender.transcript_path is None:
        return isinstance(sender.cwd, str)
    return isinstance(sender.transcript_path, str) and is_rollout(sender.transcript_path)


def read_payload(data: bytes, at: float, collector: Collector) -> None:
    """Read one hook payload. A thread with no rollout, as under `--ephemeral`, is not recorded."""
    payload = _decode(data)
    name, log = payload.hook_event_name, payload.transcript_path
    # After a compaction this start comes only with the next prompt, so it marks no moment.
    if name not in EVENTS or not log or payload.source == "compact":
        return
    entry = HookEntry(collector, data, at, payload.session_id, _agent(payload, log))
    if name in _CALL_EVENTS:
        _read_call(payload, entry)
    else:
        entry.add(entry.lifecycle(_STEPS[name], _detail(payload, collector.rules)))
    entry.add_place(CLIENT_ID, payload.cwd or "", log)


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
