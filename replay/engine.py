"""Bills an agent's requests again, one by one, under a plan.

The recording gives how much each request added and when it was sent. What it read and wrote is
worked out here, by the provider's rules: a request reads what the one before it cached, unless
that has expired, and writes the rest. Only where the log shows that earlier text was changed does
the recording say how far the cache still held.

With no change in the plan, this must come to the bill. That is the test of these rules.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, repeat
from math import inf
from operator import add

from msgspec import Struct
from msgspec.structs import replace

from ..events.changes import LIFETIMES
from ..signals.model_names import PUBLIC_SCALES, canonical_name, family_of
from ..signals.prices import PICO, RateCard
from ..signals.trace import BY_RULE, NO_EXPIRY, Summary, Turn
from .compaction_sizes import INSTRUCTION_TOKENS, REREAD_OUTPUT_TOKENS, output_of
from .history import Agent, History
from .plan import AS_RECORDED, Doubt, Plan

_HOUR = LIFETIMES["1h"]
_ERROR_OF_TEXT = 0.35  # Start-up text arrives all at once, so its parts are estimates.
_ERROR_OF_PAUSE = 0.15
_ERROR_OF_TRIGGER = 0.6
_in_doubt = lru_cache(maxsize=256)(Plan.in_doubt)  # Thousands of agents share a few plans.


class Tally(Struct):
    usd: float = 0
    compactions: int = 0
    fresh_starts: int = 0
    tokens: dict[str, list[float]] = {}
    """By model: input, output, cache reads and cache writes."""

    def add(self, other: "Tally") -> None:
        self.usd += other.usd
        self.compactions += other.compactions
        self.fresh_starts += other.fresh_starts
        for model, tokens in other.tokens.items():
            self.add_tokens(model, tokens)

    def add_tokens(self, model: str, tokens: Sequence[float]) -> None:
        self.tokens[model] = list(map(add, self.tokens.get(model, (0, 0, 0, 0)), tokens))


def narrowed(plan: Plan, agent: Agent) -> Plan:
    """Return the plan without what can't affect this agent, so that equal plans share a replay."""
    if agent.session.helper_of or plan.client not in ("", agent.session.client):
        return AS_RECORDED
    texts = agent.thread.texts
    cuts = plan.cuts and tuple(cut for cut in plan.cuts if any(map(cut.share_of, texts)))
    cache = plan.cache if agent.is_main else plan.subagent_cache
    model = plan.model if agent.inherits_model else ""
    model = model if agent.is_main else plan.subagent_model or model
    # The client's estimate of a step can be a few times its size.
    may_compact = agent.peak + 3 * agent.largest_step >= plan.compact_at or agent.summaries
    own = Plan(
        compact_at=plan.compact_at if may_compact else 0,
        cache=cache if agent.lifetimes - {cache} else 0,
        model=model if model and _can_switch(agent, model) else "",
        cuts=cuts,
        overhead=plan.overhead,
        fresh_after=plan.fresh_after * (agent.is_main and agent.longest_pause >= plan.fresh_after),
    )
    return _in_doubt(own, plan.doubt, plan.side) if plan.doubt else own


def _can_switch(agent: Agent, model: str) -> bool:
    """Return whether it is another model, and one that the agent's client could have run."""
    name = canonical_name(model)
    makers = {each.partition("-")[0] for each in (name, *agent.models)}
    return agent.models != {name} and not makers >= {"claude", "gpt"}


def replay(history: History, agent: Agent, plan: Plan) -> Tally:
    """Return what an agent's requests cost under a plan that is `narrowed` to it."""
    return _Replay(history, agent, plan).run()


