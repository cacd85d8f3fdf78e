"""The events of the log, and the facts that they carry.

Readers take facts (sizes, hashes, files, hit or miss) from the full text, so signals need no
text and survive its pruning. These structs are the stored format: a field may be added, with a
default, and no stored name or tag may change.
"""

from enum import IntEnum, StrEnum
from typing import Literal, get_args

from msgspec import Struct, field

from .inventory import Extension
from .measures import Texture
from .moments import Moment
from .reports import (
    AnyReport,
    CalibrationReport,
    HandoffReport,
    JudgementReport,
    MemoryReport,
    PackReport,
)
from .shell.command_model import Check, FileRead, StashMove

MAIN = ""
"""The agent id of a session's main thread."""


class LogRank(IntEnum):
    """The rank of a log, which is the top bits of a position. Of two copies, the lower wins."""

    MAIN_LOG = 0
    AGENT_LOG = 1
    RELAYED = 2

    def position(self, offset: int) -> int:
        return self << 48 | offset

    @classmethod
    def of(cls, position: int) -> int:
        return position >> 48

    @classmethod
    def offset(cls, position: int) -> int:
        return position & (1 << 48) - 1


class Facts(Struct, frozen=True, omit_defaults=True, gc=False):
    """A value inside an event."""


class Usage(Facts, frozen=True):
    """Tokens as billed. `input` excludes the cache, and `reasoning` is part of `output`."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    web_searches: int = 0
    reasoning: int | None = None
    fast: bool = False
    """Anthropic's fast mode, or OpenAI's priority tier."""
    tier: str = ""
    """Any other service tier that is not the standard one, such as `flex` or `batch`."""
    region: str = ""
    """Where the provider was told to run the request, such as `us`. Empty for anywhere."""

    @property
    def context(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Role(StrEnum):
    """What a context plugin's tool is for."""

    EXECUTE = "execute"
    SEARCH = "search"
    FETCH = "fetch"
    INDEX = "index"
    READ = "read"
    EDIT = "edit"


class SecretHint(StrEnum):
    """The kind of secret that a call's result may hold, going by what the call names."""

    ENV_FILE = "env_file"
    SECRET = "secret"


class PlanStep(Facts, frozen=True):
    wording: str
    """A hash of its text; empty in an update that leaves the text alone."""
    status: str = ""
    """Its status, which is empty while it is pending."""
    names: tuple[str, ...] = ()
    """The files and commands that it mentions."""
    task: str = ""
    """The client's id for it."""


class PlanChange(Facts, frozen=True):
    how: Literal["replace", "add", "update"]
    steps: tuple[PlanStep, ...]
    is_written: bool = False
    """Whether the steps were taken from prose, which a task list may then restate."""


class EditPrint(Struct, frozen=True, array_like=True, gc=False):
    """A fingerprint of what an edit does to one file. See `edit_prints`."""

    path: str
    hashes: tuple[str, ...]
    """Hashes of a few runs of `size` tokens, which the edit puts in or else `removes`."""
    size: int
    removes: bool = False
    whole: str = ""
    """A hash of the file's text, if the edit writes all of it."""


class CallInput(Facts, frozen=True):
    tool: str
    hash: str = field(name="digest")
    """A hash of the tool and its input, without description and time-out."""
    tokens: int = 0
    server: str = ""
    plugin: str = ""
    role: Role | None = None
    acts_as: str = ""
    """The tool of the same plugin whose result it returns, if it calls that one from code."""
    item: str = ""
    """The name of the memory or handoff that it asks for."""
    command: str = ""
    """A hash of the command, if this is one of the client's own shell tools."""
    reads: tuple[FileRead, ...] = ()
    edits: tuple[str, ...] = ()
    swap: tuple[str, ...] = ()
    """Hashes of the text that an edit takes out and puts in."""
    prints: tuple[EditPrint, ...] = ()
    rewrites: bool = False
    """Whether it may change files that it does not name, as a formatter or `git pull` does."""
    stash: StashMove = ""
    undoes: tuple[str, ...] = ()
    """The files that it restores, or `EVERYTHING`."""
    commits: bool = False
    searched: tuple[str, ...] = ()
    """The paths that a search is aimed at."""
    searches: int = 0
    """How many queries it makes."""
    seems_search: bool = False
    """Whether it is to an MCP tool that no profile describes, and that looks like a search."""
    verifies: bool = False
    checks: tuple[Check, ...] = ()
    purpose: str = ""
    """A hash that other spellings of the command share: another message, flag or pipe."""
    filters: str = ""
    """A hash of the programs that a check's output is piped into."""
    asks: bool = False
    """Whether the command's exit code is an answer, such as "no match" or "not yet"."""
    waits: bool = False
    """Whether the command sleeps."""
    hides_exit_code: bool = False
    """Whether the exit code is another program's, because the check is piped or is not last."""
    program: str = ""
    """What a command mainly runs, such as `pytest` or `git status`."""
    url: str = ""
    """A hash of the first URL that it names."""
    plan: PlanChange | None = None
    looks_up_tools: bool = False
    spawns: str = ""
    """The type of subagent that it starts."""
    consults: str = ""
    """The MCP server whose resources it lists or reads, as that server's tools spell it."""
    polls: str = ""
    """The background task that it asks about, or stops."""
    holds: SecretHint | None = None
    """Set if it names a secret or a file of them. Its result is then redacted more strictly."""
    texture: Texture = Texture.UNKNOWN


