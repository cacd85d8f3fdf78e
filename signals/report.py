"""The results for a session as plain values: what the store keeps and the views show.

Most of these are stored, so their field names and defaults must not change.
"""

from enum import StrEnum
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from .projects import Place
from .reading import Reading
from .states import Reason, State

if TYPE_CHECKING:
    from .bill import Bill
    from .trace import Trace


class Overview(Struct, kw_only=True):
    """A session in one row. Times are Unix seconds."""

    id: str
    title: str | None
    client: str | None
    version: str | None
    project: str | None
    cwd: str | None
    log: str | None
    model: str | None
    live: bool
    helper_of: str | None
    state: str | None
    """The last that was seen. Ask `state_at` whether it still holds."""
    state_reason: str | None = None
    state_since: float | None
    state_holds_until: float | None = None
    """None if any change of the state would be seen."""
    process: str | None = None
    """The client's process while it is watched. If it is open in several, joined by spaces."""
    latest_branch: str | None = None
    call_in_flight: str | None
    started_at: float | None
    last_at: float | None
    requests: int
    tool_calls: int
    compactions: int | None
    """None if the session is known only from a client's output stream, which reports none."""
    context_tokens: int | None
    context_is_estimate: bool = False
    """Whether no request has followed the last compaction."""
    context_window: int | None = None
    cost_usd: float | None
    unpriced_models: str | None
    """The names of the models that have no price, joined by commas."""
    project_label: str | None = None
    unlogged_usd: float | None = None
    """The part of `cost_usd` that was billed outside the transcript's requests."""
    gaps: str | None = None
    """Why `cost_usd` is a lower bound: values of `Gap`, joined by commas."""
    rough_split: bool = False
    """Whether an older reader took its facts, and missed rewinds, cleared results and thinking."""

    def state_at(self, now: float) -> tuple[str | None, str | None]:
        """Return the state and its reason, or `unknown` if it may have ended unseen."""
        if self.state_holds_until is None or now <= self.state_holds_until:
            return self.state, self.state_reason
        was_asking = self.state == State.WAITING
        return State.UNKNOWN, Reason.ANSWER_UNSEEN if was_asking else Reason.SILENT

    @property
    def context_share(self) -> float | None:
        if self.context_tokens is None or not self.context_window:
            return None
        return self.context_tokens / self.context_window


class CompactionRow(Struct, kw_only=True):
    at: float
    trigger: str | None
    model: str | None
    tokens_before: int | None
    tokens_after: int | None
    snapshot: bool
    restored: bool | None
    back_at_work_ms: float | None


class FindingEvidence(Struct):
    at: float
    note: str


class Finding(Struct):
    kind: str
    summary: str
    action: str
    cost_usd: float | None
    """None if it costs only time, or if the model has no price."""
    signal: str
    evidence: list[FindingEvidence]


PartKind = Literal[
    "system",
    "memory_file",
    "skills",
    "mcp_server",
    "inherited",
    "prompts",
    "replies",
    "thinking",
    "tool_inputs",
    "tool",
    "skill",
    "injection",
    "summaries",
    "notices",
    "cache_breaks",
    "side_requests",
    "unattributed",
    "output",
    "search_fees",
    "unlogged",
]
"""What the money went on."""
AGENT_LIST = "agents"
"""The name of the part of `system` that lists the subagents on offer."""
NOT_INPUT: tuple[PartKind, ...] = ("output", "search_fees", "unlogged")


class Cause(StrEnum):
    """Why the cache broke."""

    IDLE = "idle"
    MODEL_SWITCH = "model switch"
    COMPACTION = "compaction"
    TOOLS = "tools changed"
    SYSTEM = "system prompt changed"
    RESUME = "resume"
    EFFORT = "effort changed"
    THINKING_SWITCH = "thinking switched"
    SKILL = "skill loaded"
    MODE = "mode changed"
    SPEED = "speed changed"
    REWIND = "rewind"
    FORK = "fork"
    CLEARED = "results cleared"
    THINKING = "thinking dropped"
    SHORTENED = "earlier messages changed"
    UNKNOWN = "unknown"


class CostPart(Struct):
    """The part of the input cost that one kind of text caused."""

    kind: PartKind
    name: str | None
    tokens: int | None
    cost_usd: float


class BreakTotal(Struct):
    cause: Cause
    count: int
    tokens: int
    cost_usd: float | None


class SubagentCost(Struct):
    count: int
    cost_usd: float | None


class PromptCost(Struct):
    """The cost of the requests between one prompt and the next."""

    at: float
    text: str | None
    requests: int
    cost_usd: float | None


class CostlyItem(Struct):
    """A result or other text that was among the most expensive to keep in context."""

    what: str
    tokens: int | None
    cost_usd: float


