"""What a plugin can tell us that only it knows. The published JSON Schema is made from these."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Name = Annotated[str, Meta(min_length=1, max_length=200)]
FilePath = Annotated[
    str, Meta(min_length=1, max_length=4096, description="Absolute, or relative to the project.")
]
Count = Annotated[int, Meta(ge=0, le=10**12)]
LineNumber = Annotated[int, Meta(ge=1, le=10**9)]
Milliseconds = Annotated[float, Meta(ge=0, le=10**9)]
UnixTime = Annotated[float, Meta(gt=0, le=7e9, description="Seconds since 1970.")]
Share = Annotated[float, Meta(ge=0, le=1)]

Scope = Literal["context-only", "context+plan", "context+plan+routing"]
Strategy = Literal["bypass", "dump", "focused", "distill", "trace"]
Status = Literal["pending", "in_progress", "completed"]
QuoteRole = Literal["evidence", "supported claim", "support", "unsupported claim"]
Void = Literal["malformed", "no_quote", "short_quote", "false_quote", "declined"]


class Part(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The base of reports and of the objects inside them."""


class Report(Part, frozen=True, kw_only=True, tag_field="type"):
    session_id: Name
    plugin: Name
    id: Annotated[Name | None, Meta(description="Reports that share one count once.")] = None
    at: UnixTime | None = None
    note: Annotated[str, Meta(description="Free text, shown by `explain`.")] = ""


class ConfigReport(Report, frozen=True, kw_only=True, tag="config"):
    """How the plugin is set up. A later report overrides the fields that it gives."""

    scope: Scope | None = None
    strategy: Strategy | None = None
    plan_enabled: bool | None = None
    reminders_enabled: bool | None = None
    model: Annotated[Name | None, Meta(description="The plugin's own: provider/name.")] = None
    latency_ms: Annotated[Milliseconds | None, Meta(description="Before the first turn.")] = None


class Lines(Part, frozen=True, kw_only=True):
    """Lines of a file, both ends included. With neither end, all of it."""

    path: FilePath
    start_line: LineNumber = 1
    end_line: LineNumber | None = None

    def __post_init__(self) -> None:
        if self.end_line is not None and self.end_line < self.start_line:
            raise ValueError("`end_line` is before `start_line`")


class PackFile(Part, frozen=True, kw_only=True):
    path: FilePath
    preloaded: Annotated[bool, Meta(description="Its content is in the pack.")] = False


class Chunk(Lines, frozen=True, kw_only=True):
    text: Annotated[str, Meta(description="Needed only for the relevancy score.")] = ""
    tokens: Annotated[Count | None, Meta(description="Estimated from `text` if absent.")] = None


class PackReport(Report, frozen=True, kw_only=True, tag="pack"):
    """The files that the plugin selected for the task."""

    files: tuple[PackFile, ...]
    chunks: tuple[Chunk, ...] = ()
    strategy: Strategy | None = None
    tokens: Count | None = None
    latency_ms: Milliseconds | None = None


class ReportedStep(Part, frozen=True, kw_only=True):
    text: str
    status: Status = "pending"


class PlanReport(Report, frozen=True, kw_only=True, tag="plan"):
    """The whole plan as it now stands."""

    steps: tuple[ReportedStep, ...]
    phase: Name | None = None


class MilestoneReport(Report, frozen=True, kw_only=True, tag="milestone"):
    """The work reached a milestone."""


class BlockerReport(Report, frozen=True, kw_only=True, tag="blocker"):
    """The work is stuck."""


class ReminderReport(Report, frozen=True, kw_only=True, tag="reminder"):
    """The plugin nudged the agent."""


class SearchReport(Report, frozen=True, kw_only=True, tag="search"):
    """One search was answered. A plugin's reports replace what its profile reads from its calls."""

    results: Count
    reindexed: bool = False


class FetchReport(Report, frozen=True, kw_only=True, tag="fetch"):
    """One URL was served. A plugin's reports replace what its profile reads from its calls."""

    cached: bool


class SnapshotReport(Report, frozen=True, kw_only=True, tag="snapshot"):
    """The session's state was saved. Send it before the compaction ends."""


