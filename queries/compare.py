"""Splits everyday sessions into two cohorts, and compares them.

Each `by_` function makes one kind of split. It refuses a name that no session has, and lists the
names in use.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from sqlite3 import Connection
from typing import NamedTuple

from msgspec import Struct

from ..core.errors import UserError
from ..core.garbage import garbage_collector_paused
from ..events.changes import Lever, as_logged, change_named, with_whole_path
from ..signals.bill import Bill
from ..signals.display_names import bill_label
from ..signals.model_names import canonical_name
from ..signals.report import Overview, Report
from ..stats.cohort_comparison import Comparison, StrategyFit, compare, fit_by_strategy
from ..stats.cohort_figures import (
    Member,
    Overhead,
    billed_tokens,
    cohort_of,
    exact_cost,
    fits_of,
    net_cost,
)
from ..stats.cohort_sums import Cohorts, LeftOut, Split
from ..stats.cohort_tosses import Spend, Tosses
from ..store.filters import Filters
from ..store.projects import project_labels
from ..store.sessions import load_report
from . import trials
from .plugins import session_bills
from .sessions import list_sessions

_MAX_LISTED = 10


class SplitRequest(Struct, frozen=True, kw_only=True):
    """How to split the sessions. At most one field is set."""

    plugin: str | None = None
    date: float | None = None
    tags: Sequence[str] = ()
    """One tag, against all other sessions, or two tags. Likewise for the models."""
    models: Sequence[str] = ()
    trial: str | None = None
    handoff: bool = False

    def __post_init__(self) -> None:
        if len(self.tags or self.models) > 2:
            raise UserError("A comparison has two sides. Name one tag or model, or two.")


class CohortReport(Struct):
    sessions: int
    """How many sessions could be compared."""
    comparison: Comparison | None
    """None if no split was asked for, or there is no session to split."""
    fits: list[StrategyFit]
    project_labels: dict[str, str]


@dataclass
class Candidate:
    """One of the user's own sessions, which may be put in a cohort."""

    report: Report
    names: set[str] = field(default_factory=set)
    """The names of the plugins, hooks and MCP servers that appear in the session."""
    silent: set[str] = field(default_factory=set)
    """Those of the names that only its inventory shows."""
    overhead: Overhead = field(default_factory=Overhead)

    @classmethod
    def of(cls, report: Report) -> "Candidate":
        listed = report.details.inventory or ()
        own = {each.name for each in listed if each.kind in ("skill", "agent")}
        return cls(report, {*report.details.plugins, *own}, own)

    def shows(self, plugin: str) -> bool:
        return _is_among(plugin, self.names)

    def has(self, plugin: str) -> bool:
        """Return whether a plugin appears in the session, or a trial turned it on."""
        tags = self.report.details.tags
        on_trial = tags.get(trials.SUBJECT_TAG, "").partition("@")[0] == plugin
        return self.shows(plugin) or (on_trial and tags.get(trials.SIDE_TAG) == trials.ON)

    def add_bill(self, bill: Bill) -> None:
        name = bill_label(bill.kind, bill.name)
        self.names.add(name)
        if not (bill.shows_in_logs or name in self.report.details.plugins):
            self.silent.add(name)
        if bill.own_model_tokens:
            self.charge(bill.own_model_tokens, bill.own_model_usd)

    def charge(self, tokens: float, usd: float | None) -> None:
        """Add what a plugin spent on a model of its own to the session's overhead."""
        before = self.overhead
        total = None if usd is None or before.usd is None else before.usd + usd
        self.overhead = Overhead(before.tokens + tokens, total)


def _is_among(plugin: str, names: Iterable[str]) -> bool:
    spellings = plugin.casefold(), plugin.partition("@")[0].casefold()
    return any(name.casefold() in spellings for name in names)


class Population(NamedTuple):
    candidates: list[Candidate]
    left_out: Counter[LeftOut]


