"""The facts of calls to Codex's tools."""

import posixpath
import shlex
from contextlib import suppress

from msgspec.structs import replace

from ...core.server_names import split_mcp_name
from ...events import calls
from ...events.asides import edits_of_patch
from ...events.calls import POWERSHELL, CallText, Inputs, absolute_path, call_text
from ...events.collector import Rules
from ...events.edit_prints import prints_of_patch
from ...events.plan_steps import plan_from_list, plan_from_markdown
from ...events.redaction import redact
from ...events.shell.command_model import FileRead
from ...events.shell.patches import patched_files
from ...events.types import CallInput

PATCH = "apply_patch"
PLAN = "update_plan"
PROPOSED_PLAN = "proposed_plan"
"""Our name for the plan that ends plan mode, which Codex logs as an item and not as a call."""
SHELL = "exec_command"
SCRIPT = "exec"
"""The tool that runs JavaScript, which calls the other tools."""
POLL = "write_stdin"
SPAWN = "spawn_agent"
WEB_SEARCH = "web_search"

_SHELLS = (SHELL, "shell", "shell_command", "local_shell", "container.exec")
_POWERSHELLS = ("pwsh", "powershell")
_SHELL_PROGRAMS = ("sh", "bash", "zsh", "dash", *_POWERSHELLS)
_IGNORED_INPUTS = ("yield_time_ms", "timeout_ms", "max_output_tokens", "justification")


def tool_name(name: str, namespace: str | None) -> str:
    """Return a tool's name. An MCP tool's is `mcp__server__tool`, however the client spells it."""
    if namespace and namespace.startswith("mcp__"):
        return f"{namespace.removesuffix('__')}__{name}"
    return f"mcp__{name}" if "__" in name and not name.startswith("mcp__") else name


def call_input(tool: str, inputs: Inputs, cwd: str, rules: Rules) -> tuple[CallInput, CallText]:
    """Return a call's facts and searchable text. A tool that takes bare text has an `input`."""
    call = calls.plain_call(tool, inputs)
    if mcp := split_mcp_name(tool):
        return calls.mcp_call(call, *mcp, inputs, cwd, rules), call_text(tool, inputs)
    significant = {key: value for key, value in inputs.items() if key not in _IGNORED_INPUTS}
    if len(significant) < len(inputs):
        call = replace(call, hash=calls.plain_call(tool, significant).hash)
    if tool in _SHELLS:
        return _shell(call, inputs, cwd, rules)
    if tool == PATCH:
        return _patch(call, str(inputs.get("input", "")), cwd)
    if tool == SCRIPT:
        return call, CallText(str(inputs.get("input", "")))
    return _other(call, inputs, cwd), call_text(tool, inputs)


def unwrap_shell(command: str) -> str:
    """Return the script of `bash -lc '…'`, which is how the stream spells every command."""
    with suppress(ValueError):
        return _script_of(shlex.split(command)) or command
    return command


def _shell(call: CallInput, inputs: Inputs, cwd: str, rules: Rules) -> tuple[CallInput, CallText]:
    cwd = absolute_path(inputs.get("workdir") or inputs.get("working_directory"), cwd) or cwd
    command = inputs.get("cmd") or inputs.get("command") or ""
    # On Windows, Codex's shell is PowerShell unless the call names another.
    shell = str(inputs.get("shell") or ("pwsh" if cwd[1:2] == ":" else "sh"))
    if isinstance(command, list):
        words = list(map(str, command))
        if len(words) == 2 and words[0] == PATCH:
            return _patch(call, words[1], cwd)
        shell, command = words[0], _script_of(words) or shlex.join(words)
    read_as = replace(call, tool=POWERSHELL) if _program(shell) in _POWERSHELLS else call
    facts = calls.shell_call(read_as, str(command), cwd, rules)
    return replace(facts, tool=call.tool), CallText(str(command))


def _script_of(words: list[str]) -> str:
    words = [word for word in words if word != "-NoProfile"]
    is_wrapper = len(words) == 3 and words[1] in ("-c", "-lc", "-Command")
    return words[2] if is_wrapper and _program(words[0]) in _SHELL_PROGRAMS else ""


def _program(path: str) -> str:
    return posixpath.basename(path.replace("\\", "/")).removesuffix(".exe")


def _patch(call: CallInput, patch: str, cwd: str) -> tuple[CallInput, CallText]:
    files = tuple(map(redact, patched_files(patch, cwd)))
    prints = prints_of_patch(patch, cwd)
    words = call_text(PATCH, {"file_path": " ".join(files), "patch": patch})
    words = words._replace(edits=edits_of_patch(patch))
    return replace(call, edits=call.edits + files, prints=call.prints + prints), words


def _other(call: CallInput, inputs: Inputs, cwd: str) -> CallInput:
    path = absolute_path(inputs.get("path") or inputs.get("file_path"), cwd)
    if call.tool in ("view_image", "read_file") and path:
        partial = "offset" in inputs or "limit" in inputs
        return replace(call, reads=(FileRead(path, partial=partial),))
    is_query = call.tool == WEB_SEARCH and inputs.get("type", "search") == "search"
    if is_query or call.tool == "grep_files":
        return replace(call, searches=1)
    if call.tool == PROPOSED_PLAN:
        return replace(call, plan=plan_from_markdown(str(inputs.get("plan", ""))))
    if call.tool == PLAN:
        return replace(call, plan=plan_from_list(inputs.get("plan"), "step"))
    if call.tool == SPAWN:
        return replace(call, spawns=str(inputs.get("agent_type") or "default"))
    return call
