"""What drained a usage limit: each window's points, by session and by what was inside them."""

from collections.abc import Iterable, Sequence
from math import floor, hypot, inf
from sqlite3 import Connection
from statistics import median, stdev

from msgspec import Struct, json

from ..events.types import Purpose
from ..signals.bill import BillKind
from ..signals.usage_limits import Limit, Window, limit_of
from ..stats.limit_division import MIN_POINTS, MIN_READINGS, Division, group_by_session, use_of
from ..stats.limit_rate import Estimate, Request, Use, add_uses
from ..store.filters import NO_FILTERS, TITLE, Filters
from .limit_history import REQUEST_COLUMNS, Batch, load_batches
from .limit_parts import cold_resumes, plugin_use
from .sessions import short_id

NO_READINGS = (
    "No usage limit is recorded. Claude Code tells them only to its status line, and only on a "
    "subscription: run `ctx-stats install --statusline`. Codex logs them under a ChatGPT plan: "
    "run `ctx-stats import`."
)
_NONE_MATCH = "No window with a reading matches these filters."
_TOO_FEW = (
    f"Too few readings for a rate. It takes a rise of {MIN_POINTS} points over {MIN_READINGS} "
    "readings while recorded sessions work, and comes as you go on."
)
_ROUGH_POINTS = 5
_ROUGH = (
    "These shares are rough: the readings fit other divisions too. A pause in all sessions, or "
    "one that works alone for a while, tells them apart."
)
_NONE_RAN = "No recorded session has made a request in this window."
_RECENT_REQUESTS = 20
_SPREAD_OF_ONE = 0.5  # How far requests are taken to differ, while a session has only one.
_DRIFT = 0.1  # How far the next requests' mean is taken to differ from the recent ones'.

_LATEST = f"""
SELECT {REQUEST_COLUMNS} FROM sessions s CROSS JOIN requests r ON r.session = s.number
WHERE s.id = ? AND s.client = ? AND NOT r.unlogged ORDER BY r.at DESC LIMIT ?
"""
_SESSIONS = f"""
SELECT number, id, {TITLE}, project, project_label FROM sessions s
WHERE number IN (SELECT value FROM json_each(?))
"""


class LimitQuestion(Struct, kw_only=True):
    now: float
    filters: Filters = NO_FILTERS
    """The period chooses whole windows, and the project their sessions."""
    session: str | None = None
    """Whose requests to count in what is left. By default, each window's latest session's."""
    earlier: int | None = None
    """At most so many windows besides the current ones."""
    is_brief: bool = False
    """Whether to leave out the earlier windows that would take a further fit."""


class SessionShare(Struct, kw_only=True):
    id: str
    short_id: str
    title: str | None
    project_label: str | None
    requests: int
    cost_usd: float | None
    sent_readings: bool
    counts: bool | None = None
    """Whether it most likely used this limit. None, like the estimates, without a rate."""
    share: Estimate | None = None
    subagents: Estimate | None = None
    cold_resumes: Estimate | None = None


class PluginShare(Struct):
    kind: BillKind
    name: str
    share: Estimate


class RequestsLeft(Struct, kw_only=True):
    """How many more requests fit, if they are like a session's latest and nothing else runs."""

    session_id: str
    short_id: str
    requests: int
    low: int
    high: int
    each: Estimate


class ModelRate(Struct):
    model: str
    is_premium: bool
    per_million_tokens: Estimate
    """For the mix of input, output and cached tokens that the model had in the window."""
    per_dollar: Estimate | None


class WindowReport(Struct, kw_only=True):
    """`sessions`, `other_projects`, `elsewhere` and `before_first_reading` add up to its use."""

    limit: Limit
    started_at: float
    ended_at: float
    is_current: bool
    readings: int
    sessions: list[SessionShare]
    reason: str | None = None
    """Why nothing is estimated."""
    other_projects: Estimate | None = None
    elsewhere: Estimate | None = None
    before_first_reading: Estimate | None = None
    subagents: Estimate | None = None
    """This, `cold_resumes` and `plugins` are inside the sessions' shares."""
    cold_resumes: Estimate | None = None
    cold_resume_count: int | None = None
    plugins: list[PluginShare] = []
    since_last_reading: Estimate | None = None
    """What later requests used, which no reading has shown yet."""
    requests_left: RequestsLeft | None = None
    requests_left_reason: str | None = None
    rates: list[ModelRate] = []
    learned_from_windows: int = 0
    unpriced_models: list[str] = []

    @property
    def caveat(self) -> str | None:
        """Why the shares are rough, if any may be more than `_ROUGH_POINTS` off."""
        shares = [*(each.share for each in self.sessions), self.other_projects, self.elsewhere]
        return _ROUGH if any(each and each.error > _ROUGH_POINTS for each in shares) else None

    def points_of(self, sessions: Iterable[SessionShare]) -> Estimate | None:
        """Add up some sessions. They are known at least as well as all the other rows together."""
        ids = {each.id for each in sessions}
        own = [each.share for each in self.sessions if each.share and each.id in ids]
        rest = [each.share for each in self.sessions if each.id not in ids]
        rest += [self.other_projects, self.elsewhere, self.before_first_reading]
        error = min(sum(s.error for s in own), hypot(*(s.error for s in rest if s)))
        return Estimate(sum(each.points for each in own), error) if own else None