class SplitRule(NamedTuple):
    """Decides whether a session is in the arm, in the baseline, or left out."""

    split: Split
    subject: str
    labels: tuple[str, str]
    """The arm's label, then the baseline's."""
    is_arm: Callable[[Candidate], bool | LeftOut]
    unit: Callable[[Candidate], str] = lambda candidate: candidate.report.session.id
    """Returns the key of a session's statistical unit. Sessions with one key count as one."""


def compare_sessions(db: Connection, filters: Filters, request: SplitRequest) -> CohortReport:
    with garbage_collector_paused():
        population = load_population(db, filters)
        candidates = population.candidates
        rule = _split_rule(db, candidates, request) if candidates else None
        tosses = _tosses(db, candidates, rule) if rule and rule.split is Split.TRIAL else None
        comparison = compare(split_into_cohorts(population, rule), tosses) if rule else None
        fits = fit_by_strategy(fits_of(candidate.report for candidate in candidates))
        report = CohortReport(len(candidates), comparison, fits, project_labels(db))
        del population, candidates, rule  # Free them before the collector can search them.
    return report


def _split_rule(
    db: Connection, candidates: list[Candidate], request: SplitRequest
) -> SplitRule | None:
    if request.plugin:
        return by_plugin(candidates, request.plugin)
    if request.date is not None:
        return by_date(request.date)
    if request.tags:
        return by_tag(candidates, request.tags)
    if request.models:
        return by_model(candidates, request.models)
    if request.trial:
        return by_trial(db, candidates, request.trial)
    return by_handoff() if request.handoff else None


def load_population(db: Connection, filters: Filters) -> Population:
    """Load the sessions to compare. A session counts whole if any of it falls in the period."""
    reports = [load_report(db, session.id) for session in list_sessions(db, filters)]
    helpers = [report for report in reports if report.session.helper_of]
    own = {
        report.session.id: Candidate.of(report)
        for report in reports
        if report.session.requests and not report.session.helper_of
    }
    for session, bill in session_bills(db, filters):
        if session in own:
            own[session].add_bill(bill)
    _charge_helpers(helpers, list(own.values()))
    empty = len(reports) - len(helpers) - len(own)
    return Population(
        list(own.values()), Counter({LeftOut.HELPER: len(helpers), LeftOut.EMPTY: empty})
    )


def load_candidate(db: Connection, report: Report) -> Candidate:
    """Return one session as a comparison sees it, apart from the sessions that plugins started."""
    candidate = Candidate.of(report)
    for _, bill in session_bills(db, Filters(sessions=(report.session.id,))):
        candidate.add_bill(bill)
    return candidate


def split_into_cohorts(population: Population, rule: SplitRule) -> Cohorts:
    """Put each session on its side. Outside a trial, keep only those that have a match."""
    left_out = population.left_out.copy()
    arm: list[Candidate] = []
    baseline: list[Candidate] = []
    for candidate in population.candidates:
        place = rule.is_arm(candidate)
        if isinstance(place, LeftOut):
            left_out[place] += 1
        else:
            (arm if place else baseline).append(candidate)
    is_trial = rule.split is Split.TRIAL
    can_show = is_trial and not change_named(rule.subject)  # A fix leaves no trace by name.
    if not is_trial:
        placed = len(arm) + len(baseline)
        arm, baseline = _matched(arm, baseline, by_model=rule.split is not Split.MODEL)
        left_out[LeftOut.UNMATCHED] = placed - len(arm) - len(baseline)
    ours, theirs = (
        cohort_of(label, (Member(c.report, c.overhead, rule.unit(c)) for c in side))
        for label, side in zip(rule.labels, (arm, baseline), strict=True)
    )
    return Cohorts(
        split=rule.split,
        subject=rule.subject,
        arm=ours,
        baseline=theirs,
        left_out=dict(+left_out),
        crossed=sum(c.shows(rule.subject) for c in baseline) if can_show else 0,
        unseen=sum(not c.shows(rule.subject) for c in arm) if can_show else 0,
    )


