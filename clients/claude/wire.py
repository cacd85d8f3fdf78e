"""The shapes that Claude Code writes."""

import re
from typing import Annotated, Any

from msgspec import UNSET, Meta, Raw, Struct, UnsetType, ValidationError, convert, field
from msgspec.json import decode

from ...events.jsonl import ABSENT, Count, Wire, plausible_ms
from ...events.measures import estimate_tokens, image_tokens

Dollars = Annotated[float, Meta(ge=0, le=10**9)] | None
EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")


class CamelWire(Struct, rename="camel", gc=False):
    pass


class Timed(CamelWire, kw_only=True):
    duration_ms: float | None = None

    def __post_init__(self) -> None:
        self.duration_ms = plausible_ms(self.duration_ms)


class Source(Wire):
    data: str = ""


class Block(Wire):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: Any = None
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: "Content" = None
    is_error: bool | None = None
    source: Source | str | None = None


Content = str | list[Block] | dict[str, Any] | None


def text_of(content: Content) -> str:
    if isinstance(content, list):
        return "\n".join(block.text for block in content if block.text)
    return content if isinstance(content, str) else ""


def tokens_of(content: Content, text: str) -> int:
    """Return the tokens of content whose text is `text`. An image counts by its pixels."""
    tokens = estimate_tokens(text)
    for block in content if isinstance(content, list) else ():
        if block.type == "image" and isinstance(block.source, Source):
            tokens += image_tokens(block.source.data)
    return tokens


class CacheCreation(Wire):
    ephemeral_1h_input_tokens: Count = None


class OutputDetails(Wire):
    thinking_tokens: Count = None


class ServerToolUse(Wire):
    web_search_requests: Count = None


class WireUsage(Wire):
    input_tokens: Count = None
    output_tokens: Count = None
    cache_read_input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    cache_creation: CacheCreation | None = None
    output_tokens_details: OutputDetails | None = None
    server_tool_use: ServerToolUse | None = None
    speed: str | None = None
    service_tier: str | None = None
    inference_geo: str | None = None
    iterations: "list[WireUsage] | None" = None
    type: str | None = None
    model: str | None = None


class Message(Wire):
    id: str | None = None
    model: str | None = None
    content: str | list[Block] | None = None
    usage: WireUsage | None = None
    stop_reason: Any = UNSET
    """Why the reply ended. It is null until it has."""
    diagnostics: Any = None
    context_management: Any = None

    @property
    def is_synthetic(self) -> bool:
        """Whether the client wrote it in the model's name."""
        return self.model == "<synthetic>"

    @property
    def holds_results(self) -> bool:
        blocks = self.content if isinstance(self.content, list) else ()
        return any(block.type == "tool_result" for block in blocks)


class PermissionDecision(Wire):
    decision: str = ""
    source: str = ""


class Preserved(Wire):
    uuids: tuple[str, ...] = ()


class CompactMetadata(Timed):
    trigger: str | None = None
    pre_tokens: Count = None
    post_tokens: Count = None
    preserved_messages: Preserved | None = None


class MicrocompactMetadata(CamelWire):
    compacted_tool_ids: tuple[str, ...] = ()


class HookInfo(Timed):
    command: str = ""


class Origin(Wire):
    kind: str = "human"


def is_from_a_person(origin: Raw) -> bool:
    """Return False if the client names another sender of a message in the user's role."""
    try:
        return decode(origin, type=Origin).kind in ("human", "unclassified")
    except ValidationError:
        return True


class PolledTask(CamelWire):
    status: str | None = None
    output: str | None = None


class ResultDetails(CamelWire):
    """What is used of a transcript's `toolUseResult`, which is a hook's `tool_response`."""

    agent_id: str | None = None
    background_task_id: str | None = None
    task_id: str | None = None
    status: str | None = None
    interrupted: bool | None = None
    """Whether the command was interrupted. Only a shell's details have it."""
    task: PolledTask | None = None


def details_of(result: object) -> ResultDetails:
    """Decode a result's details. A result of any other shape gives empty ones."""
    try:
        if isinstance(result, Raw):
            return decode(result, type=ResultDetails)
        return convert(result, ResultDetails)
    except ValidationError:
        return ResultDetails()