class RestoreReport(Report, frozen=True, kw_only=True, tag="restore"):
    """A hook answered with the saved state. The transcript shows whether it reached the model."""


class Item(Part, frozen=True, kw_only=True):
    """It counts as used when one of its files or terms appears in a later call or reply."""

    id: Name
    files: tuple[FilePath, ...] = ()
    terms: Annotated[tuple[Name, ...], Meta(description="Commands and identifiers.")] = ()


class MemoryItem(Item, frozen=True, kw_only=True):
    surfaced: Annotated[bool, Meta(description="False if stored but not shown.")] = True
    topic: Annotated[Name | None, Meta(description="Items on one topic conflict.")] = None
    created_at: UnixTime | None = None
    stale: Annotated[bool, Meta(description="Superseded, or its files have changed.")] = False


class MemoryReport(Report, frozen=True, kw_only=True, tag="memory"):
    """What the plugin recalled, and optionally what else it has stored."""

    items: tuple[MemoryItem, ...]


class HandoffReport(Report, frozen=True, kw_only=True, tag="handoff"):
    """A handoff that this session left or, with `from_session`, received."""

    from_session: Name | None = None
    items: tuple[Item, ...] = ()


class UsageReport(Report, frozen=True, kw_only=True, tag="usage"):
    """One request to the plugin's own model. It goes on the plugin's bill."""

    model: Name
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0


class ErrorReport(Report, frozen=True, kw_only=True, tag="error"):
    """One of the plugin's operations failed."""


class DegradedReport(Report, frozen=True, kw_only=True, tag="degraded"):
    """The plugin fell back to a lesser way of working."""


class TaskReport(Report, frozen=True, kw_only=True, tag="task"):
    """The truth about the task, from a harness or from `ctx-stats annotate`.

    A later report overrides the fields that it gives, and adds to the tags.
    """

    name: Name | None = None
    relevant_files: tuple[FilePath, ...] | None = None
    relevant_lines: tuple[Lines, ...] | None = None
    relevant_memory: tuple[Name, ...] | None = None
    tags: dict[Name, str] | None = None
    relevancy: Annotated[Share | None, Meta(description="Of the pack to the prompt.")] = None
    relevancy_model: Name | None = None
    pair: Annotated[
        dict[Name, float | Name] | None,
        Meta(description="The comparison signals of this session's benchmark pair, by id."),
    ] = None


class Quotation(Part, frozen=True, kw_only=True):
    text: str
    role: QuoteRole = "evidence"


class JudgementReport(Report, frozen=True, kw_only=True, tag="judgement"):
    """A model's score, from `ctx-stats eval judge`. Its `note` is the rationale."""

    signal: Name
    model: Name
    rubric: Annotated[Name, Meta(description="The rubric's version.")]
    score: Share | None = None
    void: Annotated[Void | None, Meta(description="Why there is no score.")] = None
    quotes: tuple[Quotation, ...] = ()
    material: Annotated[Name | None, Meta(description="A digest of what the model read.")] = None
    partial: Annotated[bool, Meta(description="It read only part of the text.")] = False
    other_session: Annotated[Name | None, Meta(description="One that it also read.")] = None


class CalibrationReport(Report, frozen=True, kw_only=True, tag="calibration"):
    """The user's check of a judge, from `ctx-stats eval calibrate`."""

    judgement: Annotated[Name, Meta(description="The id of the judgement's event.")]
    own_score: Annotated[Share | None, Meta(description="If it was in the sample.")] = None
    checked: Annotated[Count, Meta(description="Scores in the finished sample.")] = 0
    agreed: Count = 0

    def __post_init__(self) -> None:
        if self.agreed > self.checked:
            raise ValueError("`agreed` is more than `checked`")


AnyReport = (
    ConfigReport
    | PackReport
    | PlanReport
    | MilestoneReport
    | BlockerReport
    | ReminderReport
    | SearchReport
    | FetchReport
    | SnapshotReport
    | RestoreReport
    | MemoryReport
    | HandoffReport
    | UsageReport
    | ErrorReport
    | DegradedReport
    | TaskReport
    | JudgementReport
    | CalibrationReport
)
