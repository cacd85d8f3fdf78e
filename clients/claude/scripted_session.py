"""A session of the real Claude Code in which we play both the user and the model, step by step.

The client's output and its requests to the model arrive in one queue. Each step gives the client
one thing, a prompt or a reply, and lasts until the client next needs us. So a step's time is all
the client's own and its hooks'.
"""

import json
import math
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, NamedTuple

import msgspec

from ...core import network_namespace
from ...core.files import remove_matching
from ...core.processes import supervised
from ...events.inventory import TRIED_TOOLS
from .scripted_model import MARK, ModelRequest, ScriptedModel
from .stream_output import Observations, OutputLine, Server, quoting

_OPTIONS = (
    *("--print", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    *("--include-hook-events", "--permission-mode", "dontAsk"),
    *("--append-system-prompt", MARK),
)
_PROMPT = "Look at the files of this project, and say what it does."
_NOTE = "note-{}.txt"
_DONE = {"type": "text", "text": "Done."}
_MAX_LINE_BYTES = 16_000_000
_MAX_REQUESTS_TO_STOP = 10
_POLL_SECONDS = 0.05
_ERROR_BYTES = 2_000


class SessionFailedError(Exception):
    """The session can't go on. The message is worded to follow the plugin's name."""


class Launch(NamedTuple):
    program: str
    project: Path
    env: Mapping[str, str]
    plugin: Path | None
    isolated: bool
    timeout: float
    """The seconds that one step may take."""
    deadline: float = math.inf
    """When all sessions of this plugin must be over, on the monotonic clock."""
    options: tuple[str, ...] = ("--setting-sources", "user")


class Step(NamedTuple):
    ms: float
    request: ModelRequest
    """The request that ended it."""


@contextmanager
def scripted_session(launch: Launch, seen: Observations) -> Iterator["ScriptedSession"]:
    """Start the client, and note in `seen` what happens beside the steps."""
    events: SimpleQueue[_Event] = SimpleQueue()
    model = ScriptedModel(events.put, seen)
    command = [launch.program, *_OPTIONS, *launch.options]
    command.append(f"--allowedTools={','.join(TRIED_TOOLS)}")
    if launch.plugin:
        command.append(f"--plugin-dir={launch.plugin}")
    if launch.isolated:
        command = network_namespace.isolated(command, 0, [model.port])
    env = {**launch.env, **model.environment()}
    remove_matching(launch.project, [_NOTE.format("*")])  # The first request would list them.
    with ExitStack() as stack:
        ours, theirs = map(stack.enter_context, socket.socketpair())
        ours.settimeout(launch.timeout)
        output, written = map(stack.enter_context, socket.socketpair())
        errors = stack.enter_context((launch.project.parent / "client-errors").open("w+b"))
        reader = threading.Thread(target=_read, args=(output.dup(), events), daemon=True)
        reader.start()
        stack.callback(model.release)  # Only once the client is gone, or it would go on.
        streams = (theirs.fileno(), written.fileno(), errors)
        stack.enter_context(supervised(command, launch.project, env, streams))
        theirs.close()
        written.close()
        listener = None
        if launch.isolated:
            handover = _take_over(ours, model.port)
            stack.callback(handover.close)
            stack.callback(lambda: seen.note_unrouted(handover.unrouted_attempts()))
            (listener,) = handover.listeners
        stack.enter_context(model.serving(listener))
        yield ScriptedSession(launch, ours, events, errors, seen)


def _take_over(channel: socket.socket, port: int) -> network_namespace.Handover:
    try:
        return network_namespace.Handover(channel, [port])
    except OSError as error:
        raise SessionFailedError(f"could not be cut off from the network: {error}") from error


_Event = ModelRequest | OutputLine | None  # None says that the client has exited.


def _read(output: socket.socket, events: SimpleQueue[_Event]) -> None:
    with output, output.makefile("rb") as lines:
        while data := lines.readline(_MAX_LINE_BYTES):
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                line = msgspec.json.decode(data, type=OutputLine)
                line.at = time.monotonic()
                events.put(line)
    events.put(None)


class ScriptedSession:
    """Each method raises `SessionFailedError` if the client hangs or exits."""

    def __init__(
        self,
        launch: Launch,
        channel: socket.socket,
        events: SimpleQueue[_Event],
        errors: IO[bytes],
        seen: Observations,
    ) -> None:
        self._launch, self._channel, self._events = launch, channel, events
        self._errors, self._seen = errors, seen
        self._waiting: ModelRequest | None = None
        self._running_hooks: dict[str, str] = {}
        self._calls = 0

    def wait_for_servers(self) -> float:
        """Wait until each MCP server has connected or failed, and return the milliseconds taken."""
        is_pending = any(each.is_pending for each in self._servers())
        began = time.monotonic()
        while is_pending and time.monotonic() < began + self._launch.timeout:
            time.sleep(_POLL_SECONDS)
            is_pending = any(each.is_pending for each in self._servers())
        return 1000 * (time.monotonic() - began)

    def prompt(self) -> Step:
        """Send a prompt. The step ends with the request for it."""
        began = time.monotonic()
        self._send({"type": "user", "message": {"role": "user", "content": _PROMPT}})
        return self._step(began, "a prompt", "blocks every prompt")

    def call(self, tool: str) -> Step:
        """Have the model call a tool. The step ends with the request that holds the result."""
        began = self._reply({"type": "tool_use", "name": tool, "input": self._input_of(tool)})
        return self._step(began, f"a call of {tool}", f"ends the turn at a call of {tool}")

    def stop(self) -> float | None:
        """Have the model finish. Return the milliseconds taken, or None if a hook refused."""
        began = self._reply(_DONE)
        end = self._next_need("a stop")
        return None if isinstance(end, ModelRequest) else 1000 * (end.at - began)

    def delegate(self, agent: str) -> ModelRequest:
        """Have the model start an agent that has `SUBAGENT_MARK`, and return its first request."""
        task = {"subagent_type": agent, "description": "Look", "prompt": _PROMPT}
        began = self._reply({"type": "tool_use", "name": "Agent", "input": task})
        while True:
            # An agent may run in the background, and then the main thread can ask first.
            request = self._step(began, "a subagent's start", "starts no subagent").request
            if request.is_subagents:
                return request
            if error := request.tool_error:
                raise SessionFailedError(quoting("starts no subagent", error))

    def compacts_at(self, tokens: int) -> bool:
        """Play a turn in which the context is this large, and return whether it is compacted."""
        before = self._seen.compactions
        self.prompt()
        self.call("Read")  # The client does not compact after a session's first reply.
        self._reply({"type": "tool_use", "name": "Read", "input": self._input_of("Read")}, tokens)
        for _ in range(_MAX_REQUESTS_TO_STOP):
            if isinstance(self._next_need("a compaction"), OutputLine):
                return self._seen.compactions > before
            self._reply(_DONE)
        raise SessionFailedError("does not let the model stop")

    def _input_of(self, tool: str) -> dict[str, Any]:
        """Return a call's input. Each has a new file, as the client shortens a repeated read."""
        self._calls += 1
        file = self._launch.project / _NOTE.format(self._calls)
        path = {"file_path": str(file)}
        if tool in ("Read", "Grep"):
            with suppress(OSError):  # Then the call fails, and that is reported.
                file.write_text("A note.\n")
        inputs: dict[str, dict[str, Any]] = {
            "Bash": {"command": f"echo {self._calls}"},
            "Read": path,
            "Edit": path | {"old_string": "", "new_string": "A note.\n"},
            "Write": path | {"content": "A note.\n"},
            "Grep": {"pattern": "note", "path": str(file)},
            "Glob": {"pattern": "README*"},
        }
        return inputs[tool]

    def _servers(self) -> list[Server]:
        asked = {"request_id": str(time.monotonic_ns()), "request": {"subtype": "mcp_status"}}
        self._send({"type": "control_request", **asked})
        lines = (each for each in self._events_during("the start") if isinstance(each, OutputLine))
        self._seen.servers = next(line for line in lines if line.type == "control_response").servers
        return self._seen.servers

    def _send(self, message: Mapping[str, object]) -> None:
        with suppress(OSError):  # If the client has exited, the queue says so.
            self._channel.sendall(json.dumps(message).encode() + b"\n")

    def _reply(self, block: Mapping[str, Any], billed_tokens: int = 1) -> float:
        assert self._waiting, "the client waits for no reply"
        began = time.monotonic()
        self._waiting.answer(block, billed_tokens)
        return began

    def _step(self, began: float, what: str, fault_if_turn_ends: str) -> Step:
        end = self._next_need(what)
        if isinstance(end, OutputLine):
            raise SessionFailedError(quoting(fault_if_turn_ends, end.answer))
        return Step(1000 * (end.at - began), end)

    def _next_need(self, what: str) -> ModelRequest | OutputLine:
        """Wait for a request, which needs a reply, or for the end of the turn."""
        events = self._events_during(what)
        end = next(e for e in events if isinstance(e, ModelRequest) or e.type == "result")
        self._waiting = end if isinstance(end, ModelRequest) else None
        return end

    def _events_during(self, what: str) -> Iterator[ModelRequest | OutputLine]:
        if time.monotonic() > self._launch.deadline:
            raise SessionFailedError("is too slow to be measured in full: raise --timeout")
        deadline = time.monotonic() + self._launch.timeout
        while True:
            try:
                event = self._events.get(timeout=max(deadline - time.monotonic(), 0))
            except Empty:
                raise SessionFailedError(self._hang(what)) from None
            if event is None:
                self._errors.seek(max(0, self._errors.seek(0, 2) - _ERROR_BYTES))
                printed = self._errors.read().decode(errors="replace")
                raise SessionFailedError(quoting(f"made the client exit at {what}", printed))
            if isinstance(event, OutputLine):
                self._note(event)
            yield event
            if time.monotonic() > deadline:
                raise SessionFailedError(self._hang(what))

    def _note(self, line: OutputLine) -> None:
        self._seen.note_line(line)
        if line.subtype == "hook_started":
            self._running_hooks[line.hook_id] = line.hook_event
        elif line.subtype == "hook_response":
            self._running_hooks.pop(line.hook_id, None)

    def _hang(self, what: str) -> str:
        limit = f"{self._launch.timeout:g} s"
        if event := next(reversed(self._running_hooks.values()), None):
            return f"hangs: its {event} hook had not finished after {limit}"
        return f"hangs: {what} had not finished after {limit}"
