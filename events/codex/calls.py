"""Follows a rollout's calls to their results.

The result is what the model was told. The client's own note of how a call ended adds a status and
a duration, and for a command that was left running it comes long after.
"""

import re
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.json import decode
from msgspec.structs import replace

from ..calls import Inputs, result_kind
from ..harvest import TextKind
from ..lines import repaired
from ..place import Place
from ..shapes import plausible_ms
from ..sizes import estimate_tokens
from ..types import CallInput, CallOutput, Outcome, ToolResult, ToolUse
from . import wire
from .outcomes import STATUSES, Answer, call_output, parse_answer
from .precedence import corrected
from .tools import POLL, SCRIPT, call_input, tool_name

HOSTED = ("web_search_call", "image_generation_call")
"""The provider runs these within the request, and no result is logged."""

_UNKNOWN_CALL = CallInput(tool="", digest="")
_AGENT_ID = re.compile(r'"agent_id":\s*"([\w-]+)"')


class OpenCall(Struct, omit_defaults=True):
    input: CallInput
    polls: str = ""
    """The process whose output it asks for."""
    verdict: Outcome | None = None
    duration_ms: float | None = None


class Calls(Struct):
    open: dict[str, OpenCall] = {}
    """The calls of this turn that have no result yet."""
    running: dict[str, ToolResult] = {}
    """By process: the result so far of each command that was left running."""

    def use(self, item: wire.Call, request: str, place: Place) -> None:
        tool = tool_name(item.name or item.type.removesuffix("_call"), item.namespace)
        inputs = _inputs(item)
        call, words = call_input(tool, inputs, place.cwd, place.rules)
        call_id = item.call_id or place.id
        place.add(ToolUse(id=call_id, request=request, input=call, **place.envelope))
        place.keep_call(call_id, words)
        if item.type in HOSTED:
            output = CallOutput(STATUSES.get(item.status or "", Outcome.OK))
            place.add(ToolResult(id=call_id, output=output, **place.envelope))
        else:
            polls = str(inputs.get("session_id", "")) if tool == POLL else ""
            self.open[call_id] = OpenCall(call, polls)

    def end(self, ending: wire.Ending, place: Place) -> None:
        call_id, verdict = ending.call_id or ending.id, _verdict(ending)
        duration = _milliseconds(ending.duration)
        if call := self.open.get(call_id or ""):
            call.verdict, call.duration_ms = verdict, duration
        elif process := next((p for p, r in self.running.items() if r.id == call_id), None):
            self._settle(process, verdict, duration, place)
        elif verdict:
            # The calls that a script makes have ids of their own.
            for call in self.open.values():
                if call.input.tool == SCRIPT:
                    call.verdict = verdict

    def answer(self, item: wire.Output, place: Place) -> None:
        call_id = item.call_id or place.id
        call = self.open.pop(call_id, None) or OpenCall(_UNKNOWN_CALL)
        content = item.output.content if isinstance(item.output, wire.Wrapped) else item.output
        text = wire.text_of(content) if content is not None else bytes(item.tools).decode()
        answer = parse_answer(text)
        answer.verdict = answer.verdict or call.verdict
        failed = self._hand_exit_to_command(call, answer, place)
        tokens = estimate_tokens(text) + wire.pictured_tokens(content)
        spawned = _AGENT_ID.search(text) if call.input.spawns else None
        result = ToolResult(
            id=call_id,
            output=call_output(call.input, answer, tokens, place.rules),
            spawned=spawned[1] if spawned else "",
            duration_ms=answer.duration_ms if call.duration_ms is None else call.duration_ms,
            **place.envelope,
        )
        place.add(result)
        kind = TextKind.ERROR if failed else result_kind(result.output)
        place.keep(kind, call_id, answer.body, call.input.holds)
        if answer.process and not call.polls:
            self.running[answer.process] = result

    def _hand_exit_to_command(self, call: OpenCall, answer: Answer, place: Place) -> bool:
        """A poll only brings the news: what failed, once, is the command. Returns if it did."""
        if not call.polls or answer.exit_code is None:
            return False
        failed, answer.exit_code = answer.exit_code != 0, None
        if call.polls in self.running:
            self._settle(call.polls, Outcome.FAILED if failed else None, None, place)
        return failed

    def _settle(
        self, process: str, verdict: Outcome | None, duration_ms: float | None, place: Place
    ) -> None:
        early = self.running.pop(process)
        output = replace(early.output, outcome=verdict or Outcome.OK)
        place.add(corrected(early, output=output, duration_ms=duration_ms))


def _inputs(item: wire.Call) -> Inputs:
    arguments = item.arguments
    if isinstance(arguments, str):
        try:
            arguments = decode(arguments)
        except (ValueError, RecursionError):
            # A model can write arguments that are not JSON. The call is still a call.
            arguments = decode(repaired(arguments.encode()) or b"null") or arguments
    if isinstance(arguments, dict):
        return arguments
    text = item.input or arguments
    return item.action or ({"input": text} if text else {})


def _verdict(ending: wire.Ending) -> Outcome | None:
    failed = ending.exit_code or ending.success is False
    if ending.type == "mcp_tool_call_end":
        with suppress(msgspec.ValidationError):
            result = decode(ending.result, type=wire.McpEnding).ok
            failed = result is None or result.is_error is True
    return STATUSES.get(ending.status or "") or (Outcome.FAILED if failed else None)


def _milliseconds(duration: wire.Duration | None) -> float | None:
    if duration is None:
        return None
    return plausible_ms(round((duration.secs or 0) * 1000 + (duration.nanos or 0) / 1e6, 3))
