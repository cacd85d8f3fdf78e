"""Reads what `codex exec --json` prints.

The stream has no prompt, model, folder or times, and of tokens only the thread's running totals.
So the whole thread is billed as one request, which is not a turn: its size is no context's size.
"""

from msgspec import Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from ...events.calls import Inputs, result_kind
from ...events.collector import READER_VERSION, TextKind
from ...events.jsonl import as_object
from ...events.log_entry import Envelope, LogEntry
from ...events.measures import content_hash, estimate_tokens
from ...events.precedence import PROVISIONAL_PREFIX
from ...events.types import (
    MAIN,
    CallInput,
    CallOutput,
    LogRank,
    Outcome,
    Purpose,
    Reply,
    SessionMetadata,
    ToolResult,
    ToolUse,
    Usage,
)
from ..log_format import LogSource
from . import CLIENT_ID, wire
from .messages import add_api_error
from .outcomes import STATUSES, CallResult, call_output
from .thread import uuid_time
from .tools import PATCH, PLAN, SHELL, WEB_SEARCH, call_input, unwrap_shell

_REQUEST = f"{PROVISIONAL_PREFIX}thread"

_decode_line = Decoder(wire.StreamLine).decode


class StreamState(Struct):
    thread: str = ""
    at: float = 0.0
    started: int = 0
    """Where the thread's lines begin."""
    run: int = 0
    """The number of the run: each one appended to a file numbers its items from zero again."""
    prose_tokens: int = 0
    open_calls: dict[str, tuple[str, CallInput]] = {}


class StreamReader:
    def __init__(self, source: LogSource, state: StreamState) -> None:
        self.path, self.modified_at, self.collector = source
        self.state = state
        self.offset = 0

    def read(self, record: bytes, offset: int) -> None:
        line = _decode_line(record)
        self.offset = offset
        if line.type == "thread.started" or not self.state.thread:
            self._begin(line.thread_id or content_hash(str(self.path)))
        if line.item:
            self._read_item(line.type, line.item)
        elif line.type == "turn.completed" and line.usage:
            self._bill(line.usage.billed())
        elif line.type in ("error", "turn.failed"):
            # The end of the turn repeats the error that ended it, and gets the same name.
            message = (line.error.message if line.error else line.message) or ""
            add_api_error(message, self._entry(f"error {message}"))

    def _entry(self, content: str) -> LogEntry:
        state = self.state
        position = LogRank.RELAYED.position(self.offset)
        envelope = Envelope(at=state.at, position=position, agent=MAIN, line="", origin="")
        name = PROVISIONAL_PREFIX + content_hash(f"{state.thread} {state.run} {content}")
        return LogEntry(self.collector, state.thread, name, "", envelope)

    def _begin(self, thread: str) -> None:
        state = self.state
        state.open_calls.clear()
        if thread == state.thread:
            state.run += 1
            return
        state.thread, state.run, state.started, state.prose_tokens = thread, 0, self.offset, 0
        state.at = uuid_time(thread) or self.modified_at
        metadata = SessionMetadata(
            id=PROVISIONAL_PREFIX,
            at=state.at,
            client=CLIENT_ID,
            log=str(self.path),
            reader=READER_VERSION,
        )
        self.collector.add(thread, metadata)

    def _bill(self, total: Usage) -> None:
        """Add the running totals. A request's lines merge to their largest counts: the latest."""
        entry = self._entry(f"usage {total.context} {total.output}")
        entry.envelope["position"] = LogRank.RELAYED.position(self.state.started)
        reply = Reply(
            id=entry.id,
            request=_REQUEST,
            usage=total,
            prose_tokens=self.state.prose_tokens,
            purpose=Purpose.SIDE,
            **entry.envelope,
        )
        entry.add(reply)
        self.state.prose_tokens = 0

    def _read_item(self, step: str, item: wire.Item) -> None:
        completed = step == "item.completed"
        if item.type == "todo_list":
            # Its completion only restates the last update.
            if not completed:
                self._add_result(self._add_use(item), item)
        elif item.type in ("agent_message", "plan", "reasoning"):
            if completed:
                self._add_prose(item)
        elif completed:
            self._add_result(self.state.open_calls.pop(item.id, None) or self._add_use(item), item)
        # A search starts before its query is known.
        elif step == "item.started" and item.type != WEB_SEARCH and (use := self._add_use(item)):
            self.state.open_calls[item.id] = use

    def _add_prose(self, item: wire.Item) -> None:
        text = item.text or ""
        self.state.prose_tokens += estimate_tokens(text)
        if item.type != "reasoning":
            entry = self._entry(f"{item.id} {text}")
            entry.add_text(TextKind.REPLY, entry.id, text)

    def _add_use(self, item: wire.Item) -> tuple[str, CallInput] | None:
        if (asked := _tool_and_inputs(item)) is None:
            return None
        call, words = call_input(*asked, "", self.collector.rules)
        entry = self._entry(f"{item.id} {call.hash}")
        entry.add(ToolUse(id=entry.id, request=_REQUEST, input=call, **entry.envelope))
        entry.add_call_text(entry.id, words)
        return entry.id, call

    def _add_result(self, use: tuple[str, CallInput] | None, item: wire.Item) -> None:
        if use is None:
            return
        call_id, call = use
        content = item.result.content if item.result else None
        said = item.error.message if item.error else content
        text = item.aggregated_output or wire.text_of(said)
        answer = CallResult(text, item.exit_code, verdict=STATUSES.get(item.status or ""))
        entry = self._entry("")
        output = CallOutput(answer.verdict or Outcome.OK)
        if call.tool != WEB_SEARCH:
            output = call_output(call, answer, estimate_tokens(text), entry.rules)
        # With the thread's time on both, every call would seem to have taken none.
        entry.add(replace(ToolResult(id=call_id, output=output, **entry.envelope), at=0.0))
        entry.add_text(result_kind(output), call_id, text, call.holds)


def _tool_and_inputs(item: wire.Item) -> tuple[str, Inputs] | None:
    """Return the tool and inputs as a rollout would have them, so far as the stream shows."""
    match item.type:
        case "command_execution":
            return SHELL, {"cmd": unwrap_shell(item.command)}
        case "file_change":
            return PATCH, {"input": "".join(f"*** Update File: {c.path}\n" for c in item.changes)}
        case "mcp_tool_call":
            return f"mcp__{item.server}__{item.tool}", as_object(item.arguments)
        case "web_search":
            return WEB_SEARCH, {"query": item.query}
        case "collab_tool_call":
            return item.tool, {"message": item.prompt}
        case "todo_list":
            status = {True: "completed", False: "pending"}
            plan = [{"step": todo.text, "status": status[todo.completed]} for todo in item.items]
            return PLAN, {"plan": plan}
    return None
