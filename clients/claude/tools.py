"""The facts of calls to Claude Code's tools, and how their outcomes show in a result."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ...core.server_names import spelled_in_tools, split_mcp_name
from ...events import calls
from ...events.asides import Edit
from ...events.calls import POWERSHELL, Inputs, absolute_path
from ...events.collector import Rules
from ...events.edit_prints import print_of_edit, print_of_file
from ...events.jsonl import as_object
from ...events.measures import content_hash
from ...events.plan_steps import plan_from_list, plan_from_markdown, plan_step
from ...events.redaction import redact
from ...events.shell.command_model import FileRead
from ...events.types import CallInput, CallOutput, EditPrint, Outcome, PlanChange
from .background import POLL_TOOLS, STOP_TOOLS, TASK_ID, started_task
from .hook_tables import kept_name
from .wire import EDIT_TOOLS, ResultDetails

AGENT_TOOLS = ("Agent", "Task")
_TASK_KEYS = ("task_id", "bash_id", "shell_id", "agentId")
_SEARCH_TOOLS = ("Grep", "Glob", "WebSearch")

ECHOING_TOOLS = (*EDIT_TOOLS, "TodoWrite", "ExitPlanMode")
"""The tools whose result only repeats their input when they succeed."""

_REMINDER = "\n\n<system-reminder>"  # Older clients append these to a result.
_END_OF_A_READ = 3_000
_LAST_LINE_NUMBER = re.compile(r"(?s:.*\n)? {0,8}(\d{1,9})[\t→]")
_NEW_TASK = re.compile(r"Task #(\w+)")
_HOOK_PLUGIN = re.compile(r"This hook comes from the ([\w.-]{1,200})@")
_HOOK_DENIAL = re.compile(
    r"PreToolUse:\S+ hook (blocking )?error|Hook PreToolUse:\S+ denied"
    r"|\S+ operation blocked by hook"
)
# "Use a branch instead" is advice. A replacement is a tool or a command.
_NAMES_A_REPLACEMENT = re.compile(
    r"mcp__\w|\b[Uu]se (?!(?:an?|another|your) (?!\S{1,40} tool))[^\n]{1,120}\binstead\b"
)
_QUOTES_A_REPLACEMENT = re.compile(r"mcp__\w|\b[Uu]se (?:the )?[`/][^\n]{1,120}\binstead\b")

_VERSION = re.compile(r"(\d{1,4})\.(\d{1,4})\.(\d{1,4})")
# From the first version known to give exit codes, up to the first known to mark every reason.
_BARE_REASONS_FROM, _BARE_REASONS_BEFORE = (2, 0, 30), (2, 1, 358)
# How the error of a command or an edit begins if the client did try to run it.
_OWN_ERROR = re.compile(
    r"(Error: )?(Exit code |<|E(?!RROR)[A-Z0-9]{3,12}:|\w{1,30}Error\b|Error$|$|(posix_)?spawn"
    r"|Command (timed out|failed|exited|was (aborted|killed|interrupted))|Working directory \""
    r"|Path \"|Shell |No suitable shell|Failed to |Sandbox|File (has|does|content)|String not found"
    r"|Original and edited|Cannot read prop|Tool permission|Stream closed)"
)
_MAX_EDITS_IN_A_CALL = 10

# How the client's own refusals begin. The first row that matches decides.
_REFUSALS = [
    (outcome, re.compile(pattern))
    for outcome, pattern in (
        # With nobody to ask, the mode says the person's "no" for them. No rule was involved.
        (Outcome.DECLINED, r"(?s)Permission to use .{1,2000}? denied because .{1,40} don't ask"),
        (Outcome.BLOCKED, r"(?s)Permission to (use|read|edit|write) .{1,2000}? has been denied"),
        (Outcome.BLOCKED, r"Permission for this action (was|has been) denied"),
        (Outcome.BLOCKED, r"<tool_use_error>.{0,80} denied by your permission settings"),
        (Outcome.CANCELLED, r"<tool_use_error>(Sibling tool call errored|Cancelled: parallel)"),
        (Outcome.INVALID, r"<tool_use_error>|InputValidationError|Error: No such tool available"),
        # Clients of 1.0 wrote these without the tag.
        (Outcome.INVALID, r"File has (not been read yet|been modified since read)"),
        (Outcome.INVALID, r"String to replace not found|Found \d+ matches of the string to"),
        (Outcome.DECLINED, r"The user doesn't want to|Claude requested permissions to"),
        (Outcome.DECLINED, r"This (Bash )?command .{0,80}requires? approval"),
        (Outcome.DECLINED, r"Permission for this tool use was denied"),
        (Outcome.DECLINED, r".{1,300} was blocked\. For security, Claude Code"),
        (Outcome.DECLINED, r"(Command c|C)ontains .{0,40}(substitution|expansion|syntax|quot)"),
        (Outcome.INTERRUPTED, r"(Exit code \d+\n)?\[Request interrupted by user"),
        (Outcome.INTERRUPTED, r"Permission prompt was aborted|Interrupted by user"),
    )
]


def call_input(tool: str, inputs: Inputs, cwd: str, rules: Rules) -> CallInput:
    call = calls.plain_call(tool, inputs)
    # A monitor may watch a socket instead.
    if tool in ("Bash", POWERSHELL) or (tool == "Monitor" and inputs.get("command")):
        return calls.shell_call(call, str(inputs.get("command", "")), cwd, rules)
    if tool in POLL_TOOLS or tool in STOP_TOOLS:
        task = str(next(filter(None, map(inputs.get, _TASK_KEYS)), ""))
        return replace(call, polls=redact(task) if re.fullmatch(TASK_ID, task) else "")
    if mcp := split_mcp_name(tool):
        return calls.mcp_call(call, *mcp, inputs, cwd, rules)
    path = absolute_path(inputs.get("file_path") or inputs.get("notebook_path"), cwd)
    if tool in ("Read", "NotebookRead") and path:
        return replace(call, reads=(_lines_read(path, inputs),))
    if tool in EDIT_TOOLS and path:
        texts = [inputs.get(key) for key in ("old_string", "new_string")]
        swap = tuple(content_hash(text) for text in texts if isinstance(text, str))
        return replace(call, edits=(path,), swap=swap, prints=_prints(path, inputs))
    if tool in _SEARCH_TOOLS:
        aimed = absolute_path(inputs.get("path"), cwd)
        return replace(call, searches=1, searched=(aimed,) if aimed else ())
    if tool in AGENT_TOOLS:
        return replace(call, spawns=redact(str(inputs.get("subagent_type") or "general-purpose")))
    if "McpResource" in tool:
        return replace(call, consults=spelled_in_tools(kept_name(str(inputs.get("server") or ""))))
    return replace(call, plan=_plan_change(tool, inputs), looks_up_tools=tool == "ToolSearch")


def call_output(
    call: CallInput,
    text: str,
    tokens: int,
    rules: Rules,
    details: ResultDetails,
    *,
    failed: bool,
    rejected_by: str = "",
    version: str = "",
) -> CallOutput:
    """Return a result's facts.

    `rejected_by` is the permission decision's source, if named. `version` is that of the client
    that logged the result: a hook's payload needs none, since a refused call sends none.
    """
    if failed:
        output = _error(call, text, rejected_by, version, rules)
    elif task := started_task(call, text, details):
        output = CallOutput(Outcome.RUNNING, background=task)
    elif call.command and (plugin := rules.profiles.find_redirect(text[:200], at_start=True)):
        # The command was rewritten into an `echo` of the redirect, which looks like success.
        output = CallOutput(Outcome.SUBSTITUTED, decided_by=plugin, by_hook=True)
    elif call.tool == "Read":
        numbered = _LAST_LINE_NUMBER.match(text[-_END_OF_A_READ:])
        output = CallOutput(last_line=int(numbered[1]) if numbered else None)
    else:
        created = _NEW_TASK.match(text) if call.plan else None
        output = CallOutput(task=created[1] if created else "")
    if call.server:
        text = text.partition(_REMINDER)[0]
    return calls.with_result_facts(replace(output, tokens=tokens), call, text, rules)


def _error(call: CallInput, text: str, rejected_by: str, version: str, rules: Rules) -> CallOutput:
    by_hook = rejected_by == "hook" or bool(_HOOK_DENIAL.match(text))
    if not by_hook:
        for outcome, pattern in _REFUSALS:
            if pattern.match(text):
                return CallOutput(outcome)
        if rejected_by:
            return CallOutput(Outcome.BLOCKED if rejected_by == "config" else Outcome.DECLINED)
        by_hook = _is_bare_reason(call, text, version)
    # Older clients give a hook's reason bare. A command that ran may merely quote one.
    reason = text if by_hook else text[:200].partition("\n")[0]
    if plugin := rules.profiles.find_redirect(reason):
        return CallOutput(Outcome.SUBSTITUTED, decided_by=plugin, by_hook=True)
    if plugin := rules.profiles.find_block(reason):
        return CallOutput(Outcome.BLOCKED, decided_by=plugin, by_hook=by_hook or not call.server)
    if not by_hook:
        return CallOutput(Outcome.FAILED)
    # Nothing does a commit's job but another command: the rest is about its message or branch.
    replacement = _QUOTES_A_REPLACEMENT if call.commits else _NAMES_A_REPLACEMENT
    named = replacement.search(text[:2000].partition(" hook ")[2] or text[:2000])
    source = _HOOK_PLUGIN.search(text[-300:])
    outcome = Outcome.SUBSTITUTED if named else Outcome.BLOCKED
    return CallOutput(outcome, by_hook=True, hook_plugin=source[1] if source else "")


def _is_bare_reason(call: CallInput, text: str, version: str) -> bool:
    """Return whether the error is a hook's reason, which many clients log with nothing around it.

    It is known by what it lacks: a command that ran has its exit code first.
    """
    found = _VERSION.match(version)
    number = tuple(map(int, found.groups())) if found else ()
    if not _BARE_REASONS_FROM <= number < _BARE_REASONS_BEFORE:
        return False
    return call.tool in ("Bash", *EDIT_TOOLS) and not _OWN_ERROR.match(text)


def _prints(path: str, inputs: Inputs) -> tuple[EditPrint, ...]:
    if isinstance(content := inputs.get("content"), str):
        return print_of_file(path, content)
    edits = inputs.get("edits")
    prints: list[EditPrint] = []
    for edit in edits[:_MAX_EDITS_IN_A_CALL] if isinstance(edits, list) else [inputs]:
        if isinstance(edit, dict):
            old, new = edit.get("old_string"), edit.get("new_string")
            if isinstance(old, str) and isinstance(new, str):
                prints += print_of_edit(path, old, new)
    return tuple(prints)


def edits(tool: str, inputs: Inputs) -> Iterator[Edit]:
    """Yield what a call changes in a file. Where it writes all of one, the old text is unknown."""
    if tool in EDIT_TOOLS:
        path, several = inputs.get("file_path") or inputs.get("notebook_path"), inputs.get("edits")
        for each in map(as_object, several) if isinstance(several, list) else [inputs]:
            new = each.get("new_string") or each.get("content") or each.get("new_source")
            yield Edit(str(path or ""), str(each.get("old_string") or ""), str(new or ""))


def _lines_read(path: str, inputs: Inputs) -> FileRead:
    offset, limit = inputs.get("offset"), inputs.get("limit")
    first = max(offset, 1) if isinstance(offset, int) else 1
    last = first + limit - 1 if isinstance(limit, int) else None
    return FileRead(path, first, last, partial="pages" in inputs)


def _plan_change(tool: str, inputs: Inputs) -> PlanChange | None:
    if tool == "TodoWrite":
        return plan_from_list(inputs.get("todos"), "content")
    if tool in ("ExitPlanMode", "exit_plan_mode"):
        return plan_from_markdown(str(inputs.get("plan") or ""))
    if tool in ("TaskCreate", "TaskUpdate"):
        subject, status, task = (str(inputs.get(k) or "") for k in ("subject", "status", "taskId"))
        if subject or status:
            step = plan_step(subject, status, task)
            return PlanChange("add" if tool == "TaskCreate" else "update", (step,))
    return None
