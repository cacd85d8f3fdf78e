"""The shapes that Codex writes."""

from typing import Any

from msgspec import UNSET, Raw, field

from ...events.jsonl import ABSENT, Count, RequiredCount, Wire
from ...events.measures import image_tokens
from ...events.types import Usage


class Block(Wire):
    text: str | None = None
    image_url: str | None = None


Content = str | list[Block] | None


def text_of(content: Content) -> str:
    if isinstance(content, list):
        return "\n".join(block.text for block in content if block.text)
    return content or ""


def tokens_of_images(content: Content) -> int:
    """Return the tokens of the content's images, which count by their pixels."""
    blocks = content if isinstance(content, list) else ()
    return sum(image_tokens(b.image_url.partition(",")[2]) for b in blocks if b.image_url)


class Tokens(Wire):
    input_tokens: RequiredCount
    output_tokens: RequiredCount
    cached_input_tokens: Count = None
    cache_write_input_tokens: Count = None
    reasoning_output_tokens: Count = None
    total_tokens: Count = None

    def billed(self) -> Usage:
        """Convert to our usage. Codex counts cache reads and writes inside the input."""
        read, written = self.cached_input_tokens or 0, self.cache_write_input_tokens or 0
        return Usage(
            input=max(self.input_tokens - read - written, 0),
            output=self.output_tokens,
            cache_read=read,
            cache_write=written,
            reasoning=self.reasoning_output_tokens,
        )


class Failure(Wire):
    message: str | None = None
    codex_error_info: Any = None


# Rollouts.


class Line(Wire):
    type: str = ""
    timestamp: str | None = None
    ordinal: int | None = None
    payload: Raw = ABSENT
    id: Any = None
    record_type: Any = None


class Text(Wire):
    text: str = ""


class SessionMeta(Wire):
    id: str = ""
    session_id: str | None = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    cwd: str | None = None
    cli_version: str | None = None
    git: Any = None
    source: Any = None
    agent_role: str | None = None
    base_instructions: Text | str | None = None
    agent_path: str | None = None
    history_mode: Any = None
    history_base: Any = None
    service_tier: Any = UNSET
    subagent_history_start_ordinal: int | None = None


class Turn(Wire):
    """The payload of `turn_context`, and of the events that begin and end a turn."""

    turn_id: str | None = None
    cwd: str | None = None
    model: str | None = None
    reason: str | None = None
    error: Failure | str | None = None
    service_tier: Any = UNSET
    effort: Any = None
    collaboration_mode: Any = None
    approvals_reviewer: Any = None


class RollBack(Wire):
    num_turns: Count = None


class Settings(Wire):
    """All of a thread's settings, so a tier that is left out is the standard one."""

    service_tier: Any = None


class SettingsApplied(Wire):
    thread_settings: Settings = field(default_factory=Settings)


class Review(Wire):
    user_facing_hint: str | None = None


class Goal(Wire):
    objective: str = ""
    created_at: Any = field(name="createdAt", default=None)


class GoalUpdated(Wire):
    goal: Goal
    turn_id: str | None = field(name="turnId", default=None)


class Passthrough(Wire):
    content_item_kinds: list[str | None] | None = None


class Message(Wire):
    role: str = ""
    content: Content = None
    about: Passthrough | None = field(
        name="internal_chat_message_metadata_passthrough", default=None
    )


class Reasoning(Wire):
    summary: Content = None
    content: Content = None


class Call(Wire):
    type: str = ""
    call_id: str | None = None
    name: str = ""
    namespace: str | None = None
    status: str | None = None
    arguments: Any = None
    input: str | None = None
    action: dict[str, Any] | None = None


class Wrapped(Wire):
    content: Content = None


class Output(Wire):
    call_id: str | None = None
    output: Content | Wrapped = None
    tools: Raw = ABSENT


class Duration(Wire):
    secs: Count = None
    nanos: Count = None


class Invocation(Wire):
    server: str | None = None
    tool: str | None = None
    arguments: Any = None


class FileChange(Wire):
    unified_diff: str | None = None
    content: str | None = None
    move_path: str | None = None


class Ending(Invocation):
    """A finished call, as told to the user's screen and not to the model."""

    type: str = ""
    id: str | None = None
    call_id: str | None = None
    source: Any = None
    command: Any = None
    cwd: str | None = None
    changes: dict[str, FileChange] | None = None
    path: str | None = None
    invocation: Invocation | None = None
    namespace: str | None = None
    prompt: str | None = None
    status: str | None = None
    success: bool | None = None
    exit_code: int | None = None
    duration: Duration | None = None
    aggregated_output: str | None = None
    stdout: str | None = None
    stderr: str | None = None
    error: Failure | str | None = None
    result: Raw = ABSENT


class Completed(Wire):
    item: Raw = ABSENT


class McpResult(Wire):
    """An MCP call's result. An item has it bare, and an event wraps it in `Ok` or has `Err`."""

    content: Content = None
    is_error: bool | None = field(name="isError", default=None)
    ok: "McpResult | None" = field(name="Ok", default=None)
    err: str | None = field(name="Err", default=None)


class TokenInfo(Wire):
    total_token_usage: Tokens | None = None
    last_token_usage: Tokens | None = None
    model_context_window: Any = None
    service_tier: Any = None


class TokenCount(Wire):
    info: TokenInfo | None = None
    rate_limits: Raw = ABSENT


class UsageRecord(Wire):
    usage: Tokens
    thread_token_usage: Tokens | None = None
    response_id: str | None = None
    service_tier: Any = None
    model: str | None = None


class Compaction(Wire):
    message: str | None = None
    replacement_history: list[Message] | None = None


class Named(Wire):
    id: str = ""
    thread_name: str | None = None
    updated_at: str | None = None


# Hooks.


class HookPayload(Wire):
    hook_event_name: str
    session_id: str = ""
    transcript_path: str | None = None
    cwd: str | None = None
    agent_id: str | None = None
    source: str | None = None
    reason: str | None = None
    trigger: str | None = None
    prompt: str | None = None
    tool_name: str = ""
    tool_use_id: str | None = None
    parent_tool_use_id: str | None = None
    tool_input: Any = None


# The stream.


class Change(Wire):
    path: str = ""


class Todo(Wire):
    text: str = ""
    completed: bool = False


class Item(Wire):
    id: str = ""
    type: str = ""
    status: str | None = None
    text: str | None = None
    command: str = ""
    aggregated_output: str | None = None
    exit_code: int | None = None
    changes: tuple[Change, ...] = ()
    server: str = ""
    tool: str = ""
    arguments: Any = None
    result: Wrapped | None = None
    error: Failure | None = None
    query: str | None = None
    prompt: str | None = None
    items: tuple[Todo, ...] = ()


class StreamLine(Wire):
    type: str
    thread_id: str | None = None
    item: Item | None = None
    usage: Tokens | None = None
    message: str | None = None
    error: Failure | None = None
