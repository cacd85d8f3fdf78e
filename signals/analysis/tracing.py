"""Makes a session's trace from the model of its context."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from statistics import fmean

from msgspec import Struct

from ...events.inventory import PLUGIN_ROOT
from ...events.types import MAIN, AgentNamed, Context, ContextKind, Injection, Prompt, Purpose
from ..compactions import Compaction, nearest
from ..declare import Analysis
from ..prices import PICO, RateCard, Rates
from ..records import Call, Request, by_time
from ..report import Cause
from ..trace import (
    BY_RULE,
    NO_EXPIRY,
    Summary,
    Tariff,
    Text,
    TextKind,
    Thread,
    Trace,
    Turn,
    pack_entries,
)
from .completeness import SAME_COMPACTION_SECONDS, billed_requests
from .context import history as model
from .context.breaks import MIN_CACHED_TOKENS, cache_breaks, cache_lifetime, caches_itself, sent_at
from .context.charges import Charges
from .context.contents import START_UP
from .context.items import Item
from .habits import can_be_digested
from .owners import Owner, Owners
from .repeats import files_read_again
from .timeline import copies

_DAY = 86_400
_FREE = RateCard(Rates(0, 0, 0, 0, 0))
_LISTS: dict[ContextKind, TextKind] = {ContextKind.SKILLS: "skill", ContextKind.AGENT_LIST: "agent"}
_Key = tuple[TextKind, str, str]
"""A text's kind, name and plugin."""


def trace(analysis: Analysis, agent_types: dict[str, str | None]) -> Trace | None:
    """Return the session's trace, or None if a request has no price or none has a size."""
    histories = {agent: each for agent, each in analysis.get(model.histories).items() if each.turns}
    if not histories or any(request.rates is None for request in analysis.requests):
        return None
    tracer = _Tracer(analysis)
    threads = [
        tracer.thread(agent_types.get(agent, "subagent"), history)
        for agent, history in histories.items()
    ]
    fixed = [(r.at, usd) for r in analysis.get(billed_requests) if (usd := tracer.fixed_cost(r))]
    uses = Counter(_uses(analysis))
    return Trace(
        list(tracer.tariffs), threads, sorted(fixed), [(*k, n) for k, n in sorted(uses.items())]
    )


class _Cache(Struct):
    """What a thread's last request left in the cache."""

    lifetime: int
    tail: int | None
    """For a provider that caches by itself, in blocks: how much of a request it usually omits."""
    sent: float = 0
    tokens: int = 0


