"""Reads a transcript's `attachment` lines: other plugins' hooks, and the client's own text."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from msgspec import DecodeError, Raw
from msgspec.json import decode, encode

from ...core.server_names import spelled_in_tools, split_mcp_name
from ...events.calls import absolute_path
from ...events.collector import TextKind
from ...events.jsonl import as_object
from ...events.log_entry import LogEntry
from ...events.measures import content_hash, estimate_tokens
from ...events.plain_text import word_set
from ...events.redaction import redact
from ...events.types import (
    INJECTION,
    NO_HINT,
    ContextKind,
    HookHint,
    HookOutputKind,
    HookRun,
    Notice,
    ToolsOffered,
)
from . import wire
from .hook_tables import kept_command, kept_name

_SPILLED = "<persisted-output>"
# For these events, whatever a hook prints that is not JSON goes to the model.
_PRINTS_TO_THE_MODEL = ("SessionStart", "UserPromptSubmit")
_FILE_ATTACHMENTS = ("file", "edited_text_file", "selected_lines_in_ide", "nested_memory")
_NOTICES = {"file": Notice.FILE, "edited_text_file": Notice.CHANGED_FILE}
# Clients before 2.1.358 send these to the model, and do not log how they worded them.
_REMINDERS = word_set(
    "auto_mode date_change diagnostics directory opened_file_in_ide plan_file_reference plan_mode"
    " plan_mode_exit task_reminder todo_reminder"
)
_REMINDER_TOKENS = 70
_MAX_ENTRIES = 500


def read_attachment(kind: str, line: wire.Line, entry: LogEntry) -> None:
    if reader := _READERS.get(kind):
        reader(line.attachment, entry)
        return
    attachment = decode(line.attachment)
    path = str(attachment.get("filename") or attachment.get("path") or "")
    text = _file_text(attachment) if kind in _FILE_ATTACHMENTS else ""
    if rendered := decode(line.rendered, type=list[wire.Block] | None):
        tokens = sum(estimate_tokens(wire.text_of(block.content)) for block in rendered)
    else:
        tokens = _unrendered_tokens(kind, attachment, text)
    if kind == "nested_memory":
        entry.add_context(ContextKind.MEMORY_FILE, tokens, redact(path), text=text)
    else:
        changed = absolute_path(path, entry.cwd) if kind == "edited_text_file" and path else ""
        entry.add_context(ContextKind.NOTICE, tokens, _NOTICES.get(kind, ""), changed, text)
    entry.scan_text(ContextKind.NOTICE, text, path)


def _file_text(attachment: dict[str, Any]) -> str:
    """Return the text of a file that was mentioned with @, edited by hand or selected."""
    content = attachment.get("content") or attachment.get("snippet")
    while isinstance(content, dict):
        content = content.get("file") or content.get("content")
    return content if isinstance(content, str) else ""


def _unrendered_tokens(kind: str, attachment: dict[str, Any], file_text: str) -> int:
    """Estimate what the model was given for an attachment that is logged only as data."""
    if kind in _FILE_ATTACHMENTS:
        return _REMINDER_TOKENS + estimate_tokens(file_text)
    if kind in _REMINDERS:
        # Most of the JSON is left out of the wording.
        return _REMINDER_TOKENS + estimate_tokens(encode(attachment)) // 3
    return 0


def add_skill(name: str, body: str, entry: LogEntry) -> None:
    entry.scan_text(ContextKind.NOTICE, body)
    name = kept_name(name.lstrip("/").partition(" ")[0].strip())
    entry.add_context(ContextKind.SKILL, estimate_tokens(body), name, text=body)


def add_stop_hooks(line: wire.Line, entry: LogEntry) -> None:
    """Add the Stop hooks from the summary after a turn, which times the silent ones too."""
    seen: Counter[str] = Counter()
    for info in line.hook_infos or ():
        identity = _stop_run_id(line.tool_use_id or entry.id, info.command)
        seen[identity] += 1
        # Two plugins may spell their commands alike.
        identity += f":{seen[identity]}" if seen[identity] > 1 else ""
        _add_hook_run(identity, "Stop", info.command, info.duration_ms, entry)


def add_running_hook(line: wire.Line, progress: wire.Progress, entry: LogEntry) -> None:
    """Add a hook from a `progress` line. The summary of a stop lists that run again."""
    is_stop = progress.hook_event == "Stop" and line.tool_use_id
    identity = _stop_run_id(line.tool_use_id or "", progress.command) if is_stop else entry.id
    _add_hook_run(identity, progress.hook_event, progress.command, None, entry)


def _add_hook_run(
    identity: str, hook: str, command: str, duration_ms: float | None, entry: LogEntry
) -> None:
    """Add a hook's run of which only the command is known. Built-in hooks have none: skip them."""
    if command and command != "callback":
        run = HookRun(
            id=identity,
            hook=hook,
            command=kept_command(command),
            duration_ms=duration_ms,
            plugin=entry.rules.profiles.find_hook_owner(command),
            **entry.envelope,
        )
        entry.add(run)


