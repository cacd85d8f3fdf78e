"""Reads the `user` and `assistant` lines of a transcript."""

import re

from msgspec import Struct, field
from msgspec.json import decode
from msgspec.structs import replace

from ...events.asides import Aside
from ...events.calls import NOT_READ, UNKNOWN_CALL, call_text, counted_call, result_kind
from ...events.collector import TextKind
from ...events.jsonl import as_object
from ...events.log_entry import LogEntry
from ...events.measures import count_hedges, estimate_tokens, texture_of
from ...events.types import (
    MAIN,
    ApiError,
    CallInput,
    ContextKind,
    HookHint,
    LogRank,
    Notice,
    Outcome,
    Purpose,
    Reply,
    ToolResult,
    ToolUse,
    TurnEnded,
    Usage,
)
from . import billing, wire
from .attachments import add_injection, add_skill
from .background import may_go_to_background, polled_status
from .prompts import INTERRUPT, loaded_command, typed_text
from .queue import Queue, read_notifications
from .tools import AGENT_TOOLS, ECHOING_TOOLS, call_input, call_output, edits

_COMPACTION_AGENT = "acompact"
_THINKING = ("thinking", "redacted_thinking")
_SKILL_TOOLS = ("Skill", "SlashCommand")
_BILLED_APART = (*AGENT_TOOLS, "WebSearch", "WebFetch")  # They make requests of their own.
_SKILL_FOLDER = re.compile(r"Base directory for this skill: .{0,4096}[/\\](.{1,255})")


class Conversation(Struct):
    """What later lines need to know of earlier ones."""

    open_calls: dict[str, CallInput] = {}
    """The calls that have no result yet. Each stays until it does, however many there are."""
    queue: Queue = field(default_factory=Queue)
    recent_requests: dict[str, billing.OpenRequest] = {}
    due_skills: dict[str, str] = {}
    """The skills whose bodies may come next, by the call that asked: "" for a command."""


def read_assistant(
    line: wire.Line, message: wire.Message, entry: LogEntry, state: Conversation
) -> None:
    if state.queue.taken and entry.agent == MAIN:
        state.queue.add_taken(entry)
    if line.is_api_error_message:
        entry.add(ApiError(id=entry.id, status=line.api_error_status, **entry.envelope))
        error = wire.error_kind(line.error)
        entry.add(TurnEnded(id=entry.id, outcome=Outcome.FAILED, error=error, **entry.envelope))
        entry.add_text(TextKind.ERROR, entry.id, wire.text_of(message.content))
    if line.is_api_error_message or message.is_synthetic:
        return

    usage = billing.to_usage(message.usage) if message.usage else Usage()
    recent, name = state.recent_requests, message.id or entry.id
    in_agent_log = LogRank.of(entry.position) == LogRank.AGENT_LOG
    if name not in recent and (in_agent_log or entry.agent == MAIN):
        billing.drop_old_requests(recent)
        state.due_skills.clear()
    request = billing.request_of(recent, name, entry.id, bool(line.request_id), usage)
    blocks = message.content if isinstance(message.content, list) else []
    is_compaction = entry.agent.startswith(_COMPACTION_AGENT)
    is_unfinished = message.stop_reason is None
    reply = Reply(
        id=entry.id,
        request=request.id,
        request_is_unique=request.unique,
        model=billing.answering_model(message),
        usage=usage,
        purpose=Purpose.COMPACTION if is_compaction else Purpose.TURN,
        output_is_floor=is_unfinished or billing.is_lower_bound(message.usage, line.version),
        **entry.envelope,
    )
    if entry.collector.counts_only:
        entry.add(reply)
        for block in blocks:
            entry.scan_only(block.text or block.thinking or "")
    else:
        _add_with_words(reply, message, blocks, entry)
    billing.add_extra_iterations(message, request, entry)
    for block in blocks:
        if block.type == "tool_use" and block.id:
            _add_tool_use(block, request.id, entry, state)


