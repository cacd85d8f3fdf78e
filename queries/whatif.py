"""What the sessions would have cost under other settings, and which changes are worth making."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, reduce
from math import inf
from sqlite3 import Connection
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ..clients.claude import CLIENT_ID as CLAUDE_CODE
from ..core.errors import UserError
from ..core.formatting import compact
from ..core.paths import Paths
from ..events.changes import Change, Lever
from ..events.profile import EXPERIMENT
from ..replay import levers, names
from ..replay.compaction_sizes import CompactionSizes
from ..replay.engine import Tally
from ..replay.history import History, Session
from ..replay.plan import AS_RECORDED, Cut, Overhead, Plan
from ..replay.removable import Removables
from ..replay.scenarios import InForce, Outcome, Replayer, those_that_save
from ..signals.gaps import Reason, reasons_of
from ..signals.model_names import canonical_name, is_claude
from ..signals.prices import RateCard
from ..stats.limit_rate import Estimate, Rate, Tokens, points_for
from ..store.filters import Filters
from ..store.traces import unpack
from .limit_history import learned_rates
from .measurements import measurements

if TYPE_CHECKING:
    from ..settings.loading import Settings

NEAR_ENOUGH = 0.03
"""How far a session's replay may be from its bill, to count as near."""

_DAY = 86_400
_MOST_CHOICES = 12
_FAMILIES = ("fable", "opus", "sonnet", "haiku")
_SESSIONS = """
SELECT s.id, s.client, s.project, s.helper_of, s.gaps, s.unpriced_models, s.stale, t.packed,
       (SELECT total(cost_usd) FROM requests WHERE session = s.number AND at >= ? AND at < ?)
FROM sessions s LEFT JOIN traces t ON t.session = s.number
WHERE {where} AND s.requests ORDER BY s.started_at, s.id
"""


class Question(Struct, kw_only=True):
    """The options of `whatif`, with names as the user typed them."""

    changes: list[Change] = []
    without: list[str] = []
    shrink: list[tuple[str, float]] = []
    saver: str | None = None
    fresh_after: int = 0


class LimitSaving(NamedTuple):
    client: str
    window_minutes: int
    saved: Estimate
    sessions: int
    """Those that it covers."""


class Scenario(Struct, kw_only=True):
    outcome: Outcome
    changes: list[Change]
    """Those of its parts that are a setting."""
    exact: dict[Change, Change | None] = {}
    """Each change with its plugin or server named as the settings do. See `Setup.exact`."""
    overriding: list[str] = []
    """Sentences on what would win over its settings."""
    alone_usd: float | None = None
    """In advice, what it would have saved without the other changes."""
    only_folder: str | None = None
    """Its one project, if that is on this machine."""
    own_plan: Plan
    """What it does itself. The outcome's plan may include earlier advice."""
    sessions: int
    clients: list[str]
    limits: list[LimitSaving]
    sizes: dict[str, CompactionSizes]
    """By client, if it compacts or starts afresh."""
    uses: dict[Change, int | None]
    """How often each thing that it takes out was used. See `Removables.uses`."""
    may_inject: list[Change]
    """The plugins that it takes out whose hooks may have added text that is not counted."""
    projects: list[str]
    """This, `sessions` and `clients` are those in which it would have changed anything."""

    def is_absent(self, change: Change) -> bool:
        """Return whether this machine lacks what the change names."""
        return not self.exact.get(change, change)

    def as_in_settings(self, change: Change) -> Change:
        """Return a change as its setting names it, with a blank for an unknown marketplace."""
        if exact := self.exact.get(change, change):
            return exact
        is_plugin = change.lever is Lever.NO_PLUGIN
        return change._replace(value=f"{change.value}@MARKETPLACE") if is_plugin else change

    @property
    def is_only_settings(self) -> bool:
        return self.own_plan == _plan_of(self.changes, Plan(client=self.own_plan.client))


