"""Replays a whole history under a plan, and gives the saving its range and its basis."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial, reduce
from math import hypot
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..events.changes import Change
from .engine import Tally, narrowed, replay
from .history import Agent, History
from .plan import AS_RECORDED, Doubt, Plan

Basis = Literal["replayed", "modelled", "upper_bound"]
InForce = Mapping[tuple[str, str | None], Sequence[Change]]
"""The changes that are already made, by client and project. None is for all projects."""

ERROR_OF_RULES = 0.05  # As a share of the saving: what no single assumption accounts for.
_ERROR_OF_COST = 0.003  # About how far a replay of what happened is from the bill.


class Outcome(Struct, kw_only=True):
    """What a plan would have cost. The range is for that cost."""

    plan: Plan
    before: Plan
    """What it is compared with."""
    cost_usd: float
    low_usd: float
    high_usd: float
    before_usd: float
    compactions: int
    compactions_before: int
    fresh_starts: int

    @property
    def saving_usd(self) -> float:
        return self.before_usd - self.cost_usd

    @property
    def saving_range(self) -> tuple[float, float]:
        return self.before_usd - self.high_usd, self.before_usd - self.low_usd

    @property
    def basis(self) -> Basis:
        doubts = set(self.plan.doubts()) - set(self.before.doubts())
        if Doubt.SHRINKING in doubts:
            return "upper_bound"
        return "modelled" if Doubt.COMPACTION_SIZES in doubts else "replayed"


class Replayer:
    """Replays each agent at most once for each plan that affects it differently."""

    def __init__(
        self, history: History, in_force: InForce | None = None, only: Sequence[Agent] | None = None
    ) -> None:
        """Every plan starts from what is `in_force`. `only` narrows its totals."""
        self.history, self._in_force = history, in_force or {}
        self._agents = history.agents if only is None else only
        self._replays: dict[tuple[Agent, Plan], Tally] = {}
        self._by_plan: dict[Plan, dict[Agent, Tally]] = {}
        self._totals: dict[Plan, Tally] = {}
        self._fixed_usd = {each.id: history.fixed_usd(each) for each in history.sessions}

    def of_agents(self, agents: Iterable[Agent], plan: Plan) -> Tally:
        total, tallies = Tally(), self._tallies(plan)
        for agent in agents:
            total.add(tallies[agent])
        return total

    def session_usd(self, plan: Plan) -> dict[str, float]:
        costs = self._fixed_usd | dict.fromkeys(self._dropped(plan), 0.0)
        for agent, each in self._tallies(plan).items():
            costs[agent.session.id] += each.usd
        return costs

    def total(self, plan: Plan) -> Tally:
        """Return the whole history's dollars, and the counts of the plan's client. No tokens."""
        if plan not in self._totals:
            tallies = self._tallies(plan).items()
            own = [each for agent, each in tallies if plan.client in ("", agent.session.client)]
            self._totals[plan] = Tally(
                sum(self.session_usd(plan).values()),
                sum(each.compactions for each in own),
                sum(each.fresh_starts for each in own),
            )
        return self._totals[plan]

    def saving(self, plan: Plan, before: Plan = AS_RECORDED) -> float:
        return self.total(before).usd - self.total(plan).usd

    def outcome(self, plan: Plan, before: Plan = AS_RECORDED, *, has_range: bool = True) -> Outcome:
        """Return a plan's cost. Each doubt moves the saving, and they count as independent."""
        before = replace(before, client=plan.client)
        saving, after, first = self.saving(plan, before), self.total(plan), self.total(before)
        margin = ERROR_OF_RULES * abs(saving) + min(_ERROR_OF_COST * after.usd, abs(saving) / 4)
        less = more = 0 if Doubt.SHRINKING in plan.doubts() else margin
        for doubt in plan.doubts() if has_range else ():
            moves = [
                self.saving(*(self._in_doubt(each, doubt, side) for each in (plan, before)))
                - saving
                for side in doubt.sides
            ]
            less, more = hypot(less, min(0, *moves)), hypot(more, max(0, *moves))
        return Outcome(
            plan=plan,
            before=before,
            cost_usd=after.usd,
            low_usd=after.usd if Doubt.SHRINKING in plan.doubts() else max(after.usd - more, 0),
            high_usd=after.usd + less,
            before_usd=first.usd,
            compactions=after.compactions,
            compactions_before=first.compactions,
            fresh_starts=after.fresh_starts,
        )

    def _in_doubt(self, plan: Plan, doubt: Doubt, side: int) -> Plan:
        """Return the plan with one assumption wrong, if it or a setting in force may make it."""
        may_assume = self._in_force or doubt in plan.doubts()
        return replace(plan, doubt=doubt, side=side) if may_assume else plan

    def _tallies(self, plan: Plan) -> dict[Agent, Tally]:
        if plan not in self._by_plan:
            whole = cache(partial(self._with_settings, plan))
            dropped, found = self._dropped(plan), self._by_plan.setdefault(plan, {})
            for agent in self._agents:
                session = agent.session
                own = whole(session.client, session.project)
                # A limit that is only in force removes no compaction: a window may have caused it.
                is_of_settings = own.compact_at != plan.compact_at
                if is_of_settings and any(size <= own.compact_at for size in agent.compacted_at):
                    own = replace(own, compact_at=0)
                key = agent, narrowed(own, agent)
                if (tally := self._replays.get(key)) is None:
                    tally = self._replays[key] = replay(self.history, *key)
                found[agent] = Tally() if session.id in dropped else tally
        return self._by_plan[plan]

    def _dropped(self, plan: Plan) -> set[str]:
        """Return the sessions that are the work of a plugin which the plan takes out."""
        plugins = {cut.name for cut in plan.cuts if cut.kind == "plugin"}
        return {each.id for each in self.history.sessions if each.helper_of in plugins}

    def _with_settings(self, plan: Plan, client: str, project: str | None) -> Plan:
        """Return the plan for one project. It wins over the user's settings, not the project's."""
        own = plan if plan.client in ("", client) else AS_RECORDED
        below = (
            each for each in self._in_force.get((client, None), ()) if not own.sets(each.lever)
        )
        above = self._in_force.get((client, project), ()) if project else ()
        return reduce(Plan.with_change, (*below, *above), own)


def those_that_save(history: History, in_force: InForce) -> InForce:
    """Return the changes that would have lowered the bill, each beyond those before it.

    Measured from any other, a saving could be larger than what was spent.
    """
    kept: dict[tuple[str, str | None], list[Change]] = {}
    for (client, project), changes in in_force.items():
        agents = [a for a in history.agents_of(client) if project in (None, a.session.project)]
        own = kept[client, project] = [each for each in changes if each.lever.removes]
        least = None
        for change in (each for each in changes if not each.lever.removes):
            least = least or _cost(history, kept, agents)
            own.append(change)
            if (usd := _cost(history, kept, agents)) <= least:
                least = usd
            else:
                own.pop()
    return {place: changes for place, changes in kept.items() if changes}


def _cost(history: History, in_force: InForce, agents: Sequence[Agent]) -> float:
    return Replayer(history, in_force, agents).of_agents(agents, AS_RECORDED).usd