class LimitReport(Struct):
    windows: list[WindowReport]
    """The current ones, the shortest first, and then the others, the latest first."""
    left_out: int
    reason: str | None
    """Why there is no window."""


def limit_report(db: Connection, question: LimitQuestion) -> LimitReport:
    filters, now = question.filters, question.now
    found = [
        (window, batch)
        for batch in load_batches(db, now, filters.since, filters.until)
        for window in batch.windows
        if window.ended_at > (filters.since or 0) and window.started_at < (filters.until or inf)
    ]
    if filters.projects is not None:
        found = [each for each in found if _ran_in(db, each[0], filters.projects)]
    current = sorted((each for each in found if each[0].ended_at > now), key=lambda e: e[0].kind)
    earlier = sorted((e for e in found if e[0].ended_at <= now), key=lambda e: -e[0].latest.at)
    shown = current + earlier[: question.earlier]
    if question.is_brief:
        first = {window.kind: batch for window, batch in reversed(current + earlier)}
        shown = current + [each for each in shown[len(current) :] if each[1] in first.values()]
    reports = [_window_report(db, window, batch, question) for window, batch in shown]
    reason = None
    if not found:
        reason = _NONE_MATCH if filters.is_narrowed and _has_readings(db) else NO_READINGS
    return LimitReport(reports, len(found) - len(shown), reason)


def _has_readings(db: Connection) -> bool:
    query = "SELECT 1 FROM events INDEXED BY limits_by_reset WHERE kind = 'limit_seen' LIMIT 1"
    return bool(db.execute(query).fetchone())


def _ran_in(db: Connection, window: Window, projects: tuple[str, ...]) -> bool:
    period = Filters(since=window.started_at, until=window.ended_at, projects=projects)
    where, values = period.where_sessions()
    query = f"SELECT 1 FROM sessions s WHERE {where} AND s.client = ? LIMIT 1"
    return bool(db.execute(query, [*values, window.latest.client]).fetchone())


def _window_report(
    db: Connection, window: Window, batch: Batch, question: LimitQuestion
) -> WindowReport:
    ledger, division = batch.ledgers[window], batch.divisions.get(window)
    is_current = window.ended_at > question.now
    # Only shares need to stop at the last rise.
    requests = ledger.requests if division else ledger.requests + ledger.later
    sessions = _sessions(db, requests, ledger.reporters, question.filters.projects)
    report = WindowReport(
        limit=limit_of(window, question.now if is_current else inf),
        started_at=window.started_at,
        ended_at=window.ended_at,
        is_current=is_current,
        readings=len(window.rising),
        sessions=list(sessions.values()),
        unpriced_models=sorted({each.model for each in requests if each.cost_usd is None}),
    )
    if division:
        report.learned_from_windows = len(batch.windows)
        _add_shares(db, report, division, sessions)
        _add_what_is_left(db, report, division, question.session)
    else:
        report.reason = _TOO_FEW if requests else _NONE_RAN
    report.sessions.sort(key=lambda s: (-(s.share.points if s.share else s.cost_usd or 0), s.id))
    return report


def _sessions(
    db: Connection, requests: list[Request], reporters: set[int], projects: tuple[str, ...] | None
) -> dict[int, SessionShare]:
    found, by_session = {}, group_by_session(requests)
    numbers = json.encode(list(by_session)).decode()
    for number, id, title, project, label in db.execute(_SESSIONS, (numbers,)).fetchall():
        if projects is None or project in projects:
            own = by_session[number]
            costs = [each.cost_usd for each in own if each.cost_usd is not None]
            found[number] = SessionShare(
                id=id,
                short_id=short_id(db, id),
                title=title,
                project_label=label,
                requests=len(own),
                cost_usd=round(sum(costs), 9) if costs else None,
                sent_readings=number in reporters,
            )
    return found


