"""What a scripted session shows of a plugin beside its times: faults, and wishes for a network."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, field

from ...core.sanitize import one_line
from ...events.redaction import redact
from ...events.token_pieces import estimate_by_pieces

_MAX_QUOTED = 160
_MAX_REDACTED = 100_000
_MAX_HOSTS = 20
_SOURCES = ("plugin", "user")  # Of the servers that we put in a throw-away home.
_HOOK_REFUSED = 2
_REFUSABLE = ("UserPromptSubmit", "PreToolUse", "Stop")  # The session itself shows such a refusal.


class Server(Struct):
    name: str = ""
    status: str = ""
    error: str = ""
    source: str = "plugin"

    @property
    def is_pending(self) -> bool:
        return self.status == "pending"


class _Status(Struct, rename="camel"):
    mcp_servers: list[Server] = []


class _Control(Struct):
    response: _Status | None = None


class _PluginError(Struct):
    message: str = ""


class _Plugin(Struct):
    source: str = ""


class OutputLine(Struct):
    """A line of `claude --output-format stream-json`, with the time at which it came."""

    type: str
    subtype: str = ""
    at: float = 0
    hook_id: str = ""
    hook_event: str = ""
    outcome: str = ""
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""
    result: Any = None
    response: _Control | None = None
    plugin_errors: list[_PluginError] = []
    claude_code_version: str = ""
    plugins: list[_Plugin] = []
    skills: list[Any] = []
    agents: list[Any] = []

    @property
    def answer(self) -> str:
        """The text that ends a turn. After a hook's refusal, the rest repeats the prompt."""
        return self.result.partition("\n\n")[0] if isinstance(self.result, str) else ""

    @property
    def servers(self) -> list[Server]:
        status = self.response and self.response.response
        return [each for each in status.mcp_servers if each.source in _SOURCES] if status else []


class _Context(Struct, rename="camel"):
    additional_context: str = ""


class _HookAnswer(Struct, rename="camel"):
    hook_specific_output: _Context = field(default_factory=_Context)


class Observations(Struct):
    """Gathered over all of one plugin's sessions. A fault is worded to follow the plugin's name."""

    client_version: str = ""
    plugins: list[str] = []
    """The ids of those that the client loaded."""
    skills: list[str] = []
    agents: list[str] = []
    compactions: int = 0
    load_fault: str | None = None
    hook_faults: dict[str, str] = {}
    """The first for each event."""
    servers: list[Server] = []
    """As the client last described them."""
    start_tokens: int = 0
    """The estimated size of what SessionStart hooks have asked to add."""
    hosts: set[str] = set()
    """Those that the proxy was asked for."""
    unrouted: bool = False
    """Whether a program tried an outside address without the proxy."""
    side_requests: int = 0
    """The requests to the model that were not the main thread's."""

    def note_line(self, line: OutputLine) -> None:
        if line.subtype == "init":
            self.client_version = line.claude_code_version
            self.plugins = [each.source for each in line.plugins]
            self.skills, self.agents = list(map(str, line.skills)), list(map(str, line.agents))
            if line.plugin_errors:
                self.load_fault = quoting("does not load", line.plugin_errors[0].message)
        elif line.subtype == "compact_boundary":
            self.compactions += 1
        elif line.subtype == "hook_response":
            if fault := _hook_fault(line):
                self.hook_faults.setdefault(line.hook_event, fault)
            elif line.hook_event == "SessionStart":
                self.start_tokens += estimate_by_pieces(_context_in(line.stdout))

    def note_host(self, host: str) -> None:
        if len(self.hosts) < _MAX_HOSTS:
            self.hosts.add(_safe(host) or "an unreadable address")

    def note_unrouted(self, attempts: int) -> None:
        self.unrouted |= attempts > 0

    def server_faults(self, timeout: float) -> list[str]:
        faults = []
        for server in self.servers:
            its = f"its MCP server {_safe(server.name.rpartition(':')[2])}"
            if server.is_pending:
                faults.append(f"hangs: {its} had not answered after {timeout:g} s")
            elif server.status == "needs-auth":
                faults.append(f"needs a login for {its}")
            elif server.status == "failed":
                faults.append(quoting(f"crashes: {its} failed to start", server.error))
        return faults


def quoting(fault: str, printed: str) -> str:
    """Return the fault, followed by the start of what a program printed, made safe to show."""
    return f"{fault} ({shown})" if (shown := _safe(printed)) else fault


def _safe(text: str) -> str:
    return one_line(redact(text[:_MAX_REDACTED]), _MAX_QUOTED)


def _hook_fault(line: OutputLine) -> str | None:
    its = f"its {_safe(line.hook_event)} hook"
    if line.outcome == "cancelled":
        return f"hangs: the client stopped {its} at its time limit"
    is_refusal = line.exit_code == _HOOK_REFUSED and line.hook_event in _REFUSABLE
    if line.outcome != "error" or is_refusal:
        return None
    ending = f"exited with {line.exit_code}" if line.exit_code else "failed"
    return quoting(f"crashes: {its} {ending}", _error_in(line.stderr))


def _error_in(printed: str) -> str:
    """Return the line of a traceback that names the error, or else all that was printed."""
    return next((line for line in reversed(printed.splitlines()) if "Error: " in line), printed)


def _context_in(stdout: str) -> str:
    with suppress(msgspec.DecodeError, RecursionError):
        answer = msgspec.json.decode(stdout, type=_HookAnswer)
        return answer.hook_specific_output.additional_context
    return stdout.strip()