class Outcome(StrEnum):
    OK = "ok"
    FAILED = "failed"
    INVALID = "invalid"
    """The client refused it before any hook ran."""
    CANCELLED = "cancelled"
    """The client dropped it unrun, because a call beside it failed."""
    SUBSTITUTED = "substituted"
    BLOCKED = "blocked"
    DECLINED = "declined"
    INTERRUPTED = "interrupted"
    RUNNING = "running"
    """It was started and left running, so its outcome is not known yet."""


class Searched(Facts, frozen=True):
    """A search that was answered."""

    queries: int
    hits: int
    reindexed: bool = False
    first_file: str = ""
    """The first file that it found, as the result spells it."""
    is_guess: bool = False
    """Whether no profile describes the tool, so that its name and answer had to do."""


class Inferred(Facts, frozen=True):
    """What a profile reads from a plugin's text, as the report that the plugin could have sent."""

    report: PackReport | MemoryReport | HandoffReport


class Fetched(Facts, frozen=True):
    """The URLs that a fetch served."""

    fresh: int = 0
    cached: int = 0


class CallOutput(Facts, frozen=True):
    outcome: Outcome = Outcome.OK
    tokens: int = 0
    decided_by: str = ""
    """The plugin that redirected or blocked the call."""
    by_hook: bool = False
    hook_plugin: str = ""
    """The plugin of the hook that refused it, where the client names one."""
    reports_failure: bool = False
    """Whether a check exited 0, as through a pipe, though its output says that it failed."""
    searched: Searched | None = None
    fetched: Fetched | None = None
    inferred: tuple[Inferred, ...] = ()
    server_broke: bool = False
    """Whether an MCP server itself failed, and not the command or query that it was given."""
    last_line: int | None = None
    """The line of the file at which a read stopped."""
    shown: str = ""
    """A hash of the text that a read returned."""
    task: str = ""
    """The id that the client gave a new step of its plan."""
    background: str = ""
    """The id of the task that it left running. See `TaskUpdate`."""
    texture: Texture = Texture.UNKNOWN


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False, tag_field="type"):
    """Something seen in a session. Its type and `id` are its natural key there."""

    id: str
    at: float = 0.0
    """Unix seconds; 0 where the source gives no time."""
    position: int = 0
    """Order within its log, which timestamps do not give. See `LogRank.position`."""
    agent: str = MAIN

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    def supersedes(self, known: "Event") -> bool:
        """Return whether this copy replaces `known`: it is earlier, or the same line read anew."""
        return (self.position, self.at) <= (known.position, known.at) and self != known


class HookEvent(Event, frozen=True, kw_only=True):
    """An event that our hook saw live. It gives the timing, and shows that the hook works."""


class Step(StrEnum):
    """A step in a session's life, as a hook reports it."""

    STARTED = "started"
    ENDED = "ended"
    PROMPTED = "prompted"
    STOPPED = "stopped"
    FAILED = "failed"
    """The turn ended with an error of the API."""
    INTERRUPTED = "interrupted"
    PERMISSION_ASKED = "permission_asked"
    NOTIFIED = "notified"
    COMPACTING = "compacting"
    COMPACTED = "compacted"
    AGENT_STARTED = "agent_started"
    AGENT_STOPPED = "agent_stopped"
    INSTRUCTIONS_LOADED = "instructions_loaded"


