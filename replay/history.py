"""The sessions that are replayed, and what they show together of compactions and of the cache."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import pairwise
from math import inf
from statistics import median
from typing import NamedTuple

from ..signals.model_names import canonical_name
from ..signals.prices import RateCard
from ..signals.trace import BY_RULE, NO_EXPIRY, Tariff, Thread, Trace, Turn
from .compaction_sizes import CompactionSizes, sizes_of

Pricer = Callable[[str, int], RateCard | None]
"""Returns a model's prices on a day since 1970."""
_Kind = tuple[str | None, str | None, str]


class Session(NamedTuple):
    id: str
    client: str
    project: str | None
    helper_of: str | None
    """The plugin that started it for its own work, if one did."""
    billed_usd: float
    """Within the period."""
    trace: Trace


class Agent:
    """A thread, with what a replay needs to know of it before it starts."""

    def __init__(self, session: Session, thread: Thread) -> None:
        self.session, self.thread, self.turns = session, thread, thread.turns
        self.tariffs: list[Tariff] = session.trace.tariffs
        self.is_main = thread.agent_type is None
        self.model = self.tariffs[self.turns[0].tariff].model
        self.opening, self.shared = thread.opening, thread.shared
        self.peak = max(turn.size for turn in self.turns)
        self.lifetimes = {turn.lifetime for turn in self.turns} - {NO_EXPIRY}
        self.longest_pause = max(turn.pause for turn in self.turns)
        self.summaries = [t.summary for t in self.turns if t.summary and not t.is_copy]

    @property
    def kind(self) -> _Kind:
        """Agents of one kind begin with the same text, and so keep it cached for each other."""
        return self.session.project, self.thread.agent_type, self.model

    @cached_property
    def compacted_at(self) -> list[int]:
        """The sizes at which its client compacted it by itself."""
        return [
            before.size + (turn.summary.estimate_of_newest or turn.summary.newest)
            for before, turn in pairwise(self.turns)
            if turn.summary and turn.summary.is_automatic
        ]

    @cached_property
    def largest_step(self) -> int:
        return max((turn.size - before.size for before, turn in pairwise(self.turns)), default=0)

    @cached_property
    def models(self) -> set[str]:
        used = {turn.tariff for turn in self.turns}
        return {canonical_name(self.tariffs[index].model) for index in used}

    @cached_property
    def inherits_model(self) -> bool:
        """Whether it is the main thread, or a subagent that ran on one of its models."""
        main = self.session.trace.threads[0]
        return any(self.tariffs[turn.tariff].model == self.model for turn in main.turns)


class History:
    """Only the requests inside the period are charged. Those before it still fill the context."""

    def __init__(
        self,
        sessions: Iterable[Session],
        pricer: Pricer,
        period: tuple[float, float] = (-inf, inf),
    ) -> None:
        self.sessions, self.pricer, self.period = list(sessions), pricer, period
        self.agents = [Agent(each, t) for each in self.sessions for t in each.trace.threads]
        self.clients = sorted({each.client for each in self.sessions})
        self.billed_usd = sum(each.billed_usd for each in self.sessions)
        self._by_client = {
            client: [each for each in self.agents if each.session.client == client]
            for client in self.clients
        }
        self._sizes = {
            client: sizes_of([each for agent in agents for each in agent.summaries])
            for client, agents in self._by_client.items()
        }
        for client, agents in self._by_client.items():
            for agent in (each for each in agents if not each.opening):
                agent.opening = min(self.usual_opening(client), agent.turns[0].size)

    def agents_of(self, client: str) -> list[Agent]:
        """Return the agents that a client's settings govern or, with no client, any's."""
        agents = self._by_client.get(client, []) if client else self.agents
        return [each for each in agents if not each.session.helper_of]

    def compaction_sizes(self, client: str) -> CompactionSizes:
        return self._sizes[client]

    def usual_opening(self, client: str) -> int:
        """Return the median size of the main threads' start-up text."""
        return self._usual_openings[client]

    def fixed_usd(self, session: Session) -> float:
        since, until = self.period
        return sum(usd for at, usd in session.trace.fixed if since <= at < until)

    def quiet_seconds(self, agent: Agent, turn: Turn) -> float:
        """Return how long before a turn another agent of its kind was the last to ask."""
        times = self._times[agent.kind]
        index = bisect_left(times, (turn.at, 0))
        at, whose = times[index - 1] if index else (-inf, 0)
        return inf if whose == id(agent) else turn.at - at

    @cached_property
    def kept_by_others(self) -> float:
        """The share of a shared prefix that is found cached, though no session here kept it so."""
        shares = [
            min(turn.read / agent.shared, 1)
            for agent in self.agents
            if agent.shared and agent.lifetimes
            for turn in agent.turns
            if turn.unexpired is not None or turn is agent.turns[0]
            if self.quiet_seconds(agent, turn) > turn.lifetime
        ]
        return sum(shares) / len(shares) if shares else 0

    @cached_property
    def lost_at_prompts(self) -> float:
        """The share of a live cache that is lost at a prompt, to changes that no rule foresees."""
        lost = cached = 0
        for agent in self.agents:
            for before, turn in pairwise(agent.turns) if agent.lifetimes else ():
                if turn.is_prompted and turn.unexpired is None and not turn.summary:
                    kept = min(before.size, turn.size)
                    cached += kept
                    lost += 0 if turn.read == BY_RULE else max(kept - turn.read, 0)
        return lost / cached if cached else 0

    @cached_property
    def _times(self) -> dict[_Kind, list[tuple[float, int]]]:
        times: dict[_Kind, list[tuple[float, int]]] = defaultdict(list)
        for agent in self.agents:
            times[agent.kind] += [(turn.at, id(agent)) for turn in agent.turns]
        return {kind: sorted(each) for kind, each in times.items()}

    @cached_property
    def _usual_openings(self) -> dict[str, int]:
        return {
            client: round(median([a.thread.opening for a in agents if _shows_opening(a)] or [0]))
            for client, agents in self._by_client.items()
        }


def _shows_opening(agent: Agent) -> bool:
    return agent.is_main and agent.thread.opening > 0