class Line(CamelWire):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | UnsetType | None = UNSET
    timestamp: str | None = None
    session_id: str | None = None
    request_session_id: str | None = None
    request_id: str | None = None
    agent_id: str | None = None
    cwd: str | None = None
    git_branch: Any = None
    version: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    api_error_status: int | None = None
    error: Any = None
    permission_decision: PermissionDecision | None = None
    compact_metadata: CompactMetadata | None = None
    microcompact_metadata: MicrocompactMetadata | None = None
    source_tool_use_id: Any = field(name="sourceToolUseID", default=None)
    permission_mode: Any = None
    effort: Any = None
    thinking_metadata: Any = None
    hook_infos: tuple[HookInfo, ...] | None = None
    tool_use_id: str | None = field(name="toolUseID", default=None)
    ai_title: str | None = None
    custom_title: str | None = None
    prompt_source: Any = None
    operation: Any = None
    reason: Any = None
    origin: Raw = ABSENT
    content: Raw = ABSENT
    message: Raw = ABSENT
    attachment: Raw = ABSENT
    rendered: Raw = ABSENT
    data: Raw = ABSENT
    tool_use_result: Raw = ABSENT
    worktree_session: Raw = ABSENT


class ModelUsage(CamelWire):
    input_tokens: Count = None
    output_tokens: Count = None
    thinking_tokens: Count = None
    cache_read_input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    cache_creation_1h: Count = field(name="cacheCreationEphemeral1hInputTokens", default=None)
    web_search_requests: Count = None
    cost_usd: Dollars = field(name="costUSD", default=None)


class CostState(CamelWire):
    total_cost_usd: Dollars = field(name="totalCostUSD", default=None)
    model_usage: dict[str, ModelUsage] | None = None
    start_time: Any = None
    has_unknown_model_cost: bool | None = None


class SearchResult(CamelWire):
    search_count: Count = None
    results: tuple[Raw, ...] = ()


class WorktreeSession(CamelWire):
    original_cwd: str = ""
    worktree_path: str = ""


class Progress(CamelWire):
    type: str = ""
    agent_id: str | None = None
    message: Raw = ABSENT
    hook_event: str = ""
    command: str = ""


class HookAttachment(Timed):
    type: str
    hook_event: str = ""
    hook_name: Any = None
    """The event, and after a colon the tool or the source of a start."""
    tool_use_id: str = field(name="toolUseID", default="")
    command: str | None = None
    response: Any = None
    blocking_error: Any = None
    content: str | list[str] | None = None
    stdout: str | None = None


class MemoryFile(Wire):
    path: str = ""
    content: str = ""


class Instructions(Wire):
    files: tuple[MemoryFile, ...] = ()


class Skill(Wire):
    name: str = ""
    content: str = ""


class InvokedSkills(Wire):
    skills: tuple[Skill, ...] = ()


class Listing(CamelWire):
    content: str = ""
    added_names: tuple[str, ...] = ()
    added_lines: tuple[str, ...] = ()
    added_blocks: tuple[str, ...] = ()


class ToolSchema(Wire):
    name: str = ""
    schema: Raw = ABSENT


class LoadedTools(Wire):
    entries: tuple[Raw, ...] = ()


class PromptSnapshot(CamelWire):
    tools: tuple[ToolSchema, ...] = ()


class QueuedCommand(CamelWire):
    prompt: str | list[Block] = ""
    command_mode: str | None = None
    is_meta: bool | None = None
    origin: Raw = ABSENT


class Exchange(CamelWire):
    model: str | None = None
    request_id: str | None = None
    usage: WireUsage | None = None


class ModelCall(Wire):
    source: str = ""
    sent: Exchange | None = None
    came: Exchange | None = None


def error_kind(error: object) -> str:
    """Return the client's name for a kind of API error, such as `rate_limit`, and no other text."""
    is_name = isinstance(error, str) and re.fullmatch("[a-z_]{1,40}", error)
    return str(error) if is_name else "unknown"


class HookPayload(Wire):
    hook_event_name: str
    session_id: str = ""
    transcript_path: str | None = None
    cwd: str | None = None
    agent_id: str | None = None
    agent_type: str | None = None
    permission_mode: Any = None
    cursor_version: Any = None
    model: Any = None
    context_window: Any = None
    source: str | None = None
    reason: str | None = None
    trigger: str | None = None
    notification_type: str | None = None
    file_path: str | None = None
    prompt: str | None = None
    tool_name: str = ""
    tool_use_id: str | None = None
    tool_input: Any = None
    tool_response: Any = None
    error: Any = None
    background_tasks: Any = None
    is_interrupt: bool | None = None
    duration_ms: float | None = None
