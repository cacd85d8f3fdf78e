"""Gathering everyday sessions into two cohorts."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from sqlite3 import Connection
from typing import NamedTuple

from ctxstats.signals.model_names import canonical_name
from ctxstats.signals.report import Bill, Overview, Report
from ctxstats.signals.wording import hook_name, server_name
from ctxstats.stats.cohort_figures import Member, Overhead, billed_tokens, cohort_of, whole_cost
from ctxstats.stats.cohort_sums import Cohorts, LeftOut, Split
from ctxstats.store import trials
from ctxstats.store.bills import session_bills
from ctxstats.store.filters import Filters
from ctxstats.store.sessions import list_sessions, load_report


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


class Division(NamedTuple):
    split: Split
    subject: str
    labels: tuple[str, str]
    """The arm's, then the baseline's."""
    is_arm: Callable[[Candidate], bool | LeftOut]
    unit: Callable[[Candidate], str] = lambda candidate: candidate.report.session.id


def population(db: Connection, filters: Filters) -> Population:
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


def divide(everyone: Population, division: Division) -> Cohorts:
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
            host.charge(billed_tokens(helper), whole_cost(helper))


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