def _tosses(db: Connection, candidates: list[Candidate], rule: SplitRule) -> Tosses:
    """Add up a trial's tosses in order. The other sessions among them give the usual costs."""
    units: dict[tuple[bool | None, str], list[Member]] = {}
    for each in sorted(candidates, key=lambda c: c.report.session.started_at or 0):
        place, session = rule.is_arm(each), each.report.session
        key = (None, session.id) if isinstance(place, LeftOut) else (place, rule.unit(each))
        units.setdefault(key, []).append(Member(each.report, each.overhead, key[1]))
    change = change_named(rule.subject)
    tosses = Tosses(changes_model=change is not None and change.lever is Lever.MODEL)
    for (is_on, _), members in units.items():
        costs = [(net_cost(member), member.report.session.cost_usd or 0) for member in members]
        exact = [net for net, _ in costs if net is not None]
        lower_bounds = [known for net, known in costs if net is None]
        tosses.add(Spend(trials.kind_of(db, members[0].report.session), is_on, exact, lower_bounds))
    return tosses


def _matched(
    arm: list[Candidate], baseline: list[Candidate], by_model: bool
) -> tuple[list[Candidate], list[Candidate]]:
    """Keep the sessions whose client and model both sides have.

    If the sides share none, keep them all, so that the comparison can refuse and say why.
    """

    def kind(candidate: Candidate) -> tuple[str | None, str | None]:
        session = candidate.report.session
        return session.client, canonical_name(session.model or "") if by_model else None

    shared = set(map(kind, arm)) & set(map(kind, baseline))
    if not shared:
        return arm, baseline
    return [c for c in arm if kind(c) in shared], [c for c in baseline if kind(c) in shared]


def _charge_helpers(helpers: list[Report], candidates: list[Candidate]) -> None:
    """Add the cost of each session that a plugin started to the session that it served."""
    plugins = {helper.session.helper_of or "" for helper in helpers}
    hosts = {plugin: [each for each in candidates if each.has(plugin)] for plugin in plugins}
    for helper in helpers:
        host = _host_of(helper.session, hosts[helper.session.helper_of or ""])
        if host and helper.session.requests:
            host.charge(billed_tokens(helper), exact_cost(helper))


def _host_of(helper: Overview, hosts: list[Candidate]) -> Candidate | None:
    """Return the session that a helper most likely served, since it names none.

    Some plugins run their helpers in a folder of their own, so the project may not tell.
    """
    start = helper.started_at or 0

    def likelihood(host: Candidate) -> tuple[bool, float, float]:
        session = host.report.session
        last_active = min(session.last_at or 0, start)
        return session.project == helper.project, last_active, session.started_at or 0

    earlier = (host for host in hosts if (host.report.session.started_at or 0) <= start)
    return max(earlier, key=likelihood, default=None)


def by_plugin(candidates: Sequence[Candidate], name: str) -> SplitRule:
    if not any(candidate.shows(name) for candidate in candidates):
        seen = (each for candidate in candidates for each in candidate.names)
        raise _not_found(f"'{name}' shows in none of these sessions.", "Those that do", seen)
    can_be_silent = any(_is_among(name, candidate.silent) for candidate in candidates)

    def has_it(candidate: Candidate) -> bool | LeftOut:
        is_unknown = can_be_silent and candidate.report.details.inventory is None
        return candidate.shows(name) or (LeftOut.NO_INVENTORY if is_unknown else False)

    return SplitRule(Split.PLUGIN, name, (f"with {name}", "without"), has_it)


def by_date(moment: float) -> SplitRule:
    def is_after(candidate: Candidate) -> bool | LeftOut:
        session = candidate.report.session
        if session.started_at and session.started_at >= moment:
            return True
        return False if session.last_at and session.last_at < moment else LeftOut.NEITHER

    day = time.strftime("%Y-%m-%d %H:%M", time.localtime(moment)).removesuffix(" 00:00")
    return SplitRule(Split.DATE, day, (f"since {day}", "before"), is_after)