class Replay(Struct, kw_only=True):
    """What really happened, replayed, and the scenarios beside it."""

    sessions: int
    left_out: dict[str, int]
    """The other sessions, by why."""
    client_usd: dict[str, float]
    """Each client's part of the bill."""
    billed_usd: float
    replayed_usd: float
    carried_over_usd: float
    """The part of both that is not replayed: fees, side requests and unlogged costs."""
    sessions_near: int
    lower_bound_reasons: list[Reason]
    scenarios: list[Scenario] = []
    windows: list[Outcome] = []
    """Each size that was tried in the search for the best one to compact at."""

    def named_as_in(self, setup: levers.Setup) -> "Replay":
        """Return it with each plugin and server named as its setting must name it."""
        for each in self.scenarios:
            each.exact = {change: setup.exact(change, each.projects) for change in each.changes}
            changes = each.changes if CLAUDE_CODE in each.clients else []
            each.overriding = [line for c in changes for line in setup.overriding(c, each.projects)]
            if len(each.projects) == 1 and os.path.isdir(each.projects[0]):
                each.only_folder = each.projects[0]
        return self


def _plan_of(changes: Sequence[Change], start: Plan) -> Plan:
    return reduce(Plan.with_change, changes, start)


class Prices:
    """The user's prices for models that the sessions did not use. They are slow to load."""

    @cached_property
    def _settings(self) -> "Settings":
        from ..settings.loading import Settings

        return Settings.load(Paths.from_environment())

    def card(self, model: str, day: int) -> RateCard | None:
        from ..events.types import Usage

        every_kind = Usage(input=1, cache_read=1, cache_write=1 + is_claude(model))
        usage = replace(every_kind, cache_write_1h=int(is_claude(model)))
        return self._settings.signal_config.prices.card(model, day * _DAY, usage)

    def model(self, name: str, day: int) -> str:
        """Return a model's full name. A family, such as `sonnet`, means its newest listed one."""
        model = name.strip()
        if (family := model.lower()) in _FAMILIES:
            from ..signals import price_list

            lists = price_list.lists_in_use(self._settings.price_sources.download)
            own = (m for m in price_list.models(lists[0]) if m.startswith(f"claude-{family}-"))
            model = max(own, key=lambda m: list(map(int, re.findall(r"\d+", m))), default=model)
        if not self.card(model, day):
            raise UserError(
                f"No price is known for the model {model!r}.",
                "Check its name, run `ctx-stats prices update`, or set its [prices] in the config.",
            )
        return model


class Choices(Struct):
    """What the levers can be set to for some sessions."""

    compaction_sizes: list[int]
    without: list[Change]
    tools: list[str]
    models: list[str]


