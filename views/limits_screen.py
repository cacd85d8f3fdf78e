"""The screen of `limits`."""

from collections.abc import Callable, Iterable, Iterator
from math import hypot

from ..core.formatting import (
    UNKNOWN,
    counted,
    date_and_time,
    money,
    percent,
    time_of_day,
    time_span,
)
from ..core.sanitize import one_line
from ..queries.limit_report import LimitReport, SessionShare, WindowReport
from ..signals.display_names import bill_label
from ..stats.limit_rate import CONFIDENCE, Estimate
from .labels import bar, model_name
from .limit_entries import requests_range, two_digits
from .limit_text import client_name, clock_time
from .terminal import BAR, Column, Screen, numeric

_SESSIONS, _PLUGINS = 8, 4
_BAR_WIDTH, _TITLE_CHARACTERS = 10, 36
_VISIBLE = 0.05
_NOTABLE = 1
_NOT_RECORDED = "use from elsewhere"
_BEFORE = "use before the first reading"

_KINDS = {"plugin": "plugin ", "skills": "skills of "}

_Row = tuple[str, Estimate | None]


def show_limit_report(screen: Screen, report: LimitReport, now: float, *, in_full: bool) -> None:
    """Show the current windows, or else the latest, and a line for each other one."""
    if report.reason:
        screen.line(report.reason)
        return
    current = sum(each.is_current for each in report.windows)
    detailed = report.windows if in_full else report.windows[: current or 1]
    if not (current or in_full):
        screen.note("Every window that has a reading has reset. This was the latest.")
    for window in detailed:
        _show_window(screen, window, now)
    if others := report.windows[len(detailed) :]:
        _show_earlier(screen, others)
    screen.left_out(report.left_out, "earlier window")
    if any(each.reason is None for each in report.windows):
        screen.note(
            "A limit has 100 points. Shares are estimates, at a rate learned from your own "
            f"readings: ± should hold {CONFIDENCE * 10:.0f} times in 10. Elsewhere is what no "
            "recorded request explains, such as another machine or the web app."
        )
    if top := next((w.sessions[0] for w in detailed if w.sessions), None):
        screen.next_step("Why so much:", f"ctx-stats show {one_line(top.short_id)} --cost")
    if others:
        hours = int((now - others[-1].ended_at) // 3600) + 1
        since = f"{hours}h" if hours < 48 else f"{hours // 24 + 1}d"
        screen.next_step("Each in full:", f"ctx-stats limits --since {since}")


def _show_window(screen: Screen, window: WindowReport, now: float) -> None:
    screen.line(_headline(window, now), "bold")
    if answer := _answer(window):
        screen.line(answer, "bold")
    for sentence in _outlook(window, now):
        screen.line(sentence)
    screen.line()
    if window.reason:
        _show_costs(screen, window.sessions)
        return
    _show_shares(screen, window)
    screen.note(*_notes(window))
    screen.line()


def _name(window: WindowReport) -> str:
    limit = window.limit
    pool = f" ({one_line(limit.pool, 24)})" if limit.pool else ""
    return f"{client_name(limit)} {limit.window}{pool}"


def _headline(window: WindowReport, now: float) -> str:
    used = percent(window.limit.used)
    if window.is_current:
        state = f"{used} used, resets {clock_time(window.limit.resets_at, now)}"
    else:
        state = f"reached {used}, ended {_day_and_time(window.ended_at)}"
    return f"{_name(window)}: {state}."


def _answer(window: WindowReport) -> str | None:
    """Name what used most. If the errors leave that open, name the runner-up too."""
    if not (ranked := _ranked(window, _described)):
        return None
    (name, top), *others = ranked
    answer = f"Largest share: {_points(top)} points, {name}."
    for name, second in others[:1]:
        if top.points - second.points < hypot(top.error, second.error):
            answer += f" As much, within the error: {name}."
    return answer


def _described(row: SessionShare) -> str:
    title = f' "{one_line(row.title, _TITLE_CHARACTERS)}"' if row.title else ""
    return one_line(row.short_id) + title


def _ranked(
    window: WindowReport, name_of: Callable[[SessionShare], str]
) -> list[tuple[str, Estimate]]:
    """Return the shares that can be the largest, in falling order."""
    rows: list[_Row] = [(name_of(each), each.share) for each in window.sessions[:2]]
    rows.append(("other projects", window.other_projects))
    unrecorded = (_NOT_RECORDED, window.elsewhere), (_BEFORE, window.before_first_reading)
    rows += [(name, share) for name, share in unrecorded if share and share.points > share.error]
    visible = [(name, share) for name, share in rows if share and _is_visible(share)]
    return sorted(visible, key=lambda row: -row[1].points)


def _outlook(window: WindowReport, now: float) -> Iterator[str]:
    if caveat := window.caveat:
        yield caveat
    if left := window.requests_left:
        yield f"Room for {requests_range(left)} like the latest of {one_line(left.short_id)}."
    elif reason := window.reason or window.requests_left_reason:
        yield reason
    if window.limit.full_at:
        yield f"Full by ~{clock_time(window.limit.full_at, now)} at this pace."
    if (later := window.since_last_reading) and later.points >= _NOTABLE:
        when = f", {time_span(now - window.limit.seen_at)} ago," * window.is_current
        yield f"Requests after its last rise{when} used {_points(later)} points more."


def _shares(window: WindowReport) -> Iterator[_Row]:
    using = [each for each in window.sessions if each.counts]
    shown = using if len(using) <= _SESSIONS + 1 else using[:_SESSIONS]
    yield from ((_label(each), each.share) for each in shown)
    if rest := using[len(shown) :]:
        yield counted(len(rest), "smaller session"), window.points_of(rest)
    if window.other_projects:
        yield "other projects", window.other_projects
    yield "elsewhere", window.elsewhere
    if _is_visible(window.before_first_reading):
        yield "before the first reading", window.before_first_reading


def _label(row: SessionShare) -> str:
    project = f"{row.project_label}: " if row.project_label and row.title else row.project_label
    return f"{row.short_id} {project or ''}{row.title or ''}"


def _inside(window: WindowReport) -> Iterator[_Row]:
    delegating = [(s.subagents.points, s.short_id) for s in window.sessions if s.subagents]
    where = f", most in {max(delegating)[1]}" if len(delegating) > 1 else ""
    yield f"subagents{where}", window.subagents
    yield counted(window.cold_resume_count or 0, "cold resume"), window.cold_resumes
    for each in window.plugins[:_PLUGINS]:
        yield _KINDS.get(each.kind, "") + bill_label(each.kind, each.name), each.share


def _notes(window: WindowReport) -> Iterator[str]:
    if any(_is_visible(share) for _, share in _inside(window)):
        yield "What is within the sessions is already in their points, and can overlap."
    if free := [each for each in window.sessions if not each.counts]:
        names = ", ".join(one_line(each.short_id) for each in free[:3]) + ", …" * (len(free) > 3)
        yield f"Left out, since the limit did not rise with their requests (an API key?): {names}."
    rates = [
        f"{one_line(model_name(each.model), 30)}{' (premium)' * each.is_premium} "
        f"~{two_digits(each.per_dollar.points):g} ±{two_digits(each.per_dollar.error):g}"
        for each in window.rates
        if each.per_dollar
    ]
    if rates:
        yield f"Points per dollar at API prices: {', '.join(rates)}."
    if window.unpriced_models:
        models = ", ".join(one_line(model_name(each), 30) for each in window.unpriced_models[:3])
        yield f"No price for {models}: its points count, but not under plugins or cold resumes."


def _show_shares(screen: Screen, window: WindowReport) -> None:
    def cells(rows: Iterable[_Row], indent: str = "") -> Iterator[tuple[str, ...]]:
        for name, share in rows:
            if share:
                drawn = bar(round(share.points, 1), 100 * window.limit.used, _BAR_WIDTH)
                yield indent + name, _points(share), f"±{max(share.error, 0.1):.1f}", drawn

    rows = list(cells(_shares(window)))
    if inside := [row for row in _inside(window) if _is_visible(row[1])]:
        rows += [("Within those sessions:", "", "", ""), *cells(inside, "· ")]
    screen.table([Column("USED BY", min_width=34), *numeric("POINTS", ""), BAR], rows)
    screen.line()


def _show_costs(screen: Screen, sessions: list[SessionShare]) -> None:
    if sessions:
        cells = [(_label(s), f"{s.requests:,}", money(s.cost_usd)) for s in sessions[:_SESSIONS]]
        screen.table([Column("RAN IN IT", min_width=20), *numeric("REQUESTS", "COST")], cells)
        screen.line()


def _show_earlier(screen: Screen, windows: list[WindowReport]) -> None:
    def cells(window: WindowReport) -> tuple[str, ...]:
        ranked = _ranked(window, lambda row: row.short_id)
        largest = next((f"{_points(e)} {name.removeprefix('use ')}" for name, e in ranked), UNKNOWN)
        return _name(window), _day_and_time(window.ended_at), percent(window.limit.used), largest

    names = Column("EARLIER", min_width=10), Column("ENDED")
    columns = [*names, *numeric("USED"), Column("LARGEST SHARE", min_width=13)]
    screen.table(columns, map(cells, windows))
    screen.line()


def _day_and_time(at: float) -> str:
    """Return the day and time, also in another year: a day has several windows."""
    day, clock = date_and_time(at), time_of_day(at)
    return day if day.endswith(clock) else f"{day} {clock}"


def _is_visible(share: Estimate | None) -> bool:
    return share is not None and share.points >= _VISIBLE


def _points(share: Estimate | None) -> str:
    if share is None:
        return UNKNOWN
    return f"~{share.points:.1f}" if _VISIBLE <= share.points < 9.95 else f"~{share.points:.0f}"