class Lifecycle(HookEvent, frozen=True, kw_only=True, tag="lifecycle"):
    step: Step
    detail: str = ""
    """The source, reason, trigger, error, file or call hash that goes with the step."""
    process: str = ""
    """At a start or prompt: the client's process, if we can watch it. At an end: the sender."""
    tasks: tuple[str, ...] | None = None
    """At a stop: the background tasks that still run, if the client lists them."""
    subagents: tuple[str, ...] = ()
    """Those of the tasks that are subagents."""


class CallStarted(HookEvent, frozen=True, kw_only=True, tag="call_started"):
    input: CallInput
    is_screened: bool = False
    """Whether a model may be asked for permission first, which takes time and fires no hook."""
    needs_log: bool = False
    """Whether it gives only a time, so that the session's log decides whether the call counts."""


class CallFinished(HookEvent, frozen=True, kw_only=True, tag="call_finished"):
    input: CallInput
    """The input as it was executed, after any rewrite."""
    output: CallOutput
    duration_ms: float | None = None
    needs_log: bool = False
    """As for `CallStarted`. The output is then empty, and says nothing of the outcome."""


class LogEvent(Event, frozen=True, kw_only=True):
    """What the model saw, from the client's log. A resume or fork may copy it to a new session."""

    line: str = ""
    """The id that copies of this line share."""
    origin: str = ""
    """The session that this line says it was copied from."""


class Prompt(LogEvent, frozen=True, kw_only=True, tag="prompt"):
    tokens: int
    text: str = ""
    """The name under which its words are stored."""
    helper_of: str = ""
    """The plugin that wrote it, if this is a helper session of that plugin's."""
    texture: Texture = Texture.UNKNOWN


class Purpose(StrEnum):
    TURN = "turn"
    COMPACTION = "compaction"
    SIDE = "side"
    """Billed to the session, but not part of its conversation: an advisor, a title."""
    UNLOGGED = "unlogged"
    """Not one request, but the total billed for those that the log does not hold."""


class Reply(LogEvent, frozen=True, kw_only=True, tag="reply"):
    """One line of a model's reply. The lines of one `request` merge."""

    request: str
    model: str = ""
    usage: Usage = Usage()
    prose_tokens: int = field(default=0, name="prose")
    """The tokens of its text and visible thinking."""
    texture: Texture = Texture.UNKNOWN
    thinking_tokens: int | None = field(default=None, name="thinking")
    """The part of those that is thinking: 0 if its words are hidden, and None if it has none."""
    sealed_thinking: int = field(default=0, name="sealed")
    """The length of its encrypted thinking, which grows with the tokens that it holds."""
    cache_miss: str = ""
    """The provider's word for why the request missed the cache, such as `tools_changed`."""
    cleared_results: bool = False
    """Whether the provider says that it left old tool results out of the request."""
    words: int = 0
    hedges: int = 0
    purpose: Purpose = Purpose.TURN
    request_is_unique: bool = field(default=False, name="unique")
    """Whether the provider made the id, so that the same id in another session is a copy."""
    output_is_floor: bool = False
    """Whether its usage is a lower bound: the output is a placeholder, or a count is missing."""


class ToolUse(LogEvent, frozen=True, kw_only=True, tag="tool_use"):
    request: str
    input: CallInput
    fires_hooks: bool = True
    """False if the client runs no hook for it, or none under this id."""


class ToolResult(LogEvent, frozen=True, kw_only=True, tag="tool_result"):
    output: CallOutput
    spawned: str = ""
    """The id of the subagent that the call ran."""
    web_searches: int = 0
    """The web searches billed for the call's own request, which is in no log."""
    duration_ms: float | None = None
    began_at: float = 0.0
    """When the call itself began, after hooks and approval; 0 where the log does not show it."""


class TurnStarted(LogEvent, frozen=True, kw_only=True, tag="turn_started"):
    """An agent began to work, which it can do with no prompt and no hook."""


class TurnEnded(LogEvent, frozen=True, kw_only=True, tag="turn_ended"):
    outcome: Outcome = Outcome.OK
    error: str = ""
    """The kind of error that ended it, such as `rate_limit`."""


class HookOutputKind(StrEnum):
    """Which of a plugin's texts a hook printed."""

    STARTUP = "startup"
    NUDGE = "nudge"
    RESTORE = "restore"
    DECISION = "decision"