class Habit(StrEnum):
    """A kind of waste: repeated work, or long output from one well-known family of commands.

    The values are fixed words, so they are safe to share.
    """

    REREAD = "reread"
    BLIND_RETRY = "blind_retry"
    FILE_READ = "file_read"
    SEARCH = "search"
    LISTING = "listing"
    GIT_DIFF = "git_diff"
    GIT_LOG = "git_log"
    PYTEST = "pytest"
    UNITTEST = "unittest"
    JEST = "jest"
    VITEST = "vitest"
    NPM_SCRIPT = "npm_script"
    NPM_INSTALL = "npm_install"
    PIP_INSTALL = "pip_install"
    CARGO = "cargo"
    MAVEN = "maven"
    MAKE = "make"
    RUFF = "ruff"
    CURL = "curl"
    CONTAINER_LOGS = "container_logs"
    OTHER_COMMAND = "other_command"
    MCP_TOOL = "mcp_tool"


class Waste(Struct):
    habit: Habit
    calls: int
    tokens: int
    cost_usd: float | None
    """The carry cost of those tokens; None if a model has no price."""


class Effort(Struct, kw_only=True):
    """Figures for comparing cohorts that no signal holds. Seconds run from the first prompt."""

    prompts: int
    first_edit_seconds: float | None
    first_productive_seconds: float | None
    received_handoff: bool


class InForce(Struct):
    """A plugin, or a hook, server, skill or agent outside any, that a session started with."""

    kind: str
    name: str
    version: str | None
    source: str | None


class Details(Struct, kw_only=True):
    """What the screens show beside the readings."""

    findings: list[Finding] = []
    compactions: list[CompactionRow] = []
    inventory: list[InForce] | None = None
    """None if no hook of ours saw the session start."""
    plugins: list[str] = []
    prompts: list[PromptCost] = []
    heaviest: list[CostlyItem] = []
    input_parts: list[CostPart] = []
    input_usd: float | None = None
    search_usd: float = 0
    """The fees for web searches in the logged requests."""
    cache_breaks: list[BreakTotal] = []
    long_context_usd: float | None = None
    subagents: SubagentCost | None = None
    waste: list[Waste] = []
    standing_token_usd: float | None = None
    """What one more token at the start of every agent's context would have cost."""
    task: str | None = None
    tags: dict[str, str] = {}
    effort: Effort | None = None


class Report(Struct, kw_only=True):
    session: Overview
    signals: dict[str, Reading]
    details: Details


class RequestRow(Struct, array_like=True):
    id: str
    at: float
    agent_type: str | None
    model: str
    input: int
    output: int
    cache_read: int
    cache_write: int
    cost_usd: float | None
    unlogged: bool = False
    """True for usage billed outside the logged requests: it adds cost, but is not a request."""
    branch: str | None = None


class GapRow(Struct, array_like=True):
    """Something that was billed, and that no request's row holds."""

    at: float
    agent_type: str | None
    model: str | None
    reason: str
    """A value of `Gap`."""
    branch: str | None = None


class CallRow(Struct, array_like=True):
    id: str
    at: float
    agent_type: str | None
    model: str | None
    tool: str
    server: str | None
    result_tokens: int = 0
    carry_usd: float | None = None
    branch: str | None = None


class PartRow(Struct):
    """One part of the bill in each of a session's requests, which are ordered by time and id."""

    kind: PartKind
    name: str
    tokens: list[int]
    dollars: list[float]


class FitRow(Struct, array_like=True):
    """What a session shows of the billed tokens for each estimated one."""

    family: str
    texture: int
    scale: float
    weight: int
    waits: bool
    """Whether it shows too little, and waits for the scales of all sessions."""


class FixRow(Struct, array_like=True):
    """A call that failed, the edits that followed, and the call that then passed."""

    failed: str
    passed: str
    at: float
    edited: list[str]


class CompactedRow(Struct, array_like=True):
    at: float
    agent_type: str | None
    model: str | None
    branch: str | None


class SessionTotals(Struct, kw_only=True):
    """The rows that lists of sessions and sums of usage are made of."""

    overview: Overview
    requests: list[RequestRow]
    gaps: list[GapRow]
    calls: list[CallRow]
    compactions: list[CompactedRow]
    place: Place | None


class SessionResults(Struct, kw_only=True):
    """Every row that the store derives from a session's events."""

    report: Report
    totals: SessionTotals
    parts: list[PartRow]
    fits: list[FitRow]
    files: list[str]
    fixes: list[FixRow]
    bills: "list[Bill]"
    trace: "Trace | None"


class Fix(Struct):
    """What followed an error, up to the command that then passed."""

    edited: list[str]
    passed: str
    at: float


class Hit(Struct, kw_only=True):
    id: str
    """What `read --around` takes. It stays the same as long as its text is stored."""
    session_id: str
    at: float
    kind: str
    key: str
    snippet: str
    highlights: list[tuple[int, int]]
    """Where in the snippet each match starts and ends."""
    title: str | None
    project: str | None
    project_label: str | None = None
    resume: str | None = None
    fix: Fix | None = None
