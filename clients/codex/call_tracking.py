"""Follows a rollout's calls to their results.

The result is what the model was told. The client's own note of how a call ended adds a status and
a duration, and for a command that was left running it comes long after.
"""

import re

from msgspec import Struct, field
from msgspec.json import decode
from msgspec.structs import replace

from ...events.calls import NOT_READ, UNKNOWN_CALL, Inputs, call_text, counted_call, result_kind
from ...events.collector import TextKind
from ...events.jsonl import repair_json
from ...events.log_entry import LogEntry
from ...events.measures import estimate_tokens
from ...events.types import CallInput, CallOutput, Outcome, TaskUpdate, ToolResult, ToolUse
from . import endings, wire
from .messages import add_images
from .outcomes import STATUSES, CallResult, call_output, parse_result
from .scripts import Scripts
from .tools import POLL, PROPOSED_PLAN, SCRIPT, SPAWN, call_input, tool_name

HOSTED = ("web_search_call", "image_generation_call")
"""The provider runs these within the request, and no result is logged."""

_FIRE_NO_HOOK = (*HOSTED, "tool_search_call", PROPOSED_PLAN, POLL, SCRIPT, "wait")

_AGENT_ID = re.compile(r'"agent_id":\s*"([\w-]+)"')


class OpenCall(Struct, omit_defaults=True):
    input: CallInput
    polls: str = ""
    """The process whose output it asks for."""
    ending: CallResult | None = None
    """What the client recorded of the call's end, without the output."""


class LeftRunning(Struct):
    input: CallInput
    process: str


class Calls(Struct):
    open: dict[str, OpenCall] = {}
    """The calls of this turn that have no result yet."""
    running: dict[str, LeftRunning] = {}
    """The commands whose exit has not been logged, by call."""
    processes: dict[str, str] = {}
    """The id of each running command's call, by its process."""
    scripts: Scripts = field(default_factory=Scripts)

    def add_call(self, item: wire.Call, request: str, entry: LogEntry) -> None:
        tool = tool_name(item.name or item.type.removesuffix("_call"), item.namespace)
        inputs = _inputs(item)
        if entry.collector.counts_only and tool != SPAWN:
            call, words = counted_call(tool), call_text(tool, inputs)
        else:
            call, words = call_input(tool, inputs, entry.cwd, entry.rules)
        use = ToolUse(id=item.call_id or entry.id, request=request, input=call, **entry.envelope)
        if item.type in _FIRE_NO_HOOK or tool in _FIRE_NO_HOOK:
            use = replace(use, fires_hooks=False)
        entry.add_call_text(use.id, words)
        # `wait` goes on with a script that has not finished.
        if tool == SCRIPT or (tool == "wait" and "cell_id" in inputs):
            self.scripts.begin(use, str(inputs.get("input", "")), entry)
            return
        entry.add(use)
        if item.type in (*HOSTED, PROPOSED_PLAN):
            output = CallOutput(STATUSES.get(item.status or "", Outcome.OK))
            entry.add(ToolResult(id=use.id, output=output, **entry.envelope))
        else:
            polls = str(inputs.get("session_id", "")) if tool == POLL else ""
            self.open[use.id] = OpenCall(call, polls)

    def end(self, call_id: str, ending: wire.Ending, entry: LogEntry) -> None:
        if call := self.open.get(call_id):
            began_at = endings.began_at(ending, entry.at)
            call.ending = replace(endings.result_of(ending), body="", began_at=began_at)
        elif call_id in self.running:
            self._end_running(call_id, endings.late_result_of(ending), "", entry)
        else:
            self.scripts.record(call_id, ending, entry)

    def add_result(self, item: wire.Output, entry: LogEntry) -> None:
        call_id = item.call_id or entry.id
        known = self.open.get(call_id)
        content = item.output.content if isinstance(item.output, wire.Wrapped) else item.output
        text = wire.text_of(content) if content is not None else bytes(item.tools).decode()
        if entry.collector.counts_only and known and not (known.input.spawns or known.polls):
            del self.open[call_id]
            entry.add(ToolResult(id=call_id, output=NOT_READ, **entry.envelope))
            entry.scan_only(parse_result(text).body)
            return
        answer, tokens = parse_result(text), estimate_tokens(text) + wire.tokens_of_images(content)
        add_images(content, entry)
        if call_id in self.scripts.open:
            self.scripts.add_result(call_id, answer, tokens, entry)
            return
        call = self.open.pop(call_id, None) or OpenCall(UNKNOWN_CALL)
        if ending := call.ending:
            answer.verdict = answer.verdict or ending.verdict
            if answer.exit_code is None:
                answer.exit_code = ending.exit_code
            if ending.duration_ms is not None:
                answer.duration_ms = ending.duration_ms
        failed = bool(call.polls) and self._move_exit_to_command(call_id, call.polls, answer, entry)
        output = call_output(call.input, answer, tokens, entry.rules)
        if output.outcome is Outcome.RUNNING and answer.process:
            # The client reuses the numbers of processes, so the task is named by its call.
            output = replace(output, background=call_id)
            self.running[call_id] = LeftRunning(call.input, answer.process)
            self.processes[answer.process] = call_id
        agent = _AGENT_ID.search(text) if call.input.spawns else None
        result = ToolResult(
            id=call_id,
            output=output,
            spawned=agent[1] if agent else "",
            duration_ms=answer.duration_ms,
            began_at=ending.began_at if ending else 0,
            **entry.envelope,
        )
        entry.add(result)
        kind = TextKind.ERROR if failed else result_kind(output)
        entry.add_text(kind, call_id, answer.body, call.input.holds)

    def end_turn(self, entry: LogEntry) -> None:
        self.open.clear()
        self.scripts.abandon(entry)

    def _move_exit_to_command(
        self, poll: str, process: str, answer: CallResult, entry: LogEntry
    ) -> bool:
        """Move the state of a polled command from the poll to it. Return whether it failed."""
        code, answer.exit_code, answer.process = answer.exit_code, None, ""
        if code is not None and process in self.processes:
            self._end_running(self.processes[process], CallResult(answer.body, code), poll, entry)
        return bool(code)

    def _end_running(self, call_id: str, answer: CallResult, poll: str, entry: LogEntry) -> None:
        """Add the end of a command that was left running. `poll` is the call that reported it."""
        left = self.running.pop(call_id)
        self.processes.pop(left.process, None)
        output = call_output(left.input, answer, 0, entry.rules)
        text_name = poll or call_id
        if not poll and result_kind(output) is TextKind.ERROR and answer.body:
            text_name = f"{call_id}:end"
            entry.add_text(TextKind.ERROR, text_name, answer.body, left.input.holds)
        update = TaskUpdate(
            id=f"{call_id}:end",
            at=entry.at,
            position=entry.position,
            agent=entry.agent,
            task=call_id,
            outcome=output.outcome,
            result=text_name,
            is_output=True,
            reports_failure=output.reports_failure,
        )
        entry.add(update)


def _inputs(item: wire.Call) -> Inputs:
    arguments = item.arguments
    if isinstance(arguments, str):
        try:
            arguments = decode(arguments)
        except (ValueError, RecursionError):
            # A model can write arguments that are not JSON. The call is still a call.
            arguments = decode(repair_json(arguments.encode()) or b"null") or arguments
    if isinstance(arguments, dict):
        return arguments
    text = item.input or arguments
    return item.action or ({"input": text} if text else {})
