"""Cache breaks: turns that paid again for what was already cached, and their causes."""

from collections.abc import Iterator
from typing import NamedTuple

from ....events.changes import LIFETIMES
from ....events.types import Lifecycle, Notice, Setting, SettingSeen, Step, Usage
from ...declare import Analysis
from ...prices import PICO
from ...records import Call, Request, price_of
from ...report import Cause
from .history import History, Turn, histories
from .items import Item

MIN_CACHED_TOKENS = 1_024  # Providers cache no less than this.
_FIVE_MINUTES, _ONE_HOUR = LIFETIMES["5m"], LIFETIMES["1h"]
_PROVIDERS_CAUSES = {
    "model_changed": Cause.MODEL_SWITCH,
    "tools_changed": Cause.TOOLS,
    "system_changed": Cause.SYSTEM,
    "messages_changed": Cause.SHORTENED,
}


class CacheBreak(NamedTuple):
    turn: Request
    cause: Cause
    tokens: int
    idle_seconds: float
    waited_for: Call | None
    """The call that was open for most of a pause. If None, the agent waited for a prompt."""
    follows_notification: bool
    cost: float | None
    """What it cost more than a read of the cache, in picodollars."""

    @property
    def cost_usd(self) -> float | None:
        return None if self.cost is None else self.cost / PICO


class _Client(NamedTuple):
    resumes: list[float]
    switches_thinking: bool
    """Whether it is one of the older clients that do. Those also lose the cache for a skill."""


def cache_breaks(analysis: Analysis) -> list[CacheBreak]:
    steps, settings = analysis.session.all(Lifecycle), analysis.session.all(SettingSeen)
    client = _Client(
        [step.at for step in steps if step.step is Step.STARTED and step.detail == "resume"],
        any(each.setting is Setting.THINKING for each in settings),
    )
    return [each for one in analysis.get(histories).values() for each in _breaks(one, client)]


def cache_lifetime(written: Usage) -> int:
    """Return how many seconds a cache lasts, going by how a request was billed for writing it."""
    return _ONE_HOUR if written.cache_write_1h else _FIVE_MINUTES


def caches_itself(history: History) -> bool:
    """Return whether the provider caches every request. It bills no writes, and a miss as input."""
    usages = [turn.request.usage for turn in history.turns]
    return any(u.cache_read for u in usages) and not any(u.cache_write for u in usages)


def _breaks(history: History, client: _Client) -> Iterator[CacheBreak]:
    is_implicit = caches_itself(history)
    lifetime, last_sent, follows_copy = _FIVE_MINUTES, 0.0, True
    for turn in history.turns:
        request, usage, sent = turn.request, turn.request.usage, sent_at(turn)
        if (before := turn.previous) and before.usage.cache_write:
            lifetime = cache_lifetime(before.usage)
        if before and turn.is_own:
            cached = before.usage.context - (0 if is_implicit else before.usage.input)
            tokens = min(cached, turn.carried) - usage.cache_read
            if tokens >= MIN_CACHED_TOKENS:
                idle = sent - (last_sent or before.at)
                cause = _cause(turn, before, idle > lifetime, is_implicit, client)
                if cause in (Cause.UNKNOWN, Cause.EFFORT, Cause.MODE) and follows_copy:
                    cause = Cause.FORK
                call = _waited_for(turn, idle) if cause is Cause.IDLE else None
                notified = any(stay.item.name == Notice.TASK for stay in turn.new)
                cost = _extra_cost(request, tokens)
                yield CacheBreak(request, cause, tokens, idle, call, notified, cost)
        last_sent, follows_copy = sent, turn.is_copy


def sent_at(turn: Turn) -> float:
    """Return when a request was sent. Its own time is that of its reply's first line."""
    times = (_added_at(each) for each in turn.between if isinstance(each, Item) and not each.reply)
    return min(max(times, default=0) or turn.request.at, turn.request.at)


def _added_at(item: Item) -> float:
    source = item.source.result or item.source if isinstance(item.source, Call) else item.source
    return source.at if source else 0


def _calls(turn: Turn) -> list[Call]:
    sources = (each.source for each in turn.between if isinstance(each, Item))
    return [source for source in sources if isinstance(source, Call)]


def _waited_for(turn: Turn, idle: float) -> Call | None:
    return next((call for call in _calls(turn) if call.elapsed_seconds > idle / 2), None)


def _cause(
    turn: Turn, before: Request, has_expired: bool, is_implicit: bool, client: _Client
) -> Cause:
    """Return the cause that the log gives evidence of. What alone would do it comes first.

    A task's notification is left out. It only appends to the conversation, and in real logs the
    cache breaks no more often after one than after any prompt.
    """
    request = turn.request
    # Where every prefix is cached, an edit explains no miss that begins before it.
    is_earlier = is_implicit and request.usage.cache_read < turn.unedited - 2 * MIN_CACHED_TOKENS
    edit = None if is_earlier else turn.edit
    changed = {each.setting for each in turn.between if isinstance(each, SettingSeen)}
    said = next(
        (_PROVIDERS_CAUSES[line.cache_miss] for line in request.lines if line.cache_miss), None
    )
    resumed = Setting.RUN in changed or any(before.at < at <= request.at for at in client.resumes)
    kinds = {each.kind for each in turn.between if isinstance(each, Item)}
    loaded = "mcp_server" in kinds or any(call.input.looks_up_tools for call in _calls(turn))
    evidence = (
        (Cause.MODEL_SWITCH, request.model != before.model),
        (Cause.IDLE, has_expired),
        (Cause.COMPACTION, edit is Cause.COMPACTION),
        (Cause.SPEED, request.usage.fast != before.usage.fast),
        (Cause.RESUME, resumed and said is not Cause.TOOLS),
        (said, said is not Cause.SHORTENED or not edit),
        (Cause.THINKING_SWITCH, Setting.THINKING in changed),
        (edit, edit is not Cause.SHORTENED),
        (Cause.TOOLS, loaded),
        (Cause.EFFORT, Setting.EFFORT in changed),
        (edit, True),
        (Cause.SKILL, client.switches_thinking and "skill" in kinds),
        (Cause.MODE, Setting.MODE in changed),
    )
    return next((cause for cause, applies in evidence if cause and applies), Cause.UNKNOWN)


def _extra_cost(request: Request, tokens: int) -> float | None:
    if request.rates is None:
        return None
    start = request.usage.cache_read
    return max(price_of(request, start, start + tokens) - tokens * request.rates.cache_read, 0)