def _stop_run_id(turn: str, command: str | None) -> str:
    """Return one id for a Stop hook's own line and for its entry in the summary."""
    return f"{turn}:{content_hash(command or '')}"


def add_injection(
    text: str, hook: str, entry: LogEntry, part: int = 0, hint: HookHint = NO_HINT
) -> None:
    injection = entry.add_injection(text, hook, part, text.lstrip().startswith(_SPILLED), hint)
    if hook == "SessionStart" and injection.mark is not HookOutputKind.STARTUP:
        # After a compaction it may be a restore, which decides what was lost.
        entry.add_text(TextKind.SUMMARY, injection.id, text)
    entry.scan_text(INJECTION, text)


def _hook_run(raw: Raw, entry: LogEntry) -> None:
    hook = decode(raw, type=wire.HookAttachment)
    profiles = entry.rules.profiles
    answer = _hook_output(hook.stdout or "")
    printed = str(answer.get("additionalContext") or hook.stdout or "")
    plugin, mark, _ = profiles.find_injection(printed) or ("", None, 0)
    if not plugin and (plugin := profiles.find_decision(hook.stdout or "")):
        mark = HookOutputKind.DECISION
    command = as_object(answer.get("updatedInput")).get("command")
    run = HookRun(
        id=_stop_run_id(hook.tool_use_id, hook.command) if hook.hook_event == "Stop" else entry.id,
        hook=hook.hook_event,
        command=kept_command(hook.command or ""),
        call=hook.tool_use_id if "ToolUse" in hook.hook_event else "",
        duration_ms=hook.duration_ms,
        failed=hook.type != "hook_success",
        plugin=plugin or profiles.find_hook_owner(hook.command or ""),
        mark=mark,
        added_tokens=estimate_tokens(str(answer.get("additionalContext") or hook.content or "")),
        rewrote_to=content_hash(command) if isinstance(command, str) else "",
        **entry.envelope,
    )
    entry.add(run)
    if hook.hook_event in _PRINTS_TO_THE_MODEL and hook.content and not run.failed:
        add_injection(str(hook.content), hook.hook_event, entry)


def _hook_output(stdout: str) -> dict[str, Any]:
    try:
        return as_object(decode(stdout)["hookSpecificOutput"])
    except (DecodeError, KeyError, TypeError):
        return {}


def _hook_context(raw: Raw, entry: LogEntry) -> None:
    hook = decode(raw, type=wire.HookAttachment)
    texts = [hook.content] if isinstance(hook.content, str) else hook.content or []
    for part, text in enumerate(texts):
        add_injection(text, hook.hook_event, entry, part, _hint(hook))


def _async_answer(raw: Raw, entry: LogEntry) -> None:
    hook = decode(raw, type=wire.HookAttachment)
    text = as_object(as_object(hook.response).get("hookSpecificOutput")).get("additionalContext")
    if text and isinstance(text, str):
        add_injection(text, hook.hook_event, entry, hint=_hint(hook, is_async=True))


def _hook_complaint(raw: Raw, entry: LogEntry) -> None:
    """Add what a hook that objected to a result or a stop told the model, as a linter's does."""
    hook = decode(raw, type=wire.HookAttachment)
    error = as_object(hook.blocking_error)
    # At other events, the text is a call's result, or the model never sees it.
    if hook.hook_event.startswith(("PostToolUse", "Stop")) and (text := error.get("blockingError")):
        command = str(error.get("command") or "")
        add_injection(f"{command}: {text}", hook.hook_event, entry, hint=_hint(hook, command))


def _hint(hook: wire.HookAttachment, command: str = "", is_async: bool = False) -> HookHint:
    tool = str(hook.hook_name or "").partition(":")[2] if "ToolUse" in hook.hook_event else ""
    return HookHint(kept_name(tool), kept_command(command), is_async)


def _instructions(raw: Raw, entry: LogEntry) -> None:
    for file in decode(raw, type=wire.Instructions).files:
        entry.add_context(
            ContextKind.MEMORY_FILE,
            estimate_tokens(file.content),
            redact(file.path),
            text=file.content,
        )
        entry.scan_text(ContextKind.MEMORY_FILE, file.content, file.path)


def _skills(raw: Raw, entry: LogEntry) -> None:
    _add_list(ContextKind.SKILLS, decode(raw, type=wire.Listing).content, entry)