class _Tracer:
    def __init__(self, analysis: Analysis) -> None:
        self.tariffs: dict[Tariff, int] = {}
        self._analysis, self._owners = analysis, analysis.get(Owners)
        self._replayed: set[Request] = set()
        self._causes = {each.turn: each.cause for each in analysis.get(cache_breaks)}
        summarising = (each for each in analysis.requests if each.purpose is Purpose.COMPACTION)
        self._summary_requests = sorted(summarising, key=by_time)
        self._read_again = files_read_again(analysis)
        self._size = analysis.get(Charges).tokens
        self._calls_of = Counter(call.use.request for call in analysis.calls if call.use)

    def fixed_cost(self, request: Request) -> float:
        """Return the dollars of a request that the threads made so far leave out."""
        if request.rates and request in self._replayed:
            return request.usage.web_searches * request.rates.web_search / PICO
        return request.cost_usd or 0

    def thread(self, agent_type: str | None, history: model.History) -> Thread:
        first = history.turns[0]
        is_whole = history.start_up.kind == "system"
        standing = [s for s in history.at(0) if s.item.kind in START_UP or _is_from_start(s.item)]
        opening = sum(stay.tokens for stay in standing) * is_whole
        turns = list(self._turns(history, opening))
        # A request that found only the shared prefix in the cache gives its size exactly.
        reads = [turn.read for turn in turns if 0 < turn.read <= opening]
        estimate = sum(s.tokens for s in standing if s.item.kind == "system" or _is_schema(s.item))
        typed = sum(stay.tokens for stay in first.new if stay.item.kind == "prompts")
        shared = min(reads, default=estimate * is_whole)
        return Thread(agent_type, shared, opening, typed, turns, self._texts(history))

    def _turns(self, history: model.History, opening: int) -> Iterator[Turn]:
        usages = (turn.request.usage for turn in history.turns)
        lifetime = next((cache_lifetime(each) for each in usages if each.cache_write), NO_EXPIRY)
        cache = _Cache(lifetime, _usual_tail(history) if caches_itself(history) else None)
        for turn in history.turns:
            summary = self._summary(turn, opening, cache)
            traced = self._turn(turn.request, sent_at(turn), cache)
            traced.summary, traced.is_copy = summary, turn.is_copy
            traced.is_prompted = any(
                isinstance(each, Item) and _is_typed(each) for each in turn.between
            )
            if summary:
                traced.read = turn.request.usage.cache_read
            if self._causes.get(turn.request) is Cause.IDLE:
                is_intact = turn.edit in (None, Cause.REWIND)
                traced.unexpired = turn.carried if is_intact else turn.unedited
            yield traced

    def _turn(self, request: Request, sent: float, cache: _Cache) -> Turn:
        """Return a request as a turn, and note in `cache` what it leaves there."""
        usage = request.usage
        uncached = usage.input if cache.tail is None else cache.tail
        is_as_left = cache.sent and abs(usage.cache_read - cache.tokens) < MIN_CACHED_TOKENS
        turn = Turn(
            request.at,
            max(round(sent - cache.sent), 0) if cache.sent else 0,
            usage.context,
            usage.output,
            uncached,
            self._tariff(request),
            cache_lifetime(usage) if usage.cache_write else cache.lifetime,
            BY_RULE if is_as_left else usage.cache_read,
        )
        cache.sent, cache.tokens = sent, usage.context - uncached
        if request.purpose is Purpose.TURN:
            cache.lifetime = turn.lifetime
        self._replayed.add(request)
        return turn

    def _tariff(self, request: Request) -> int:
        prices = self._analysis.session.config.prices
        card = prices.card(request.model, request.at, request.usage)
        # Only a copy can lack a price here, and it is not charged.
        tariff = Tariff(request.model, int(request.at // _DAY), card or _FREE)
        return self.tariffs.setdefault(tariff, len(self.tariffs))

    def _summary(self, turn: model.Turn, opening: int, cache: _Cache) -> Summary | None:
        found = [each for each in turn.between if isinstance(each, Compaction)]
        if not (found and turn.previous):
            return None
        compaction, before = found[-1], turn.previous.usage.context
        start = turn.between.index(found[0])
        items = ((n, each) for n, each in enumerate(turn.between) if isinstance(each, Item))
        latest = {item for n, item in items if n < start or _is_typed(item)}
        tokens = sum(stay.tokens for stay in turn.new if stay.item.kind == "summaries")
        newest = sum(stay.tokens for stay in turn.new if stay.item in latest)
        counted = compaction.boundary and compaction.boundary.tokens_before
        is_automatic = compaction.trigger != "manual"
        rereads = self._read_again.get(compaction, [])
        asked = Counter(call.use.request for call in rereads if call.use)
        request = self._summary_request(compaction.at)
        return Summary(
            is_automatic,
            tokens,
            max(turn.request.usage.context - opening - tokens - newest, 0) if opening else 0,
            newest,
            max(counted - before, 0) if counted and is_automatic else 0,
            sum(map(self._size, rereads)),
            sum(count == self._calls_of[request] for request, count in asked.items()),
            self._turn(request, request.at, cache) if request else None,
        )

    def _summary_request(self, at: float) -> Request | None:
        """Take the request that wrote a summary, if it was logged. Logs don't say whose it is."""
        waiting = self._summary_requests
        index = nearest(waiting, at)
        if index is None or abs(waiting[index].at - at) > SAME_COMPACTION_SECONDS:
            return None
        return waiting.pop(index)

    def _texts(self, history: model.History) -> list[Text]:
        texts: dict[tuple[_Key, bool, bytes], Text] = {}
        for stay in history.stays:
            is_shared, entries = _is_schema(stay.item), _entries(stay.item)
            for key in self._keys(stay.item):
                new = Text(*key, is_shared, [], 0, entries)
                text = texts.setdefault((key, is_shared, entries), new)
                text.billed += stay.tokens * (stay.end - stay.first)
                text.steps.append((stay.first, stay.tokens))
                if stay.end < len(history.turns):
                    text.steps.append((stay.end, -stay.tokens))
        return [texts[key] for key in sorted(texts)]

    def _keys(self, item: Item) -> Iterator[_Key]:
        """Yield the names under which an item can be taken out."""
        source = item.source
        if item.kind == "tool" and isinstance(source, Call):
            yield "tool", item.name, ""
            if can_be_digested(source, item.tokens):
                yield "digest", item.name, ""
        elif item.kind == "memory_file":
            yield "memory", item.name, ""
        elif item.kind == "mcp_server":
            yield _server(item.name, self._owners)
        elif isinstance(source, Injection) and (plugin := self._owners.plugin_of(source)):
            yield "plugin", plugin, plugin
        elif isinstance(source, Injection) and _may_be_a_plugins(self._owners.of_injection(source)):
            yield "hook", "", ""
        elif isinstance(source, Context) and source.material in _LISTS:
            yield _LISTS[source.material], "", _plugin_of(source.name, self._owners)


def _entries(item: Item) -> bytes:
    listed = item.source
    if not isinstance(listed, Context):
        return b""
    return pack_entries({name: tokens / listed.tokens for name, tokens in listed.entries})


def _usual_tail(history: model.History) -> int:
    usages = (turn.request.usage for turn in history.turns)
    missed = (before.context - usage.cache_read for before, usage in pairwise(usages))
    return round(fmean([each for each in missed if 0 <= each < MIN_CACHED_TOKENS] or [0]))


def _server(name: str, owners: Owners) -> _Key:
    owner = owners.of_server(name)
    return "server", name, owner.name if owner.kind == "plugin" else ""


def _may_be_a_plugins(possible: tuple[Owner, ...]) -> bool:
    root = PLUGIN_ROOT.strip("${}")
    return not possible or any(each.kind == "plugin" or root in each.name for each in possible)


def _plugin_of(prefix: str, owners: Owners) -> str:
    """Return a skill's or agent's prefix, unless an inventory shows that it is no plugin's."""
    return prefix if not owners.extensions or Owner("plugin", prefix) in owners.extensions else ""


def _uses(analysis: Analysis) -> Iterator[_Key]:
    owners = analysis.get(Owners)
    for call in analysis.calls:
        if server := call.input.server or call.input.consults:
            yield _server(server, owners)
    contexts = (*analysis.session.all(Context), *analysis.get(copies).all(Context))
    listed = {(_LISTS[each.material], name) for each in contexts for name, _ in each.entries}
    for kind, used in _skills_and_agents_used(analysis):
        # A short name stands for each listed one that ends so.
        longer = [name for its, name in listed if its == kind and name.endswith(f":{used}")]
        for name in [used] if (kind, used) in listed or not longer else longer:
            yield kind, name, _plugin_of(name.rpartition(":")[0].partition(":")[0], owners)
    for owner, extensions in owners.extensions.items():
        if owner.kind == "plugin" and any(each.hooks for each in extensions):
            yield "plugin", owner.name, owner.name


def _skills_and_agents_used(analysis: Analysis) -> Iterator[tuple[TextKind, str]]:
    session = analysis.session
    yield from (("agent", call.input.spawns) for call in analysis.calls if call.input.spawns)
    yield from (("agent", each.agent_type) for each in session.all(AgentNamed) if each.id == MAIN)
    yield from (("skill", c.name) for c in session.all(Context) if c.material is ContextKind.SKILL)


def _is_schema(item: Item) -> bool:
    return isinstance(item.source, Context) and item.source.material is ContextKind.TOOL_SCHEMAS


def _is_from_start(item: Item) -> bool:
    """Return whether the client, or a hook, adds the item again after a compaction."""
    is_injected = isinstance(item.source, Injection) and item.source.hook.endswith("Start")
    return is_injected or item.kind == "notices"


def _is_typed(item: Item) -> bool:
    return isinstance(item.source, Prompt)