class HookRun(LogEvent, frozen=True, kw_only=True, tag="hook_run"):
    """A run of somebody else's hook."""

    hook: str
    command: str = ""
    call: str = ""
    duration_ms: float | None = None
    failed: bool = False
    plugin: str = ""
    """The hook's plugin. It is certain if there is a `mark`, and else guessed from the command."""
    mark: HookOutputKind | None = None
    added_tokens: int = 0
    """The tokens of the text that it added for the model."""
    rewrote_to: str = ""
    """The hash of the shell command that it answered with."""


class HookHint(Facts, frozen=True):
    """What a log says of the hook that injected a text, besides its event."""

    tool: str = ""
    command: str = ""
    is_async: bool = False


NO_HINT = HookHint()


class Injection(LogEvent, frozen=True, kw_only=True, tag="injection"):
    """Text that a hook put before the model."""

    hook: str
    tokens: int
    plugin: str = ""
    mark: HookOutputKind | None = None
    spilled: bool = False
    """Whether it was so long that the client put it in a file, and the model saw only its start."""
    texture: Texture = Texture.UNKNOWN
    inferred: tuple[Inferred, ...] = ()
    hint: HookHint = NO_HINT


class ContextKind(StrEnum):
    """The kinds of text that a client itself puts before the model."""

    SYSTEM_PROMPT = "system_prompt"
    TOOL_SCHEMAS = "tool_schemas"
    MEMORY_FILE = "memory_file"
    SKILLS = "skills"
    """The list of skills on offer."""
    SKILL = "skill"
    """The body of a skill or a custom command that was used."""
    AGENT_LIST = "agent_list"
    MCP_SERVER = "mcp_server"
    BRIEF = "brief"
    """The prompt that a subagent was given."""
    SUMMARY = "summary"
    INTERRUPT = "interrupt"
    NOTICE = "notice"


class Notice(StrEnum):
    """The names of the notices that can be large."""

    TASK = "task"
    """The report of a background task."""
    FILE = "file"
    """A file that the user mentioned, or that the client attached again after a compaction."""
    CHANGED_FILE = "changed_file"
    TOOLS = "tools"
    """The names or definitions of the client's own tools, which it loads on demand."""


class Context(LogEvent, frozen=True, kw_only=True, tag="context"):
    """Text that the client itself put before the model."""

    material: ContextKind
    tokens: int
    name: str = ""
    changed_file: str = ""
    """The file that it says was changed, by the user or a program, since the agent read it."""
    texture: Texture = Texture.UNKNOWN
    entries: tuple[tuple[str, int], ...] = ()
    """For a list of skills or agents: the name and tokens of each."""


class ToolsOffered(LogEvent, frozen=True, kw_only=True, tag="offer"):
    """An MCP server's tools became available to the model."""

    server: str
    plugin: str = ""
    roles: tuple[Role, ...] = ()


class Compacted(LogEvent, frozen=True, kw_only=True, tag="compacted"):
    trigger: str = ""
    tokens_before: int | None = None
    tokens_after: int | None = None
    duration_ms: float | None = None
    preserved: tuple[str, ...] = ()
    """The lines that were kept word for word."""


class ResultsCleared(LogEvent, frozen=True, kw_only=True, tag="results_cleared"):
    """The client took the results of these calls out of the context."""

    calls: tuple[str, ...]


class ApiError(LogEvent, frozen=True, kw_only=True, tag="api_error"):
    status: int | None = None


INJECTION = "injection"


class KeySeen(LogEvent, frozen=True, kw_only=True, tag="key_seen"):
    """A provider's key first appeared in an agent's conversation. Only its hash is kept."""

    hash: str = field(name="digest")
    key_name: str
    """Its kind, or the variable that held it."""
    within: str
    """The kind of text that held it: a `TextKind`, a `ContextKind` or `INJECTION`."""
    source: str = ""
    """The name of that text, which for a command or result is its call's id; or a file's path."""


class Marker(Event, frozen=True, kw_only=True):
    """A place in one log. It has no time, and is no copy even where its line is one."""


class Follows(Marker, frozen=True, kw_only=True, tag="follows"):
    """The line `id` continues the line `parent`, which after a rewind is not the one before it."""

    parent: str = ""


class RolledBack(Marker, frozen=True, kw_only=True, tag="rolled_back"):
    """The latest prompts left the context, with all that followed them."""

    prompts: int


class Setting(StrEnum):
    BRANCH = "branch"
    MODE = "mode"
    EFFORT = "effort"
    THINKING = "thinking"
    APPROVER = "approver"
    """Who answers a request for permission: `user`, or else a model."""
    RUN = "run"
    """The run of the client. It changes at a resume."""