def _invoked_skills(raw: Raw, entry: LogEntry) -> None:
    """Add the bodies of skills that the client repeats after a compaction."""
    for skill in decode(raw, type=wire.InvokedSkills).skills:
        add_skill(skill.name, skill.content, entry)


def _add_list(kind: ContextKind, listing: str, entry: LogEntry) -> None:
    for plugin, entries in _entries_by_plugin(listing).items():
        named = tuple(each for each in entries[:_MAX_ENTRIES] if each[0])
        entry.add_context(kind, sum(tokens for _, tokens in entries), plugin, entries=named)


@lru_cache(maxsize=4)
def _entries_by_plugin(listing: str) -> dict[str, list[tuple[str, int]]]:
    """Return the name and tokens of each entry, listed as `- plugin:name (alias): text`."""
    entries = defaultdict(list)
    for entry in ("\n" + listing).split("\n- "):
        name = entry.partition(": ")[0].partition(" (")[0].strip()
        plugin, colon, _ = name.partition(":")
        sized = kept_name(name) if len(name.split()) == 1 else "", estimate_tokens(entry)
        entries[plugin if colon and " " not in plugin else ""].append(sized)
    return entries


def _loaded_tools(raw: Raw, entry: LogEntry) -> None:
    """Add the schemas that a look-up brought into the context."""
    entries = decode(raw, type=wire.LoadedTools).entries
    sized = ((decode(e, type=wire.ToolSchema).name, estimate_tokens(bytes(e))) for e in entries)
    _add_tool_text(sized, entry)


def _agents(raw: Raw, entry: LogEntry) -> None:
    listing = "\n".join(decode(raw, type=wire.Listing).added_lines)
    _add_list(ContextKind.AGENT_LIST, listing, entry)


def _server_instructions(raw: Raw, entry: LogEntry) -> None:
    listing = decode(raw, type=wire.Listing)
    for name, block in zip(listing.added_names, listing.added_blocks, strict=False):
        entry.add_context(ContextKind.MCP_SERVER, estimate_tokens(block), spelled_in_tools(name))


def _deferred_tools(raw: Raw, entry: LogEntry) -> None:
    names = decode(raw, type=wire.Listing).added_names
    _add_tool_text(((name, estimate_tokens(name + "\n")) for name in names), entry)


def _add_tool_text(tools: Iterable[tuple[str, int]], entry: LogEntry) -> None:
    for server, tokens in _add_offered_tools(tools, entry).items():
        kind = ContextKind.MCP_SERVER if server else ContextKind.NOTICE
        entry.add_context(kind, tokens, server or Notice.TOOLS)


def _prompt_snapshot(raw: Raw, entry: LogEntry) -> None:
    snapshot = decode(raw, type=wire.PromptSnapshot)
    sized = ((tool.name, estimate_tokens(bytes(tool.schema))) for tool in snapshot.tools)
    for server, tokens in _add_offered_tools(sized, entry).items():
        if server:
            entry.add_context(ContextKind.TOOL_SCHEMAS, tokens, server)


def _add_offered_tools(tools: Iterable[tuple[str, int]], entry: LogEntry) -> dict[str, int]:
    """Add an event for each server among these tools. Return tokens by server; "" is the client."""
    tokens: dict[str, int] = defaultdict(int)
    offered: dict[str, set[str]] = defaultdict(set)
    for tool, size in tools:
        server, name = split_mcp_name(tool) or ("", tool)
        tokens[server] += size
        offered[server].add(name)
    offered.pop("", None)
    for server, names in offered.items():
        profile = entry.rules.profiles.for_server(server, names)
        roles = {t.role for name, t in profile.tools.items() if name in names} if profile else ()
        offer = ToolsOffered(
            id=f"{entry.id}:{server}",
            server=server,
            plugin=profile.name if profile else "",
            roles=tuple(sorted(roles)),
            **entry.envelope,
        )
        entry.add(offer)
    return tokens


_READERS: dict[str, Callable[[Raw, LogEntry], None]] = {
    "hook_success": _hook_run,
    "hook_cancelled": _hook_run,
    "hook_non_blocking_error": _hook_run,
    "hook_error_during_execution": _hook_run,
    "hook_additional_context": _hook_context,
    "async_hook_response": _async_answer,
    "hook_blocking_error": _hook_complaint,
    "instructions": _instructions,
    "skill_listing": _skills,
    "invoked_skills": _invoked_skills,
    "agent_listing_delta": _agents,
    "mcp_instructions_delta": _server_instructions,
    "deferred_tools_delta": _deferred_tools,
    "deferred_tools_record": _loaded_tools,
    "prompt_snapshot": _prompt_snapshot,
}