def _add_shares(
    db: Connection, report: WindowReport, division: Division, sessions: dict[int, SessionShare]
) -> None:
    tariffs = division.rate.columns.tariffs
    delegated: dict[int, Use] = {}
    cold: dict[int, Use] = {}
    report.cold_resume_count = 0
    for number, row in sessions.items():
        requests = division.ledger.by_session[number]
        resumes = list(cold_resumes(db, requests, tariffs))
        delegated[number] = use_of(filter(_is_a_subagents, requests), tariffs)
        cold[number] = add_uses(resumes)
        row.counts = division.counts(number)
        row.share = division.points({number: division.use[number]}, is_whole=True)
        row.subagents = division.points({number: delegated[number]})
        row.cold_resumes = division.points({number: cold[number]})
        report.cold_resume_count += len(resumes) * row.counts
    report.subagents, report.cold_resumes = division.points(delegated), division.points(cold)
    plugins = plugin_use(db, division, {row.id: number for number, row in sessions.items()})
    shares = (PluginShare(*plugin, division.points(use)) for plugin, use in plugins.items())
    report.plugins = sorted(
        (each for each in shares if each.share.points), key=lambda p: (-p.share.points, p.name)
    )
    if others := {number: use for number, use in division.use.items() if number not in sessions}:
        report.other_projects = division.points(others, is_whole=True)
    report.elsewhere, report.before_first_reading = division.elsewhere, division.before
    report.rates = list(_rates(division))


def _is_a_subagents(request: Request) -> bool:
    return request.agent_type not in (None, Purpose.COMPACTION, Purpose.SIDE)


def _rates(division: Division) -> Iterable[ModelRate]:
    tariffs = division.rate.columns.tariffs
    counted = [each for each in division.ledger.requests if division.counts(each.session)]
    costs: dict[tuple[str, bool], float] = {}
    for each in counted:
        tariff = tariffs.of(each)
        costs[tariff] = costs.get(tariff, 0) + (each.cost_usd or 0)
    for tariff, tokens in sorted(use_of(counted, tariffs).items()):
        if sum(tokens):
            points = division.rate.estimate(division.rate.draws({tariff: tokens}))
            per_dollar = points.times(1 / costs[tariff]) if costs[tariff] else None
            yield ModelRate(*tariff, points.times(1e6 / sum(tokens)), per_dollar)


def _add_what_is_left(
    db: Connection, report: WindowReport, division: Division, session: str | None
) -> None:
    ledger, rate = division.ledger, division.rate
    if division.used >= 100:
        report.requests_left_reason = "The limit is used up." if report.is_current else None
        return
    later = [each for each in ledger.later if division.counts(each.session)]
    draws = rate.draws(use_of(later, rate.columns.tariffs))
    report.since_last_reading = pending = rate.estimate([max(each, 0) for each in draws])
    if not report.is_current:
        return
    candidates = [each for each in ledger.requests if division.counts(each.session)] + later
    own = _latest_of(db, session, ledger.window) if session else []
    if not own or not division.counts(own[0].session):
        own = [each for each in candidates if each.session == candidates[-1].session]
    if own:
        left = 100 - division.used - pending.points
        _count_requests(db, report, division, own[-_RECENT_REQUESTS:], max(left, 0))
    else:
        report.requests_left_reason = _NONE_RAN


def _latest_of(db: Connection, session: str, window: Window) -> list[Request]:
    """Return a session's latest requests, if it is of the window's client and pool."""
    rows = db.execute(_LATEST, (session, window.latest.client, _RECENT_REQUESTS)).fetchall()
    found = list(map(Request._make, reversed(rows)))
    return [each for each in found if not window.latest.pool or each.session in window.reporters]


def _count_requests(
    db: Connection, report: WindowReport, division: Division, recent: Sequence[Request], left: float
) -> None:
    rate, tariffs = division.rate, division.rate.columns.tariffs
    use = use_of(recent, tariffs)
    if not rate.columns.seen.issuperset(use):
        report.requests_left_reason = "No reading has shown yet what this session's model uses."
        return
    sizes = [median(rate.draws(use_of([each], tariffs))) for each in recent]
    draws = [total / len(recent) for total in rate.draws(use)]
    mean = rate.estimate(draws).points
    if mean <= 0:
        report.requests_left_reason = "The readings show no use for requests like the latest."
        return
    spread = stdev(sizes) if len(sizes) > 1 else _SPREAD_OF_ONE * mean
    # The recent requests are a sample, and so are the next ones.
    sampling = spread * (1 / len(sizes) + 1 / max(left / mean, 1)) ** 0.5
    each = rate.estimate(draws, at_least=hypot(sampling, _DRIFT * mean))
    slack = 1 + (report.since_last_reading.error if report.since_last_reading else 0)
    factor = 1 + each.error / mean
    (id,) = db.execute("SELECT id FROM sessions WHERE number = ?", (recent[0].session,)).fetchone()
    report.requests_left = RequestsLeft(
        session_id=id,
        short_id=short_id(db, id),
        requests=floor(left / mean),
        low=floor(max(left - slack, 0) / mean / factor),
        high=floor((left + slack) / mean * factor) + 1,
        each=each,
    )