class _Replay:
    def __init__(self, history: History, agent: Agent, plan: Plan) -> None:
        self.history, self.agent, self.plan = history, agent, plan
        self.bill = _Bill(history, agent, plan)
        sizes = history.compaction_sizes(agent.session.client)
        self.sizes = sizes.leaning(plan.leaning(Doubt.COMPACTION_SIZES))
        self.trigger = sizes.estimate_factor * (1 + _ERROR_OF_TRIGGER * plan.leaning(Doubt.TRIGGER))
        self.limit: float = plan.compact_at or inf
        self.removed, at_start, of_shared = _removed(agent, plan)
        self.opening, self.shared = agent.opening - at_start, agent.shared - of_shared
        self.size = self.cached = 0
        """Of the last request."""
        self.lifetime = self.recorded_lifetime = NO_EXPIRY
        """Of what that request cached."""
        self.offset = 0
        """How much smaller than recorded the context is, through compactions."""
        self.compacted_to = 0

    def run(self) -> Tally:
        chosen, charge = self.plan.cache, self.bill.charge
        before = self.agent.turns[0]
        self.recorded_lifetime = before.lifetime
        self.lifetime = before.lifetime and (chosen or before.lifetime)
        shortest = min([*self.agent.lifetimes, chosen or inf, self.plan.fresh_after or inf])
        short_pause = shortest * (1 - _ERROR_OF_PAUSE)
        for turn, removed in zip(self.agent.turns, self.removed, strict=False):
            size, read = turn.size - removed - self.offset, self.cached
            growth = size - self.size
            is_usual = turn.read == BY_RULE and turn.pause < short_pause and growth >= 0
            if not is_usual or self.size + growth * self.trigger >= self.limit:
                size, read = self._unusual(turn, before, turn.size - removed)
            self.recorded_lifetime = turn.lifetime
            self.lifetime = turn.lifetime and (chosen or turn.lifetime)
            self.size, self.cached = size, size - turn.uncached
            charge(turn, size, read, turn.uncached, turn.output, self.lifetime)
            before = turn
        return self.bill.total()

    def _unusual(self, turn: Turn, before: Turn, recorded: int) -> tuple[int, int]:
        """Return the size and the read of a turn at which more happens than plain growth."""
        summary = turn.summary
        if summary and self._still_happens(summary, recorded):
            self._repeat_compaction(turn, before, summary)
            return recorded, self._read(turn, before)
        if summary:
            growth = summary.newest or summary.estimate_of_newest
            size = self._leave_out_compaction(turn, before, summary, growth)
            turn = replace(turn, read=BY_RULE, unexpired=None)
        else:
            # What was compacted can't be dropped or rewound again.
            size = max(recorded - self.offset, min(self.compacted_to, recorded))
            growth = max(size - self.size, 0)
        read = self._read(turn, before)
        anew = self.opening + self.sizes.added + growth
        if self.size and anew < size:
            if self._starts_afresh(turn, read):
                self.limit = min([self.limit, *self.agent.compacted_at])
                size, read = anew, min(read, self.shared)
                self._catch_up(turn, size, is_fresh=True)
            elif self.size + growth * self.trigger >= self.limit:
                self._write_summary(turn, self.size, read, self.sizes.output)
                size, read = anew, self.shared
                self._catch_up(turn, size, is_fresh=False)
        self.offset = recorded - size
        return size, read

    def _read(self, turn: Turn, before: Turn) -> int:
        """Return what a turn finds in the cache."""
        if self.lifetime == NO_EXPIRY:
            return self.cached if turn.read == BY_RULE else self._as_far_as(turn.read, before)
        lean = self.plan.leaning(Doubt.PAUSES) * (self.lifetime != self.recorded_lifetime)
        if not self.size or turn.pause * (1 + _ERROR_OF_PAUSE * lean) > self.lifetime:
            return self._read_when_cold(turn, before)
        if turn.unexpired is None or self.lifetime <= self.recorded_lifetime:
            return self.cached if turn.read == BY_RULE else self._as_far_as(turn.read, before)
        # The cache now outlives the pause, but something else may have broken it meanwhile.
        read = max(self._as_far_as(turn.unexpired, before), self.shared)
        lost = self.history.lost_at_prompts * (1 + lean) * turn.is_prompted
        return round(read - (read - self.shared) * min(lost, 1))

    def _read_when_cold(self, turn: Turn, before: Turn) -> int:
        """Return what is left of the start-up text, which other sessions may have kept cached."""
        quiet = self.history.quiet_seconds(self.agent, turn)
        was_kept, is_kept = quiet <= self.recorded_lifetime, quiet <= self.lifetime
        was_cold = not self.size or turn.pause > self.recorded_lifetime
        recorded = self._as_far_as(turn.read, before) if was_cold and turn.read != BY_RULE else None
        if recorded is not None and was_kept == is_kept:
            return recorded
        shared = self.shared * (1 - _ERROR_OF_TEXT * self.plan.leaning(Doubt.PAUSES))
        if is_kept:
            return max(recorded or 0, round(shared))
        by_others = round(shared * self.history.kept_by_others)
        return by_others if recorded is None else min(recorded, by_others)

    def _as_far_as(self, read: int, before: Turn) -> int:
        """Return what corresponds to a recorded read, in a context of another size."""
        agent = self.agent
        if read <= agent.shared:
            return max(read - (agent.shared - self.shared), 0)
        if read <= agent.opening:
            return min(read - (agent.shared - self.shared), self.opening)
        if not self.size:
            return read - (agent.opening - self.opening)
        return max(self.cached - (before.size - before.uncached - read), self.shared)

    def _still_happens(self, summary: Summary, size_after: int) -> bool:
        if self.limit == inf or not self.size:
            return True
        if not summary.is_automatic:
            return self.size > size_after or not self.offset
        return self.size + (summary.estimate_of_newest or summary.newest) >= self.limit

    def _repeat_compaction(self, turn: Turn, before: Turn, summary: Summary) -> None:
        if request := summary.request:
            size = self.size + request.size - before.size
            read = self._read(request, before)
            self.bill.charge(
                request, size, read, request.uncached, request.output, request.lifetime
            )
        self.bill.compactions += self.bill.counts(turn)
        self.offset = self.compacted_to = 0

    def _leave_out_compaction(self, turn: Turn, before: Turn, summary: Summary, growth: int) -> int:
        """Take off what a recorded compaction cost, and return the size without it."""
        if not summary.request:
            # The bill lacks it, but the compactions that take its place are charged in full.
            self._write_summary(turn, before.size, before.size, output_of(summary), times=-1)
        size = max(self.size + growth - summary.reread, self.opening)
        self._read_again(turn, size, times=-summary.reread_requests)
        return size

    def _starts_afresh(self, turn: Turn, read: int) -> bool:
        is_cold = read <= self.opening
        return turn.is_prompted and 0 < self.plan.fresh_after <= turn.pause and is_cold

    def _write_summary(
        self, turn: Turn, size: int, read: int, output: float, times: int = 1
    ) -> None:
        lifetime = turn.lifetime and LIFETIMES["5m"]
        whole = size + INSTRUCTION_TOKENS
        self.bill.charge(turn, whole, read, INSTRUCTION_TOKENS, output, lifetime, times)

    def _catch_up(self, turn: Turn, size: int, *, is_fresh: bool) -> None:
        """Charge the requests that read files again, and count the new beginning."""
        self._read_again(turn, size, times=self.sizes.reread_requests)
        self.compacted_to = size
        if not is_fresh:
            self.bill.compactions += self.bill.counts(turn)
            return
        self.bill.fresh_starts += self.bill.counts(turn)
        if self.plan.leaning(Doubt.COMPACTION_SIZES) > 0:  # The model writes the handoff.
            self._write_summary(turn, self.size, self.size, self.sizes.output)

    def _read_again(self, turn: Turn, size: int, times: float) -> None:
        self.bill.charge(turn, size, size, 0, REREAD_OUTPUT_TOKENS, turn.lifetime, times)


