"""The data behind a session's charts: context per turn, the calls, and where the time went."""

from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from functools import partial

from msgspec import Struct

from ..events.types import MAIN, Outcome, Prompt
from .analysis.context.breaks import cache_breaks
from .analysis.context.charges import Charges
from .analysis.timeline import main_thread
from .compactions import Compaction
from .compute import agent_types
from .declare import Analysis, call_label
from .origins import Origin, origin_of
from .records import Call, Request
from .report import Cause

# No reply takes this long: the machine slept, or the session was left and resumed.
MAX_REPLY_SECONDS = 600


class Activity(StrEnum):
    MODEL = "model"
    TOOL = "tool"
    SUBAGENTS = "subagents"
    COMPACTION = "compaction"
    WAITING = "waiting"


class TimeSpent(Struct):
    """The main thread's total time in one activity or tool."""

    activity: Activity
    tool: str | None
    seconds: float


class ChartBreak(Struct):
    turn: int
    cause: Cause | None
    """None, as is `tokens`, if it was read from the stored costs."""
    tokens: int | None
    cost_usd: float | None


class ChartCall(Struct):
    at: float
    seconds: float
    agent: int
    """0 for the main thread. Subagents are numbered in the order of their first calls."""
    tool: str
    outcome: Outcome | None
    label: str


class ContextSeries(Struct, kw_only=True):
    context: list[int]
    """Tokens at each turn of the main thread. The other fields index this list."""
    origins: dict[Origin, list[int]]
    compacted_before: list[int]
    breaks: list[ChartBreak]


class ChartData(ContextSeries, kw_only=True):
    prompts_at: list[float]
    calls: list[ChartCall]
    subagents: list[str]
    """The type of each subagent."""
    time: list[TimeSpent]


def chart_data(analysis: Analysis) -> ChartData:
    thread = main_thread(analysis)
    turns: dict[Request, int] = {}
    compacted_before = []
    for step in thread.steps:
        if isinstance(step, Compaction):
            compacted_before.append(len(turns))
        elif isinstance(step, Request) and step.usage.context:
            turns[step] = len(turns)
    calls = sorted((call for call in analysis.calls if call.at), key=lambda c: c.at)
    agents = {a: n for n, a in enumerate(dict.fromkeys([MAIN, *(c.agent for c in calls)]))}
    types, label = analysis.get(agent_types), partial(call_label, analysis)
    return ChartData(
        context=[turn.usage.context for turn in turns],
        origins=_origins(analysis, list(turns)),
        compacted_before=compacted_before,
        breaks=[
            ChartBreak(turns[each.turn], each.cause, each.tokens, each.cost_usd)
            for each in analysis.get(cache_breaks)
            if each.turn in turns
        ],
        prompts_at=[prompt.at for prompt in thread.prompts if prompt.at],
        calls=[
            ChartCall(c.at, c.elapsed_seconds, agents[c.agent], c.input.tool, c.outcome, label(c))
            for c in calls
        ],
        subagents=[types.get(agent) or "subagent" for agent in list(agents)[1:]],
        time=_time_spent(analysis),
    )


def _origins(analysis: Analysis, turns: list[Request]) -> dict[Origin, list[int]]:
    origins: dict[Origin, list[int]] = defaultdict(lambda: [0] * len(turns))
    parts = analysis.get(Charges).by_request
    for index, turn in enumerate(turns):
        for (kind, _), (tokens, _) in parts.get(turn, {}).items():
            if origin := origin_of(kind):
                origins[origin][index] += tokens
    return dict(origins)


def _time_spent(analysis: Analysis) -> list[TimeSpent]:
    """Split the main thread's time among activities. Parallel calls count once."""
    spent: dict[tuple[Activity, str | None], float] = defaultdict(float)
    moments = sorted((each for each in _moments(analysis) if each[0]), key=lambda each: each[0])
    now = moments[0][0] if moments else 0
    for at, before, call in moments:
        if (gap := at - now) > 0:
            spent[Activity.WAITING if gap > MAX_REPLY_SECONDS else before, None] += gap
            now = at
        if call and (rest := at + call.elapsed_seconds - now) > 0:
            tool = None if call.input.spawns else call.input.tool
            spent[Activity.SUBAGENTS if call.input.spawns else Activity.TOOL, tool] += rest
            now += rest
    return [TimeSpent(activity, tool, seconds) for (activity, tool), seconds in spent.items()]


def _moments(analysis: Analysis) -> Iterator[tuple[float, Activity, Call | None]]:
    """Yield each step's time, what the time before it went to, and the call that it began."""
    for step in main_thread(analysis).steps:
        if isinstance(step, Prompt):
            yield step.at, Activity.WAITING, None
        elif isinstance(step, Compaction):
            yield step.at, Activity.COMPACTION, None
        elif isinstance(step, Request):
            yield from ((line.at, Activity.MODEL, None) for line in step.lines)
        elif isinstance(step, Call):
            yield step.at, Activity.MODEL, step