def _add_with_words(
    reply: Reply, message: wire.Message, blocks: list[wire.Block], entry: LogEntry
) -> None:
    text = wire.text_of(message.content)
    thoughts = [block for block in blocks if block.type in _THINKING]
    thinking = sum(estimate_tokens(block.thinking or "") for block in thoughts)
    hedges, words = count_hedges(text)
    measured = replace(
        reply,
        prose_tokens=estimate_tokens(text) + thinking,
        texture=texture_of(text),
        thinking_tokens=thinking if thoughts else None,
        sealed_thinking=sum(len(str(block.signature or block.data or "")) for block in thoughts),
        cache_miss=billing.cache_miss_reason(message),
        cleared_results=billing.cleared_results(message),
        words=words,
        hedges=hedges,
    )
    entry.add(measured)
    entry.add_text(TextKind.REPLY, entry.id, text)
    for block in thoughts:
        entry.add_thinking(block.thinking or "")


def _add_tool_use(block: wire.Block, request: str, entry: LogEntry, state: Conversation) -> None:
    name, inputs = block.name, as_object(block.input)
    if entry.collector.counts_only and name not in _BILLED_APART:
        entry.add(ToolUse(id=block.id, request=request, input=counted_call(name), **entry.envelope))
        entry.scan_only(call_text(name, inputs).text)
    else:
        call = state.open_calls[block.id] = call_input(name, inputs, entry.cwd, entry.rules)
        entry.add(ToolUse(id=block.id, request=request, input=call, **entry.envelope))
        entry.add_call_text(block.id, call_text(name, inputs)._replace(edits=edits(name, inputs)))
    if name in _SKILL_TOOLS:
        state.due_skills[block.id] = str(inputs.get("skill") or inputs.get("command") or "")


def read_user(line: wire.Line, message: wire.Message, entry: LogEntry, state: Conversation) -> None:
    blocks = message.content if isinstance(message.content, list) else []
    results = [block for block in blocks if block.type == "tool_result" and block.tool_use_id]
    for block in results:
        _add_tool_result(block, line, entry, state)
    _add_images(blocks, entry)
    if len(results) < len(blocks) or not results or line.is_compact_summary:
        _read_words(line, message, entry, state, has_results=bool(results))


def _read_words(
    line: wire.Line, message: wire.Message, entry: LogEntry, state: Conversation, has_results: bool
) -> None:
    text = wire.text_of(message.content)
    tokens = wire.tokens_of(message.content, text)
    if line.is_compact_summary:
        entry.add_context(ContextKind.SUMMARY, tokens, text=text)
        entry.add_text(TextKind.SUMMARY, entry.id, text)
    elif text.startswith(INTERRUPT):
        entry.add_context(ContextKind.INTERRUPT, tokens)
    elif has_results:
        _add_notice(text, tokens, entry)
    elif line.is_meta and (skill := _skill_of(line, text, state)) is not None:
        add_skill(skill, text, entry)
    elif entry.agent == MAIN:
        if command := loaded_command(text):
            state.due_skills[""] = command
        is_typed = not line.is_meta and line.prompt_source != "system"
        is_typed = is_typed and wire.is_from_a_person(line.origin)
        if prompt := typed_text(text):
            state.queue.note_message(prompt, is_typed=is_typed)
        _add_message(text, tokens, entry, is_typed=is_typed)
    elif line.is_meta or text.startswith("<task-notification>"):
        _add_notice(text, tokens, entry)
    else:
        _add_brief(text, tokens, entry)


def _add_images(content: wire.Content, entry: LogEntry) -> None:
    for block in content if isinstance(content, list) else ():
        if block.type == "image":
            entry.add_aside(Aside.IMAGE)
        else:
            _add_images(block.content, entry)


def _skill_of(line: wire.Line, text: str, state: Conversation) -> str | None:
    """Return the name of the skill whose body a message is, or None if it is no skill's."""
    name = state.due_skills.pop(str(line.source_tool_use_id or ""), None)
    if name is None and (folder := _SKILL_FOLDER.match(text)):
        return folder[1]
    # A skill that an agent's definition preloads is logged in one message with its command.
    return loaded_command(text) if name is None and "<skill-format>" in text else name


