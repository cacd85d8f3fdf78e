"""Replays a whole history under a plan, and gives the saving its range and its basis."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..clients.claude import CLIENT_ID as CLAUDE_CODE
from ..events.changes import Change
from .engine import Tally, narrowed, replay
from .history import Agent, History, Session
from .plan import AS_RECORDED, Cut, Doubt, Plan

Basis = Literal["replayed", "modelled", "upper_bound"]
Fixes = Mapping[str | None, Sequence[Change]]
"""The changes that are already made in Claude Code, by project. None is for all projects."""

ERROR_OF_RULES = 0.05  # As a share of the saving: what no single assumption accounts for.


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
        self, history: History, fixes: Fixes | None = None, only: Sequence[Agent] | None = None
    ) -> None:
        """Every plan starts from the `fixes`, and can't change them. `only` narrows its totals."""
        self.history, self._fixes = history, fixes or {}
        self._agents = history.agents if only is None else only
        self._replays: dict[tuple[Agent, Plan], Tally] = {}
        self._totals: dict[Plan, Tally] = {}
        self._fixed_usd = {each.id: history.fixed_usd(each) for each in history.sessions}

    def of_agents(self, agents: Iterable[Agent], plan: Plan) -> Tally:
        total = Tally()
        for each in self._tallies(agents, plan):
            total.add(each)
        return total

    def session_usd(self, plan: Plan) -> dict[str, float]:
        costs = {
            s.id: self._fixed_usd[s.id] * (not _is_dropped(s, plan)) for s in self.history.sessions
        }
        for agent, each in zip(self._agents, self._tallies(self._agents, plan), strict=True):
            costs[agent.session.id] += each.usd
        return costs

    def total(self, plan: Plan) -> Tally:
        """Return the whole history's dollars, and the counts of the plan's client. No tokens."""
        if plan not in self._totals:
            tallies = self._tallies(self._agents, plan)
            pairs = zip(self._agents, tallies, strict=True)
            own = [each for agent, each in pairs if plan.client in ("", agent.session.client)]
            kept = (each for each in self.history.sessions if not _is_dropped(each, plan))
            self._totals[plan] = Tally(
                sum(each.usd for each in tallies) + sum(self._fixed_usd[each.id] for each in kept),
                sum(each.compactions for each in own),
                sum(each.fresh_starts for each in own),
            )
        return self._totals[plan]

    def saving(self, plan: Plan, before: Plan = AS_RECORDED) -> float:
        return self.total(before).usd - self.total(plan).usd

    def outcome(self, plan: Plan, before: Plan = AS_RECORDED, *, has_range: bool = True) -> Outcome:
        """Return a plan's cost. Each doubt moves the saving, and the range adds up those moves."""
        before = replace(before, client=plan.client)
        saving, after, first = self.saving(plan, before), self.total(plan), self.total(before)
        less = more = ERROR_OF_RULES * abs(saving) * (Doubt.SHRINKING not in plan.doubts())
        for doubt in plan.doubts() if has_range else ():
            moves = [
                self.saving(*(replace(each, doubt=doubt, side=side) for each in (plan, before)))
                - saving
                for side in doubt.sides
            ]
            less, more = less - min(0, *moves), more + max(0, *moves)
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

    def _tallies(self, agents: Iterable[Agent], plan: Plan) -> list[Tally]:
        plans = {project: self._with_fixes(plan, project) for project in self._fixes}
        found = []
        for agent in agents:
            session, whole = agent.session, plan
            if plans and session.client == CLAUDE_CODE:
                whole = plans.get(session.project) or plans.get(None) or plan
            key = agent, narrowed(whole, agent)
            if key not in self._replays:
                self._replays[key] = replay(self.history, *key)
            found.append(Tally() if _is_dropped(session, whole) else self._replays[key])
        return found

    def _with_fixes(self, plan: Plan, project: str | None) -> Plan:
        own = plan if plan.client in ("", CLAUDE_CODE) else AS_RECORDED
        changes = (*self._fixes.get(None, ()), *(self._fixes[project] if project else ()))
        return reduce(Plan.with_change, changes, own)


def _is_dropped(session: Session, plan: Plan) -> bool:
    """Return whether the session is the work of a plugin that the plan takes out."""
    return bool(session.helper_of) and Cut("plugin", session.helper_of or "") in plan.cuts
