"""Finds the changes that are worth trying on a history, and chooses those worth making."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from ..clients.claude import CLIENT_ID as CLAUDE_CODE
from ..clients.claude.switches import COMPACTION_RESERVE, SMALLEST_WINDOW, settings_for
from ..core import server_names
from ..events.changes import LIFETIMES, Change, Lever
from .engine import narrowed
from .history import Agent, History
from .plan import AS_RECORDED, EVERY_TOOL, Cut, Overhead, Plan
from .removable import Removables
from .scenarios import InForce, Outcome, Replayer

RUNTIME = Overhead("runtime", at_start=280)
DIGESTS = Cut("digest", EVERY_TOOL, 0.96)
"""The runtime's tokens with every tool loaded, and its digests at their best."""
LEAST_UNUSED_SESSIONS = 3

_SIZES = (70, 80, 100, 120, 140, 160, 200, 250, 300, 400, 500, 700)
_LEAST_ROOM, _ADVISED_ROOM = 20_000, 50_000  # The tokens of work between two compactions.
_NEARLY_AS_GOOD = 0.85
_RECENT_AGENTS, _RECENT_SECONDS = 5, 30 * 86_400
_MOST_REMOVALS, _LARGEST_LOOKED_AT = 5, 40
_MOST_CHANGES = 5
_LEAST_USD = 0.05
# The least saving that is worth a change, as a share of the client's bill.
_LEAST_SHARES = {Lever.COMPACT_AT: 0.03, Lever.SUBAGENT_MODEL: 0.03}
_LEAST_SHARES |= {Lever.CACHE: 0.01, Lever.SUBAGENT_CACHE: 0.01}
_LEAST_SHARE_OF_UNUSED = 0.002
_LIFETIME_LEVERS = (Lever.CACHE, Lever.SUBAGENT_CACHE)


class Setup(Protocol):
    """What the user's client is set to now, which the recorded sessions may not show."""

    def in_force(self, projects: Collection[str]) -> InForce:
        """Return the changes that the settings make, whether by a fix or by hand."""

    def exact(self, change: Change, projects: Sequence[str]) -> Change | None:
        """Return it with its plugin or server named as the settings do, or None if it is absent."""

    def overriding(self, change: Change, projects: Sequence[str]) -> list[str]:
        """Return a sentence for each variable or managed setting that would win over the change."""

    def can_do_without(self, change: Change, projects: Sequence[str]) -> bool:
        """Return whether an unused thing is still there, and does no work through hooks."""


class Advised(NamedTuple):
    change: Change
    outcome: Outcome
    """Compared with the changes before it, so that no saving counts twice."""


def smallest_size(history: History, client: str) -> int:
    """Return what a context holds straight after a compaction."""
    return history.usual_opening(client) + history.compaction_sizes(client).added


def compaction_sizes(history: History, client: str, room: int = _LEAST_ROOM) -> list[int]:
    """Return the sizes at which this client's sessions could have compacted instead."""
    least = smallest_size(history, client) + room
    least = max(least, SMALLEST_WINDOW - COMPACTION_RESERVE)
    peak = max((agent.peak for agent in history.agents_of(client)), default=0)
    return [size * 1_000 for size in _SIZES if least <= size * 1_000 < peak]


def every_plan(
    replayer: Replayer, cheaper_models: Callable[[str], list[str]]
) -> Iterator[tuple[Change | None, Plan]]:
    """Yield one plan for each lever, client and value that would have changed anything."""
    history = replayer.history
    for client in history.clients:
        base = Plan(client=client)
        sizes = [Change.compacting_at(size) for size in compaction_sizes(history, client)]
        changes = sorted(sizes, key=lambda c: -replayer.saving(base.with_change(c)))[:1]
        changes += [Change(lever, name) for lever in _LIFETIME_LEVERS for name in LIFETIMES]
        changes += Removables(history, client).largest(_MOST_REMOVALS)
        for lever in (Lever.MODEL, Lever.SUBAGENT_MODEL):
            models = (Change(lever, model) for model in cheaper_models(client))
            changes += [c for c in models if replayer.saving(base.with_change(c)) > 0][:1]
        plans: list[tuple[Change | None, Plan]] = [(c, base.with_change(c)) for c in changes]
        plans.append((None, replace(base, fresh_after=LIFETIMES["1h"])))
        for tool in costliest_tools(history, client, 1):
            plans.append((None, replace(base, cuts=(Cut("tool", tool, 0.5),))))
        if client == CLAUDE_CODE:
            plans.append((None, replace(base, cuts=(DIGESTS,), overhead=RUNTIME)))
        yield from (each for each in plans if replayer.saving(each[1]))


def costliest_tools(history: History, client: str, count: int) -> list[str]:
    tokens: Counter[str] = Counter()
    for agent in history.agents_of(client):
        for text in (each for each in agent.thread.texts if each.kind == "tool"):
            tokens[text.name] += text.billed
    return [tool for tool, _ in tokens.most_common(count)]


