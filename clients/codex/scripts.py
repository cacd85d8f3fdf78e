"""Code mode, in which the model calls its tools from JavaScript.

A script counts as the calls that it made, which the client records as each one ends. The model
sees only the script's output, so those calls share that output's tokens. A script is a call of
its own if it made no known call, or failed by itself.

No rollout records a script's `update_plan`, and only paginated ones record its commands. Those
calls are taken from the script's text, where it writes them out.
"""

import re
from itertools import accumulate, pairwise

from msgspec import Struct
from msgspec.structs import replace

from ...events.calls import result_kind
from ...events.collector import TextKind
from ...events.log_entry import LogEntry
from ...events.measures import content_hash, estimate_tokens
from ...events.types import CallInput, CallOutput, Outcome, ToolResult, ToolUse
from . import endings, wire
from .javascript import literal_calls
from .outcomes import CallResult, call_output
from .tools import PATCH, PLAN, SHELL, call_input

_INNER_ID = "exec-"
_PRINTED_EXIT = re.compile(r'"exit_code":\s*(-?\d{1,10})\b')


class Script(Struct):
    use: ToolUse
    """The script's own call, held back until it is known whether it counts as one."""
    mentions: int
    """How many calls its text names. It decides which of two open scripts made a call."""
    written: dict[str, CallInput] = {}
    """The calls from its text that no record has matched, by id."""
    results: list[ToolResult] = []
    """The results of its recorded calls, each still with the size of its own output."""
    last_output: str = ""
    """A hash of the latest of those outputs."""


class Scripts(Struct):
    open: dict[str, Script] = {}
    request: str = ""
    """The request that made the latest script."""
    records_commands: bool = False

    def begin(self, use: ToolUse, text: str, entry: LogEntry) -> None:
        script = self.open[use.id] = Script(use, text.count("tools."))
        self.request = use.request
        tools = (PLAN,) if self.records_commands else (PLAN, SHELL, "shell_command", PATCH)
        for number, (tool, inputs) in enumerate(literal_calls(text, tools)):
            call, words = call_input(tool, inputs, entry.cwd, entry.rules)
            has_command = call.command and ("cmd" in inputs or "command" in inputs)
            if call.plan or call.edits or has_command:
                name = f"{use.id}.{number}"
                entry.add(replace(use, id=name, position=use.position + number, input=call))
                entry.add_call_text(name, words)
                script.written[name] = call

    def record(self, call_id: str, ending: wire.Ending, entry: LogEntry) -> None:
        """Read the record of a call that the model did not make directly."""
        is_inner = self.open or call_id.startswith(_INNER_ID)
        asked = endings.tool_and_inputs(ending) if is_inner else None
        if asked is None:
            return
        call, words = call_input(*asked, entry.cwd, entry.rules)
        self.records_commands |= bool(call.command)
        script = self._running_script()
        answer = endings.result_of(ending) if script else endings.late_result_of(ending)
        if written := script and _take_written(script, call):
            call_id = written
        else:
            use = ToolUse(id=call_id, request=self.request, input=call, **entry.envelope)
            entry.add(replace(use, at=max(use.at - (answer.duration_ms or 0) / 1000, 0)))
            entry.add_call_text(call_id, words)
        tokens = estimate_tokens(answer.body) if script else 0
        output = call_output(call, answer, tokens, entry.rules)
        entry.add_text(result_kind(output), call_id, answer.body, call.holds)
        took, began_at = answer.duration_ms, endings.began_at(ending, entry.at)
        result = ToolResult(
            id=call_id, output=output, duration_ms=took, began_at=began_at, **entry.envelope
        )
        if script is None:
            entry.add(result)
            return
        script.results.append(result)
        script.last_output = content_hash(answer.body.strip())
        if call.holds:
            # The script may print that output again, which then needs the same care.
            script.use = replace(script.use, input=replace(script.use.input, holds=call.holds))

    def add_result(self, call_id: str, answer: CallResult, tokens: int, entry: LogEntry) -> None:
        script = self.open.pop(call_id)
        acting = [name for name, call in script.written.items() if not call.plan]
        # A failure belongs to the last call that can have caused it.
        last = acting[-1] if acting else call_id
        results = list(script.results)
        for name, call in script.written.items():
            own = answer if name == last else replace(answer, verdict=None)
            output = _inferred_output(call, own, tokens, entry, is_alone=len(acting) == 1)
            results.append(ToolResult(id=name, output=output, **entry.envelope))
        inner_failed = any(each.output.outcome is not Outcome.OK for each in script.results[-1:])
        if not results or (answer.verdict and not acting and not inner_failed):
            entry.add(script.use)
            output = call_output(script.use.input, replace(answer, process=""), tokens, entry.rules)
            ms = answer.duration_ms
            results.append(ToolResult(id=call_id, output=output, duration_ms=ms, **entry.envelope))
        entry.collector.extend(entry.session, _share_tokens(results, tokens))
        if content_hash(answer.body.strip()) != script.last_output:
            kind = TextKind.ERROR if answer.verdict else TextKind.RESULT
            entry.add_text(kind, last, answer.body, script.use.input.holds)

    def abandon(self, entry: LogEntry) -> None:
        """Add what is known of the scripts that their turn left unanswered."""
        for script in self.open.values():
            entry.collector.extend(entry.session, _share_tokens(script.results, 0))
            if not (script.results or script.written):
                entry.add(script.use)
        self.open.clear()

    def _running_script(self) -> Script | None:
        script = None
        for script in self.open.values():
            if len(script.results) < script.mentions:
                break
        return script


def _take_written(script: Script, recorded: CallInput) -> str:
    """Remove the call from the script's text that this record is of, and return its id."""
    for name, call in script.written.items():
        is_same = (call.command, set(call.edits)) == (recorded.command, set(recorded.edits))
        if is_same and not call.plan:
            del script.written[name]
            return name
    return ""


def _inferred_output(
    call: CallInput, answer: CallResult, tokens: int, entry: LogEntry, *, is_alone: bool
) -> CallOutput:
    """Return the output of a call that has no record, from that of its script."""
    if call.plan:
        return CallOutput()
    printed = _PRINTED_EXIT.search(answer.body) if call.command and is_alone else None
    answer = replace(answer, exit_code=int(printed[1]) if printed else None)
    output = call_output(call, answer, tokens, entry.rules)
    seems_to_pass = call.verifies and output.outcome is Outcome.OK and not output.reports_failure
    # A script completes whatever its commands' exit codes are, so that is no proof of a pass.
    return replace(output, outcome=Outcome.RUNNING) if seems_to_pass and not printed else output


def _share_tokens(results: list[ToolResult], tokens: int) -> list[ToolResult]:
    """Return the results with `tokens` divided among them, by the sizes that they have."""
    ends = list(accumulate((result.output.tokens + 1 for result in results), initial=0))
    shares = (tokens * b // ends[-1] - tokens * a // ends[-1] for a, b in pairwise(ends))
    return [
        replace(result, output=replace(result.output, tokens=share))
        for result, share in zip(results, shares, strict=True)
    ]