class SettingSeen(Marker, frozen=True, kw_only=True, tag="setting_seen"):
    """From here on, a setting has this value."""

    setting: Setting
    value: str


# About the session as a whole, from the hook, the log or a probe.


class SessionMetadata(Event, frozen=True, kw_only=True, tag="whereabouts"):
    """Which client ran the session, in which folder, and where its log is."""

    client: str
    """The id of its row in the registry of clients."""
    version: str = ""
    cwd: str = ""
    log: str = ""
    reader: int = 1
    """The READER_VERSION that read the log. The first looked for no keys, and missed some costs."""
    remote: str = ""
    in_repository: bool = False


class InventoryTaken(Event, frozen=True, kw_only=True, tag="inventory"):
    """What was in force when the client started, or with `is_addition`, what has come since."""

    extensions: tuple[Extension, ...] = ()
    is_headless: bool = False
    """Whether the first prompt was there from the start, so that the client waited for nobody."""
    is_addition: bool = False
    has_flags: bool = False
    """Whether it was read with flags of the client that choose its settings."""


class ClientStatus(StrEnum):
    """What a client says that it is doing, or what its process shows."""

    BUSY = "busy"
    IDLE = "idle"
    BACKGROUND = "background"
    DIALOG = "dialog"
    """Between turns, the user has opened a menu, which hides any work in the background."""
    SUSPENDED = "suspended"
    ASKS_PERMISSION = "asks_permission"
    ASKS_QUESTION = "asks_question"
    UNTOLD = "untold"
    """It says nothing that we know."""
    COMMAND_AWAITED = "command_awaited"
    """The call that asked for permission has not started its command, and that would show."""
    COMMAND_STARTED = "command_started"
    GONE = "gone"
    OUT_OF_SIGHT = "out_of_sight"
    """The process can't be watched any more, as from another container."""


class StatusSeen(Event, frozen=True, kw_only=True, tag="status_seen"):
    """From its time on, the client's process has this status."""

    status: ClientStatus
    process: str
    call: str = ""


class HooksEnded(Event, frozen=True, kw_only=True, tag="hooks_ended"):
    """The first time in the log that is after all the hooks of a start or a prompt."""

    moment: Moment
    is_prompt_queued: bool = False
    """Whether it is when a prompt came, which only in a headless run follows the start at once."""


class FolderNoted(Event, frozen=True, kw_only=True, tag="folder_noted"):
    """The session worked in `folder`. The other fields are what the client said of that."""

    folder: str
    is_worktree: bool = False
    made_from: str = ""
    """The folder from which the client made this worktree."""
    memory_slug: str = ""
    """The name of the client's memory folder, which is derived from the main work tree."""


class Title(Event, frozen=True, kw_only=True, tag="title"):
    text: str
    author: Literal["prompt", "client", "user"] = "prompt"


class TaskUpdate(Event, frozen=True, kw_only=True, tag="task_update"):
    """A background task's status, from a notification or a poll. Its id begins with the task's."""

    task: str
    outcome: Outcome
    result: str
    """The name under which its words are stored, as a result."""
    is_output: bool = False
    """Whether that text is what the task printed."""
    reports_failure: bool = False


class AgentNamed(Event, frozen=True, kw_only=True, tag="agent_named"):
    agent_type: str


class ModelCost(Facts, frozen=True):
    model: str
    usage: Usage
    usd: float


class ClientCost(Event, frozen=True, kw_only=True, tag="client_cost"):
    """The client's own running total. Its time is that of the line before it."""

    usd: float
    models: tuple[ModelCost, ...] | None = None
    started_at: float = 0.0
    """When the client began this count; 0 if it does not say."""
    is_guess: bool = False
    """Whether the client had no price for one of the models."""


POSSIBLE_WINDOW_SIZES = range(1_000, 100_000_001)  # Any other size counts as unknown.


class WindowSized(Event, frozen=True, kw_only=True, tag="window_sized"):
    """How many tokens the main thread's context can hold."""

    tokens: int


class LimitSeen(Event, frozen=True, kw_only=True, tag="limit_seen"):
    """The client said how much of a subscription's limit is used, from 0 to 1."""

    client: str
    pool: str
    window_minutes: int
    used: float
    resets_at: float


class ProjectFound(Event, frozen=True, kw_only=True, tag="project_found"):
    """The repository that the folder `id` belongs to."""

    project: str
    checkout: str
    """The top of the work tree, which for a git worktree is not the project."""