def advise(
    recorded: Replayer, replayer: Replayer, setup: Setup, subagent_models: Callable[[], list[str]]
) -> list[Advised]:
    """Return the changes to make, the best first.

    Each is chosen by what it saves beyond those before it, and must save at both ends of its range.
    `replayer` starts from the settings in force. The size to compact at comes from `recorded`, or
    each size that was taken would be followed by a smaller one.
    """
    found = [
        each
        for client in replayer.history.clients
        for each in _advise_client(
            replayer, setup, client, _candidates(recorded, client, subagent_models)
        )
    ]
    return sorted(found, key=lambda each: -each.outcome.saving_usd)[:_MOST_CHANGES]


def _candidates(
    recorded: Replayer, client: str, subagent_models: Callable[[], list[str]]
) -> list[Change]:
    agents = recorded.history.agents_of(client)
    changes = list(_gentlest_size(recorded, client))
    if client == CLAUDE_CODE:
        changes += [Change(lever, name) for lever in _LIFETIME_LEVERS for name in LIFETIMES]
        changes += _unused(recorded.history)
        if any(not each.is_main for each in agents):
            changes += [Change(Lever.SUBAGENT_MODEL, model) for model in subagent_models()]
    return [change for change in changes if _still_applies(change, agents)]


def _advise_client(
    replayer: Replayer, setup: Setup, client: str, changes: list[Change]
) -> Iterator[Advised]:
    plan, agents = Plan(client=client), replayer.history.agents_of(client)
    spent = replayer.of_agents(agents, AS_RECORDED).usd
    while changes:
        savings = {c: replayer.saving(plan.with_change(c), plan) for c in changes}
        if not (paying := [c for c in changes if savings[c] >= _least_saving(c, spent)]):
            return
        best = max(paying, key=savings.__getitem__)
        # Another lifetime may pay only once the context is smaller.
        changes = [c for c in changes if c in paying or c.lever in _LIFETIME_LEVERS]
        outcome = replayer.outcome(plan.with_change(best), plan)
        changes = [c for c in changes if c != best and (c.lever.removes or c.lever != best.lever)]
        if outcome.high_usd < outcome.before_usd and _can_be_made(best, agents, setup):
            plan = outcome.plan
            yield Advised(best, outcome)


def _can_be_made(change: Change, agents: list[Agent], setup: Setup) -> bool:
    if not change.lever.removes:
        return True
    plan = AS_RECORDED.with_change(change)
    having = (each for each in reversed(agents) if narrowed(plan, each) != AS_RECORDED)
    projects = list(dict.fromkeys(filter(None, (each.session.project for each in having))))
    return bool(settings_for(change)) and setup.can_do_without(change, projects)


def _least_saving(change: Change, spent: float) -> float:
    return max(_LEAST_USD, spent * _LEAST_SHARES.get(change.lever, _LEAST_SHARE_OF_UNUSED))


def _gentlest_size(replayer: Replayer, client: str) -> Iterator[Change]:
    """Yield the largest size that saves nearly the most, since every compaction loses detail."""
    base = Plan(client=client)
    sizes = compaction_sizes(replayer.history, client, _ADVISED_ROOM)
    changes = map(Change.compacting_at, sizes)
    savings = {change: replayer.saving(base.with_change(change)) for change in changes}
    if (most := max(savings.values(), default=0)) > 0:
        yield [each for each, saving in savings.items() if saving >= _NEARLY_AS_GOOD * most][-1]


def _unused(history: History) -> list[Change]:
    ours = {server_names.RECORDER, server_names.RUNTIME}
    known = Removables(history, CLAUDE_CODE)
    unused = (
        each
        for each in known.largest(_LARGEST_LOOKED_AT)
        if each.value not in ours and known.uses(each) == 0
        if known.sessions_with(each) >= LEAST_UNUSED_SESSIONS
    )
    return list(islice(unused, _MOST_REMOVALS))


def _still_applies(change: Change, agents: list[Agent]) -> bool:
    """Return whether the latest sessions show that the change has not been made already."""
    by_age = sorted(agents, key=lambda each: -each.turns[-1].at)
    if change.lever is Lever.COMPACT_AT:
        # Each project may have a limit of its own.
        showing = [a for a in by_age if a.compacted_at or a.peak > change.tokens]
        lately = (a for a in showing if showing[0].turns[-1].at - a.turns[-1].at <= _RECENT_SECONDS)
        latest = {agent.session.project: agent for agent in reversed([*lately])}.values()
        return any(max(each.compacted_at, default=each.peak) > change.tokens for each in latest)
    if change.lever.removes:
        since = by_age[0].turns[-1].at - _RECENT_SECONDS
        mains = (a for a in reversed(by_age) if a.is_main and a.turns[-1].at >= since)
        recent = list({agent.session.project: agent for agent in mains}.values())
    else:
        is_of_main = change.lever is Lever.CACHE
        recent = [agent for agent in by_age if agent.is_main == is_of_main][:_RECENT_AGENTS]
    plan = AS_RECORDED.with_change(change)
    return any(narrowed(plan, agent) != AS_RECORDED for agent in recent)
