"""Measures what a change has saved, from the bills of the sessions that started after it.

Text that was taken out is measured as the fall in the billed size of first requests. For a
setting, the sessions whose bills show it are replayed with the value that it had before. Either
way a change that had no effect shows no saving.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from math import sqrt
from statistics import fmean, median, mode
from typing import Literal, NamedTuple

from msgspec import Struct

from ..clients.claude.switches import COMPACTION_RESERVE
from ..events.changes import LIFETIMES, Change, Lever
from ..signals.model_names import canonical_name, family_of
from ..stats.distributions import t_quantile
from .history import Agent, History
from .plan import AS_RECORDED, Overhead, Plan
from .scenarios import ERROR_OF_RULES, Replayer

LEAST_SESSIONS = 3

_CONFIDENCE = 0.95
_ERROR_OF_PROMPT = 0.2  # A first prompt's size is an estimate.
_USUAL_LIMIT = 200_000 - COMPACTION_RESERVE
_PROBE_TOKENS = 1_000

Status = Literal["too_soon", "saved", "cost_more", "no_effect", "unmeasurable"]


class Proof(Struct, kw_only=True):
    status: Status
    sessions: int
    """Those that started while it was in force."""
    billed_usd: float
    saved_usd: float | None = None
    low_usd: float | None = None
    high_usd: float | None = None
    evidence: str
    """What the bills show, or why there is no figure."""


class _Saving(NamedTuple):
    usd: float
    low: float
    high: float
    evidence: str


class _NoFigure(NamedTuple):
    status: Status
    reason: str


def prove(
    change: Change, before: History, after: History, own_share: Callable[[Agent, Agent], float]
) -> Proof:
    """Return what a change saved in the sessions `after` it.

    `own_share` gives its part in the text that fixes took out between two agents' starts.
    """
    found: _Saving | _NoFigure
    if len(after.sessions) < LEAST_SESSIONS:
        found = _NoFigure("too_soon", f"It takes {LEAST_SESSIONS} sessions that start after it.")
    elif change.lever.removes:
        found = _smaller_requests(before, after, own_share)
    elif change.lever is Lever.COMPACT_AT:
        found = _earlier_compactions(change, before, after)
    else:
        found = _other_setting(change, before, after)
    proof = Proof(
        status="no_effect", sessions=len(after.sessions), billed_usd=after.billed_usd, evidence=""
    )
    if isinstance(found, _NoFigure):
        proof.status, proof.evidence = found
        return proof
    proof.saved_usd, proof.low_usd, proof.high_usd, proof.evidence = found
    if found.low > 0 or found.high < 0:
        proof.status = "saved" if found.low > 0 else "cost_more"
    elif found.low < found.high:
        proof.status = "too_soon"
    return proof


def _without_it(history: History, agents: Sequence[Agent], plan: Plan, evidence: str) -> _Saving:
    """Return how much more these agents would have cost under the earlier setting."""
    outcome = Replayer(history, only=agents).outcome(plan)
    low, high = (usd - outcome.before_usd for usd in (outcome.low_usd, outcome.high_usd))
    return _Saving(-outcome.saving_usd, low, high, evidence)


def _no_effect(evidence: str) -> _Saving:
    return _Saving(0, 0, 0, evidence)


def _earlier_compactions(change: Change, before: History, after: History) -> _Saving | _NoFigure:
    earlier = [agent for agent in before.agents_of("") if agent.is_main]
    sizes = [size for agent in earlier for size in agent.compacted_at]
    # With no compaction to show the old limit, it was at least the largest context.
    limit = round(median(sizes)) if sizes else max([_USUAL_LIMIT, *(a.peak for a in earlier)])
    halfway = (limit + change.tokens) / 2
    is_lower = change.tokens < limit
    agents = after.agents_of("")
    if is_lower:
        shown = [a for a in agents if a.compacted_at and median(a.compacted_at) < halfway]
    else:
        shown = [agent for agent in agents if agent.peak > limit]
    if shown:
        count = sum(len(agent.compacted_at) for agent in shown)
        evidence = f"{count:,} automatic compactions, against a limit of ~{limit:,} tokens before."
        return _without_it(after, shown, Plan(compact_at=limit), evidence)
    if is_lower and any(agent.peak > halfway for agent in agents):
        return _no_effect("Contexts have grown past that size without a compaction.")
    return _NoFigure("too_soon", "No context has reached that size yet.")


def _other_setting(change: Change, before: History, after: History) -> _Saving | _NoFigure:
    is_main = change.lever in (Lever.CACHE, Lever.MODEL)
    is_lifetime = change.lever in (Lever.CACHE, Lever.SUBAGENT_CACHE)
    names = {seconds: name for name, seconds in LIFETIMES.items()}

    def value_of(agent: Agent) -> str:
        return names.get(agent.turns[-1].lifetime, "") if is_lifetime else agent.model

    def shows_it(value: str) -> bool:
        return canonical_name(change.value) in canonical_name(value)

    earlier, later = (
        [agent for agent in history.agents_of("") if agent.is_main == is_main and value_of(agent)]
        for history in (before, after)
    )
    if not later:
        return _NoFigure("too_soon", "No request that it applies to has been made yet.")
    if not earlier:
        return _NoFigure("unmeasurable", "No session from before it shows the earlier value.")
    shown = [agent for agent in later if shows_it(value_of(agent))]
    # Each type of subagent may have had a value of its own.
    usual = mode(map(value_of, earlier))
    values = defaultdict(list)
    for agent in earlier:
        values[agent.thread.agent_type].append(value_of(agent))
    by_old = defaultdict(list)
    for agent in shown:
        if not shows_it(old := mode(values.get(agent.thread.agent_type, [usual]))):
            by_old[old].append(agent)
    if not by_old:
        return _no_effect(f"Requests are billed with {value_of(later[-1])}, as before it.")
    savings = [
        _without_it(after, agents, AS_RECORDED.with_change(change._replace(value=old)), "")
        for old, agents in by_old.items()
    ]
    usd, low, high = map(sum, zip(*(each[:3] for each in savings), strict=True))
    count = f"{sum(map(len, by_old.values())):,} of {len(later):,}"
    evidence = f"{count} agents were billed with it, in place of {' or '.join(sorted(by_old))}."
    return _Saving(usd, low, high, evidence)


def _smaller_requests(
    before: History, after: History, own_share: Callable[[Agent, Agent], float]
) -> _Saving | _NoFigure:
    """Compare like agents' first requests, and price the fall at what later requests paid."""
    groups: dict[object, tuple[list[Agent], list[Agent]]] = defaultdict(lambda: ([], []))
    for side, history in enumerate((before, after)):
        for agent in history.agents_of(""):
            if agent.thread.opening and not agent.turns[0].is_copy:
                key = agent.session.project, agent.thread.agent_type, family_of(agent.model)
                groups[key][side].append(agent)
    pairs = [pair for pair in groups.values() if all(pair)]
    freedom = sum(len(side) - 1 for pair in pairs for side in pair)
    if not pairs:
        return _NoFigure("unmeasurable", "No earlier session has the same project and model.")
    if not freedom:
        return _NoFigure("too_soon", "Too few sessions are like one from before it.")
    variance = sum(_squares(side) for pair in pairs for side in pair) / freedom
    replayer, probe = Replayer(after), Plan(overhead=Overhead("", _PROBE_TOKENS))
    saved = spread = doubt = falls = 0.0
    for earlier, later in pairs:
        costs = (replayer.of_agents(later, plan).usd for plan in (probe, AS_RECORDED))
        share = fmean(own_share(a, b) for a in earlier for b in later)
        price = (next(costs) - next(costs)) / _PROBE_TOKENS * share
        fall = fmean(map(_start_up, earlier)) - fmean(map(_start_up, later))
        typed = (fmean(agent.thread.first_prompt for agent in side) for side in (earlier, later))
        saved, falls = saved + fall * price, falls + fall * share * len(later)
        spread += price**2 * variance * (1 / len(earlier) + 1 / len(later))
        doubt += price * _ERROR_OF_PROMPT * abs(next(typed) - next(typed))
    margin = t_quantile((1 + _CONFIDENCE) / 2, freedom) * sqrt(spread) + doubt
    margin += ERROR_OF_RULES * abs(saved)
    fall = falls / sum(len(later) for _, later in pairs)
    change = f"{abs(fall):,.0f} tokens {'smaller' if fall >= 0 else 'larger'}"
    return _Saving(saved, saved - margin, saved + margin, f"First requests are billed {change}.")


def _start_up(agent: Agent) -> int:
    return agent.turns[0].size - agent.thread.first_prompt


def _squares(agents: list[Agent]) -> float:
    mean = fmean(map(_start_up, agents))
    return sum((_start_up(agent) - mean) ** 2 for agent in agents)