class Replays:
    """Answers questions about the sessions that match the filters, which it loads once."""

    def __init__(self, db: Connection, filters: Filters, now: float) -> None:
        self._db, self._now, self.prices = db, now, Prices()
        self._left_out: Counter[str] = Counter()
        self._gaps: list[str | None] = []
        since, until = filters.since, filters.until
        period = -inf if since is None else since, inf if until is None else until
        self.history = History(self._load(filters, period), cache(self.prices.card), period)
        self.replayer = Replayer(self.history)

    def reading(self, db: Connection) -> "Replays":
        """Return it with this connection, and end its transaction: a long one grows the WAL."""
        db.rollback()
        self._db = db
        return self

    @cached_property
    def choices(self) -> Choices:
        history, clients = self.history, self.history.clients
        least = max((levers.smallest_size(history, each) for each in clients), default=0)
        sizes = {size for each in clients for size in levers.compaction_sizes(history, each)}
        own = (model for each in clients for model in self._cheaper_models(each))
        return Choices(
            sorted(size for size in sizes if size > least),
            self._removables.largest(_MOST_CHOICES),
            levers.costliest_tools(history, "", _MOST_CHOICES),
            list(dict.fromkeys(own)),
        )

    def _load(self, filters: Filters, period: tuple[float, float]) -> Iterator[Session]:
        where, values = filters.where_sessions()
        rows = self._db.execute(_SESSIONS.format(where=where), [*period, *values]).fetchall()
        self._db.rollback()  # The WAL would grow for as long as the replays take.
        for session, client, project, helper_of, gaps, unpriced, stale, packed, billed in rows:
            if helper_of == EXPERIMENT:
                self._left_out["benchmark"] += 1
            elif packed is None:
                self._left_out["no_price" if unpriced else "not_read" if stale else "no_sizes"] += 1
            else:
                self._gaps.append(gaps)
                yield Session(session, client or "", project, helper_of, billed, unpack(packed))

    def as_recorded(self) -> Replay:
        history, costs = self.history, self.replayer.session_usd(AS_RECORDED)
        errors = ((abs(costs[s.id] - s.billed_usd), s.billed_usd) for s in history.sessions)
        return Replay(
            sessions=len(history.sessions),
            left_out=dict(sorted(self._left_out.items())),
            client_usd={
                client: sum(s.billed_usd for s in history.sessions if s.client == client)
                for client in history.clients
            },
            billed_usd=history.billed_usd,
            replayed_usd=sum(costs.values()),
            carried_over_usd=sum(map(history.fixed_usd, history.sessions)),
            sessions_near=sum(error <= NEAR_ENOUGH * billed for error, billed in errors),
            lower_bound_reasons=reasons_of(self._gaps),
        )

    def every_lever(self) -> Replay:
        """Try each lever by itself, and rank them by what they would have saved."""
        replayer, history = self.replayer, self.history
        scenarios = [
            self._scenario(replayer.outcome(plan), [change] if change else [], replayer)
            for change, plan in levers.every_plan(replayer, self._cheaper_models)
        ]
        windows = [
            replayer.outcome(Plan(client=client, compact_at=size), has_range=False)
            for client in history.clients
            for size in levers.compaction_sizes(history, client)
        ]
        scenarios.sort(key=lambda each: each.outcome.cost_usd)
        return replace(self.as_recorded(), scenarios=scenarios, windows=windows)

    def answer(self, question: Question) -> Replay:
        """Replay all of a question's options together. Raises UserError if one can't be."""
        if not self.history.sessions:
            return self.as_recorded()
        changes = [*map(self.checked, question.changes)]
        changes += (c for name in question.without for c in names.removals(self.history, name))
        changes = list(dict.fromkeys(changes))
        plan = _plan_of(changes, Plan(fresh_after=question.fresh_after))
        cuts = [names.shrinking(self.history, *each) for each in question.shrink]
        overhead = self._overhead(question.saver, cuts)
        plan = replace(plan, cuts=(*plan.cuts, *cuts), overhead=overhead)
        scenario = self._scenario(self.replayer.outcome(plan), changes, self.replayer)
        return replace(self.as_recorded(), scenarios=[scenario])

    def advice(self, setup: levers.Setup) -> Replay:
        """Return the changes to make beyond those in force, each net of those before it."""
        replayer = self.starting_from(self.in_force(setup))
        advised = levers.advise(
            self.replayer, replayer, setup, lambda: self._cheaper_models(CLAUDE_CODE)[:1]
        )
        scenarios = [self._scenario(each.outcome, [each.change], replayer) for each in advised]
        for each in scenarios:
            each.alone_usd = replayer.saving(each.own_plan)
        return replace(self.as_recorded(), scenarios=scenarios)

    def in_force(self, setup: levers.Setup) -> InForce:
        return setup.in_force({each.project for each in self.history.sessions if each.project})

    def starting_from(self, in_force: InForce) -> Replayer:
        """Return a replayer with those of these changes that can be replayed, and that save."""
        usable = defaultdict(list)
        for place, changes in in_force.items():
            for change in changes if place[0] in self.history.clients else ():
                with suppress(UserError):
                    usable[place].append(self.checked(change))
        saving = those_that_save(self.history, usable)
        return Replayer(self.history, saving) if saving else self.replayer

    def checked(self, change: Change) -> Change:
        """Return a change with its model's full name. Raises UserError if it can't be replayed."""
        if change.lever in (Lever.MODEL, Lever.SUBAGENT_MODEL):
            return change._replace(value=self.prices.model(change.value, int(self._now // _DAY)))
        if change.lever is Lever.COMPACT_AT:
            client = max(self.history.clients, key=lambda c: levers.smallest_size(self.history, c))
            if change.tokens <= (least := levers.smallest_size(self.history, client)):
                opening = self.history.usual_opening(client)
                raise UserError(
                    f"{change.tokens:,} tokens is too small to compact at: your start-up text is "
                    f"~{compact(opening)}, and straight after a compaction the context holds "
                    f"~{compact(least)}.",
                    "`ctx-stats whatif` finds the best size.",
                )
        return change

    def _cheaper_models(self, client: str) -> list[str]:
        """Return the models to try: Claude's next two families, or else the user's own."""
        if client == CLAUDE_CODE:
            return [self.prices.model(name, int(self._now // _DAY)) for name in _FAMILIES[-2:]]
        cards = {t.model: t.card for a in self.history.agents_of(client) for t in a.tariffs}
        by_price = sorted(cards, key=lambda model: -cards[model].base.input)
        return [canonical_name(model) for model in by_price[1:] if cards[model].base.input]

    def _overhead(self, saver: str | None, cuts: Sequence[Cut]) -> Overhead | None:
        if saver in (None, levers.RUNTIME.name):
            return levers.RUNTIME if saver or levers.DIGESTS in cuts else None
        known = [each for each in measurements(self._db).values() if each.name == saver]
        latest = max(known, key=lambda each: each.at, default=None)
        if latest is None or latest.tokens_per_request is None:
            raise UserError(
                f"The tokens that {saver!r} adds have not been measured.",
                "`ctx-stats plugins measure` weighs a plugin, installed or not.",
            )
        return Overhead(latest.name, latest.tokens_per_request, tuple(latest.call_tokens.items()))

    def _scenario(self, outcome: Outcome, changes: list[Change], replayer: Replayer) -> Scenario:
        plan, history = outcome.plan, self.history
        after, before = replayer.session_usd(plan), replayer.session_usd(outcome.before)
        changed = [each for each in history.sessions if after[each.id] != before[each.id]]
        clients = sorted({each.client for each in changed})
        own = _plan_of(changes, Plan(client=plan.client)) if outcome.before.doubts() else plan
        is_modelled = own.compact_at or own.fresh_after
        return Scenario(
            outcome=outcome,
            changes=changes,
            own_plan=own,
            sessions=len(changed),
            clients=clients,
            limits=list(self._limit_savings(outcome, clients, replayer)),
            sizes={client: history.compaction_sizes(client) for client in clients if is_modelled},
            uses={each: self._removables.uses(each) for each in changes if each.lever.removes},
            may_inject=[each for each in changes if self._removables.may_inject(each)],
            projects=sorted({each.project for each in changed if each.project}),
        )

    @cached_property
    def _removables(self) -> Removables:
        return Removables(self.history)

    @cached_property
    def _rates(self) -> dict[tuple[str, str, int], Rate]:
        return learned_rates(self._db, self._now)

    def _limit_savings(
        self, outcome: Outcome, clients: list[str], replayer: Replayer
    ) -> Iterator[LimitSaving]:
        for (client, pool, minutes), rate in self._rates.items():
            if client not in clients or pool:
                continue
            # The rate is known only for the models that were in use while the limit was read.
            saved, sessions = Tally(), set()
            for agent in self.history.agents_of(client):
                own = replayer.of_agents([agent], outcome.before)
                for model, tokens in replayer.of_agents([agent], outcome.plan).tokens.items():
                    own.add_tokens(model, [-each for each in tokens])
                if rate.columns.seen.issuperset((model, False) for model in own.tokens):
                    saved.add(own)
                    sessions.add(agent.session.id)
            changed = {model: Tokens(*each) for model, each in saved.tokens.items() if any(each)}
            if changed and (points := points_for(rate, changed)):
                yield LimitSaving(client, minutes, points, len(sessions))