def read_queued(line: wire.Line, entry: LogEntry, state: Conversation) -> None:
    """Read a `queued_command` attachment: a message that came while the agent was working."""
    queued = decode(line.attachment, type=wire.QueuedCommand)
    state.queue.note_delivery()
    is_typed = entry.agent == MAIN and queued.command_mode in (None, "prompt")
    is_typed = is_typed and not queued.is_meta and wire.is_from_a_person(queued.origin)
    text = wire.text_of(queued.prompt)
    _add_message(text, wire.tokens_of(queued.prompt, text), entry, is_typed=is_typed)


def _add_message(text: str, tokens: int, entry: LogEntry, *, is_typed: bool) -> None:
    """Add a prompt, unless the message's fields (`is_typed`) or its words show another sender."""
    prompt = typed_text(text)
    only_images = tokens > 0 and not text
    # A plugin's brief to its own helper session may be marked as no person's, and is its prompt.
    if prompt and not is_typed and entry.agent == MAIN:
        is_typed = bool(entry.rules.profiles.find_helper_owner(prompt, cwd=""))
    if is_typed and (prompt or only_images):
        entry.add_prompt(prompt or "", tokens)
    elif text.startswith("Stop hook feedback:"):
        add_injection(text, "Stop", entry)
    else:
        _add_notice(text, tokens, entry)


def _add_notice(text: str, tokens: int, entry: LogEntry) -> None:
    read_notifications(text, entry)
    entry.scan_text(ContextKind.NOTICE, text)
    is_from_a_task = text.lstrip().startswith("<task-notification>")
    entry.add_context(ContextKind.NOTICE, tokens, Notice.TASK if is_from_a_task else "", text=text)


def _add_brief(text: str, tokens: int, entry: LogEntry) -> None:
    """Add a subagent's prompt. Start-up text that a plugin appended to it is an injection."""
    entry.scan_text(ContextKind.BRIEF, text)
    if found := entry.rules.profiles.find_injection(text):
        added = text[found[2] :]
        add_injection(added, "PreToolUse", entry, hint=HookHint(tool="Agent"))
        tokens -= estimate_tokens(added)
    entry.add_context(ContextKind.BRIEF, tokens, text=text)


def _add_tool_result(
    block: wire.Block, line: wire.Line, entry: LogEntry, state: Conversation
) -> None:
    call_id, text = block.tool_use_id, wire.text_of(block.content)
    if entry.collector.counts_only and call_id not in state.open_calls:
        entry.add(ToolResult(id=call_id, output=NOT_READ, **entry.envelope))
        entry.scan_only(text)
        return
    call = state.open_calls.pop(call_id, UNKNOWN_CALL)
    decision, failed = line.permission_decision, bool(block.is_error)
    details = wire.details_of(line.tool_use_result if may_go_to_background(call) else None)
    tokens = wire.tokens_of(block.content, text)
    rejected_by = decision.source if decision and decision.decision == "reject" else ""
    output = call_output(
        call,
        text,
        tokens,
        entry.rules,
        details,
        failed=failed,
        rejected_by=rejected_by,
        version=line.version or "",
    )
    spawned = (details.agent_id or output.background) if call.spawns else ""
    searches = billing.searches_made(line.tool_use_result) if call.tool == "WebSearch" else 0
    entry.add(
        ToolResult(
            id=call_id, output=output, spawned=spawned, web_searches=searches, **entry.envelope
        )
    )
    if status := polled_status(call, text, details, failed=failed):
        entry.add(status.update(call_id, entry.at, entry.agent, entry.position))
        kind = result_kind(output) if failed else status.text_kind
        entry.add_text(kind, call_id, status.text, call.holds)
    elif output.outcome is not Outcome.OK or call.tool not in ECHOING_TOOLS:
        entry.add_text(result_kind(output), call_id, text, call.holds)
    else:
        entry.scan_result(call_id, text, call.holds)
