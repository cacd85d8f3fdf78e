"""Gathering everyday sessions into two cohorts."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from sqlite3 import Connection
from typing import NamedTuple

from ctxstats.core.errors import UserError
from ctxstats.queries import trials
from ctxstats.queries.plugins import session_bills
from ctxstats.queries.sessions import list_sessions
from ctxstats.signals.display_names import hook_name, server_name
from ctxstats.signals.model_names import canonical_name
from ctxstats.signals.report import Bill, Overview, Report
from ctxstats.stats.cohort_figures import Member, Overhead, billed_tokens, cohort_of, exact_cost
from ctxstats.stats.cohort_sums import Cohorts, LeftOut, Split
from ctxstats.store.filters import Filters
from ctxstats.store.sessions import load_report


@dataclass
class Candidate:
    """One of the user's own sessions."""

    report: Report
    names: set[str] = field(default_factory=set)
    """Of the plugins, hooks and MCP servers that show in it."""
    overhead: Overhead = field(default_factory=Overhead)

    def shows(self, plugin: str) -> bool:
        name = plugin.partition("@")[0].casefold()
        # A plugin that no profile describes shows only by its server, `<plugin>_<server>`.
        return any(
            seen.casefold() in (name, plugin.casefold()) or seen.casefold().startswith(f"{name}_")
            for seen in self.names
        )

    def has(self, plugin: str) -> bool:
        """It shows, or a trial turned it on."""
        tags = self.report.details.tags
        on_trial = tags.get(trials.SUBJECT_TAG, "").partition("@")[0] == plugin
        return self.shows(plugin) or (on_trial and tags.get(trials.SIDE_TAG) == trials.ON)

    def add_bill(self, bill: Bill) -> None:
        self.names.add(hook_name(bill.name) if bill.kind == "hook" else server_name(bill.name))
        if bill.own_model_tokens:
            self.charge(bill.own_model_tokens, bill.own_model_usd)

    def charge(self, tokens: float, usd: float | None) -> None:
        before = self.overhead
        total = None if usd is None or before.usd is None else before.usd + usd
        self.overhead = Overhead(before.tokens + tokens, total)


class Population(NamedTuple):
    candidates: list[Candidate]
    left_out: Counter[LeftOut]


class SplitRule(NamedTuple):
    split: Split
    subject: str
    labels: tuple[str, str]
    """The arm's, then the baseline's."""
    is_arm: Callable[[Candidate], bool | LeftOut]
    unit: Callable[[Candidate], str] = lambda candidate: candidate.report.session.id


def load_population(db: Connection, filters: Filters) -> Population:
    """A session counts whole if any of it falls in the period."""
    reports = [load_report(db, session.id) for session in list_sessions(db, filters)]
    helpers = [report for report in reports if report.session.helper_of]
    own = {
        report.session.id: Candidate(report, set(report.details.plugins))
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


def split_into_cohorts(everyone: Population, division: SplitRule) -> Cohorts:
    left_out = everyone.left_out.copy()
    arm: list[Candidate] = []
    baseline: list[Candidate] = []
    for candidate in everyone.candidates:
        place = division.is_arm(candidate)
        if isinstance(place, LeftOut):
            left_out[place] += 1
        else:
            (arm if place else baseline).append(candidate)
    is_trial = division.split is Split.TRIAL
    if not is_trial:
        placed = len(arm) + len(baseline)
        arm, baseline = _matched(arm, baseline, by_model=division.split is not Split.MODEL)
        left_out[LeftOut.UNMATCHED] = placed - len(arm) - len(baseline)
    ours, theirs = (
        cohort_of(label, (Member(c.report, c.overhead, division.unit(c)) for c in side))
        for label, side in zip(division.labels, (arm, baseline), strict=True)
    )
    return Cohorts(
        split=division.split,
        subject=division.subject,
        arm=ours,
        baseline=theirs,
        left_out=dict(+left_out),
        crossed=sum(c.shows(division.subject) for c in baseline) if is_trial else 0,
        unseen=sum(not c.shows(division.subject) for c in arm) if is_trial else 0,
    )


def _matched(
    arm: list[Candidate], baseline: list[Candidate], by_model: bool
) -> tuple[list[Candidate], list[Candidate]]:
    """Those whose client and model both sides have. With none, all: the comparison refuses."""

    def kind(candidate: Candidate) -> tuple[str | None, str | None]:
        session = candidate.report.session
        return session.client, canonical_name(session.model or "") if by_model else None

    shared = set(map(kind, arm)) & set(map(kind, baseline))
    if not shared:
        return arm, baseline
    return [c for c in arm if kind(c) in shared], [c for c in baseline if kind(c) in shared]


def _charge_helpers(helpers: list[Report], candidates: list[Candidate]) -> None:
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


_MOST_LISTED = 10


def by_plugin(candidates: Sequence[Candidate], name: str) -> SplitRule:
    if not any(candidate.shows(name) for candidate in candidates):
        seen = (each for candidate in candidates for each in candidate.names)
        raise _not_found(f"'{name}' shows in none of these sessions.", "Those that do", seen)
    return SplitRule(Split.PLUGIN, name, (f"with {name}", "without"), lambda c: c.shows(name))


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
    subject = _trial_called(name, [each.subject for each in assigned.values()])

    def is_on(candidate: Candidate) -> bool | LeftOut:
        session = candidate.report.session.id
        if session not in assigned or assigned[session].subject != subject:
            return LeftOut.NEITHER
        if not trials.kept_its_side(db, session):
            return LeftOut.STRAYED
        return assigned[session].side == trials.ON

    labels = (trials.ON, trials.OFF)
    return SplitRule(
        Split.TRIAL, subject, labels, is_on, lambda c: assigned[c.report.session.id].toss
    )


def _trial_called(name: str, subjects: list[str]) -> str:
    wanted = name.casefold()
    found = {s for s in subjects if wanted in (s.casefold(), s.casefold().partition("@")[0])}
    if len(found) > 1:
        raise _not_found(f"Several trials are of '{name}'.", "Name one", sorted(found))
    if not found:
        problem = f"No session is in a trial of '{name}'. `ctx-stats bench trial` starts one."
        raise _not_found(problem, "Trials so far", subjects)
    return found.pop()


def _one_against_another(
    split: Split, names: Sequence[str], tests: Sequence[Callable[[Candidate], bool]]
) -> SplitRule:
    """With one name, against all the rest."""

    def is_first(candidate: Candidate) -> bool | LeftOut:
        first, *second = (test(candidate) for test in tests)
        return LeftOut.NEITHER if second == [first] else first

    return SplitRule(split, names[0], (names[0], names[1] if names[1:] else "the rest"), is_first)


def _not_found(problem: str, heading: str, seen: Iterable[str]) -> UserError:
    listed = "".join(f"\n  {name}" for name, _ in Counter(seen).most_common(_MOST_LISTED))
    return UserError(f"{problem} {heading}:{listed}" if listed else problem)