class RepositoryFound(Event, frozen=True, kw_only=True, tag="repository_found"):
    """What identifies the repository of the folder `id`, even after it has moved or gone."""

    folder: str
    top: str = ""
    """The linked worktree, if `id` is in one."""
    remote: str = ""
    first_commit: str = ""
    is_above: bool = False
    """Whether the folder `id` was gone, and this is the nearest repository above it."""


class SnapshotFound(Event, frozen=True, kw_only=True, tag="snapshot_found"):
    plugin: str


class ScalesFound(Event, frozen=True, kw_only=True, tag="scales_found"):
    """The billed tokens for each estimated one, for the family of models `id`, in all sessions."""

    scales: tuple[tuple[Texture, float], ...]


class Reported(Event, frozen=True, kw_only=True, tag="reported"):
    """A plugin's report, without its free text."""

    report: AnyReport
    plan: PlanChange | None = None


class Judged(Event, frozen=True, kw_only=True, tag="judged"):
    """A judge model's score, without its rationale and the words of its quotes."""

    report: JudgementReport


class Calibrated(Event, frozen=True, kw_only=True, tag="calibrated"):
    report: CalibrationReport


class Loss(Facts, frozen=True):
    kind: Literal["instruction", "file", "error"]
    source: str
    """The file's path, or the key of the text that holds it."""
    start: int = 0
    end: int = 0
    is_forbidden: bool = False
    """Whether it is what not to do, listed under a heading such as "Never:"."""


class Checked(Facts, frozen=True):
    """How many things were looked for after a compaction. An instruction counts only once."""

    instructions: int = 0
    errors: int = 0
    files: int = 0
    unread: int = 0
    """The prompts and failed commands' outputs whose text was already gone."""


LOSS_METHOD = 2
"""Raise it when the same text gives other losses: compactions are then checked again."""


class LossesFound(Event, frozen=True, kw_only=True, tag="losses_found"):
    """What did not survive the compaction `id`, computed while its text was still there."""

    losses: tuple[Loss, ...] = ()
    method: int = 1
    checked: Checked | None = None
    """None from the first method, which kept no count."""


class TermMentioned(Event, frozen=True, kw_only=True, tag="term_mentioned"):
    """A term of a memory or handoff item turned up in a later call or reply."""


class StaleMemoryFound(Event, frozen=True, kw_only=True, tag="stale_memory_found"):
    """The items of the report `id` whose files had changed or gone when it was made."""

    items: tuple[str, ...] = ()


class CommitsChecked(Event, frozen=True, kw_only=True, tag="commits_checked"):
    """What git said of the files that the agent edited. A later check replaces an earlier one."""

    commit: str = ""
    """The first commit that holds one of the edits."""
    committed_at: float = 0.0
    through: float = 0.0
    """With no commit: the end of the day after the session, if the check came after it."""
    seen: str = ""
    """A hash of all that the answer depended on. Git is not asked again until that changes."""
    failed: bool = False
    other_commit: str = ""
    """With no `commit`: one that changes an edited file, but was not seen to hold the edit."""
    is_unclear: bool = False
    """Whether `other_commit` may hold the edit all the same."""


AnyEvent = (
    Lifecycle
    | CallStarted
    | CallFinished
    | Prompt
    | Reply
    | ToolUse
    | ToolResult
    | TurnStarted
    | TurnEnded
    | HookRun
    | Injection
    | Context
    | ToolsOffered
    | Compacted
    | ResultsCleared
    | Follows
    | RolledBack
    | SettingSeen
    | ApiError
    | KeySeen
    | SessionMetadata
    | InventoryTaken
    | StatusSeen
    | HooksEnded
    | FolderNoted
    | Title
    | TaskUpdate
    | AgentNamed
    | ClientCost
    | LimitSeen
    | WindowSized
    | ProjectFound
    | RepositoryFound
    | SnapshotFound
    | ScalesFound
    | Reported
    | Judged
    | Calibrated
    | LossesFound
    | TermMentioned
    | StaleMemoryFound
    | CommitsChecked
)


def _kinds(*bases: type[Event]) -> tuple[str, ...]:
    return tuple(str(k.__struct_config__.tag) for k in get_args(AnyEvent) if issubclass(k, bases))


LOG_TYPES = frozenset(each for each in get_args(AnyEvent) if issubclass(each, LogEvent))
HOOK_KINDS = _kinds(HookEvent)
LOG_KINDS = _kinds(LogEvent, Marker, Title, ClientCost, HooksEnded)
"""The kinds of event that stand for one line of a log."""