def by_tag(candidates: Sequence[Candidate], tags: Sequence[str]) -> SplitRule:
    def having(tag: str) -> Callable[[Candidate], bool]:
        key, equals, value = (part.strip() for part in tag.partition("="))

        def has(candidate: Candidate) -> bool:
            given = candidate.report.details.tags
            return given.get(key) == value if equals else key in given

        if not any(map(has, candidates)):
            seen = (f"{k}={v}" for c in candidates for k, v in c.report.details.tags.items())
            problem = f"No session has the tag '{tag}'. `ctx-stats annotate` adds one."
            raise _not_found(problem, "Tags in use", seen)
        return has

    return _one_against_another(Split.TAG, tags, [having(tag) for tag in tags])


def by_model(candidates: Sequence[Candidate], names: Sequence[str]) -> SplitRule:
    def using(name: str) -> Callable[[Candidate], bool]:
        def uses(candidate: Candidate) -> bool:
            model = candidate.report.session.model or ""
            return model == name if name in seen else name.casefold() in model.casefold()

        if not any(map(uses, candidates)):
            raise _not_found(f"No session ran on '{name}'.", "Models in use", seen.elements())
        return uses

    seen = Counter(c.report.session.model for c in candidates if c.report.session.model)
    return _one_against_another(Split.MODEL, names, [using(name) for name in names])


def by_handoff() -> SplitRule:
    def received(candidate: Candidate) -> bool | LeftOut:
        effort = candidate.report.details.effort
        return effort.received_handoff if effort else LeftOut.NEITHER

    return SplitRule(Split.HANDOFF, "handoff", ("with a handoff", "without"), received)


def by_trial(db: Connection, candidates: Sequence[Candidate], name: str) -> SplitRule:
    tagged = (c.report.session.id for c in candidates if trials.SIDE_TAG in c.report.details.tags)
    assigned = {session: a for session in tagged if (a := trials.assignment_of(db, session))}
    subject = _find_trial(name, [each.subject for each in assigned.values()])
    kept = {s for s, a in assigned.items() if a.subject == subject and trials.kept_its_side(db, s)}

    def is_on(candidate: Candidate) -> bool | LeftOut:
        session = candidate.report.session.id
        if session not in assigned or assigned[session].subject != subject:
            return LeftOut.NEITHER
        return assigned[session].side == trials.ON if session in kept else LeftOut.STRAYED

    labels = (trials.ON, trials.OFF)
    return SplitRule(
        Split.TRIAL, subject, labels, is_on, lambda c: assigned[c.report.session.id].toss
    )


def _find_trial(name: str, subjects: list[str]) -> str:
    """Return the one trial subject that `name` means: in full, or as logs would name it."""

    def short(subject: str) -> str:
        change = change_named(subject)
        return (as_logged(change).id if change else subject.partition("@")[0]).casefold()

    wanted = (with_whole_path(change).id if (change := change_named(name)) else name).casefold()
    found = {s for s in subjects if wanted in (s.casefold(), short(s))}
    if len(found) > 1:
        raise _not_found(f"Several trials are of '{name}'.", "Name one", sorted(found))
    if not found:
        problem = f"No session is in a trial of '{name}'. `ctx-stats bench trial` starts one."
        raise _not_found(problem, "Trials so far", subjects)
    return found.pop()


def _one_against_another(
    split: Split, names: Sequence[str], tests: Sequence[Callable[[Candidate], bool]]
) -> SplitRule:
    """Set the first name against the second or, with only one, against all the rest."""

    def is_first(candidate: Candidate) -> bool | LeftOut:
        first, *second = (test(candidate) for test in tests)
        return LeftOut.NEITHER if second == [first] else first

    return SplitRule(split, names[0], (names[0], names[1] if names[1:] else "the rest"), is_first)


def _not_found(problem: str, heading: str, seen: Iterable[str]) -> UserError:
    listed = "".join(f"\n  {name}" for name, _ in Counter(seen).most_common(_MAX_LISTED))
    return UserError(f"{problem} {heading}:{listed}" if listed else problem)