def _removed(agent: Agent, plan: Plan) -> tuple[Iterable[int], int, int]:
    """Return the tokens that a plan takes out of each turn, the start-up text and its prefix."""
    if not (plan.cuts or plan.overhead):
        return repeat(0), 0, 0
    steps, of_shared = [0.0] * len(agent.turns), 0.0
    per_call = dict(plan.overhead.per_call if plan.overhead else ())
    for text in agent.thread.texts:
        share = plan.share_of(text)
        if not (share or per_call):
            continue
        if text.kind in ("tool", "digest"):
            share *= plan.leaning(Doubt.SHRINKING) <= 0
        else:
            share *= 1 - _ERROR_OF_TEXT * plan.leaning(Doubt.TEXT_SIZES)
        added = per_call.get(text.name, 0) if text.kind == "tool" else 0
        for index, tokens in text.steps if share or added else ():
            steps[index] += tokens * share - (added if tokens > 0 else -added)
        of_shared += text.steps[0][1] * share * text.is_shared
    steps[0] -= plan.overhead.at_start if plan.overhead else 0
    removed = list(map(round, accumulate(steps)))
    return removed, min(removed[0], agent.opening), min(round(of_shared), agent.shared)


class _Bill:
    """Adds up an agent's tokens by their price."""

    def __init__(self, history: History, agent: Agent, plan: Plan) -> None:
        self.compactions = self.fresh_starts = 0
        self._since, self._until = history.period
        self._tariffs, self._plan = agent.tariffs, plan
        self._cards: list[RateCard] = [
            (plan.model and history.pricer(plan.model, each.day)) or each.card
            for each in agent.tariffs
        ]
        self._edges = [card.tiers[0].above if card.tiers else inf for card in self._cards]
        self._sums: dict[tuple[int, int, int], list[float]] = defaultdict(lambda: [0, 0, 0, 0])
        """By tariff, lifetime, and the size of the request if that is in a dearer tier."""

    def counts(self, turn: Turn) -> bool:
        return self._since <= turn.at < self._until and not turn.is_copy

    def charge(
        self,
        turn: Turn,
        size: int,
        read: int,
        uncached: int,
        output: float,
        lifetime: int,
        times: float = 1,
    ) -> None:
        """Charge a request at the time and the price of a turn. A negative `times` refunds it."""
        if not self._since <= turn.at < self._until or turn.is_copy:
            return
        if read > size:
            read = size
        if uncached > size - read or lifetime == NO_EXPIRY:
            uncached = size - read
        sums = self._sums[turn.tariff, lifetime, size if size > self._edges[turn.tariff] else 0]
        sums[0] += uncached * times
        sums[1] += output * times
        sums[2] += read * times
        sums[3] += (size - read - uncached) * times

    def total(self) -> Tally:
        tally = Tally(0, self.compactions, self.fresh_starts)
        for (tariff, lifetime, size), tokens in self._sums.items():
            rates, recorded = self._cards[tariff].rates_at(size), self._tariffs[tariff].model
            model = self._plan.model or recorded
            if self._plan.doubt is Doubt.TOKENIZER:
                tokens = [each * _scale(model) / _scale(recorded) for each in tokens]
            uncached, output, read, written = tokens
            written *= rates.cache_write_1h if lifetime == _HOUR else rates.cache_write
            cost = uncached * rates.input + output * rates.output + read * rates.cache_read
            tally.usd += (cost + written) / PICO
            tally.add_tokens(model, tokens)
        return tally


def _scale(model: str) -> float:
    return PUBLIC_SCALES.get(family_of(model), 1)
