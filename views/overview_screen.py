"""The screen of a bare `ctx-stats`: what runs now, limits, the week, and what to look into."""

from collections.abc import Iterator
from functools import partial

from rich.text import Text

from ..core.formatting import (
    approx_money,
    compact,
    counted,
    date_and_time,
    dot_joined,
    money,
    percent,
)
from ..core.sanitize import one_line
from ..queries.best_change import HistoryTotal
from ..queries.overview import CurrentOverview, RunningSession, Week
from ..signals.report import Overview
from ..signals.usage_limits import Limit
from .cost_text import format_cost, lower_bound_note, unlogged_sentence
from .history_text import LABEL_WIDTH, show_history
from .labels import project_name, sparkline
from .limit_text import limit_lines, top_spenders
from .listings import ShortId
from .state_text import describe_state, place_name
from .terminal import Screen

_NEARLY_FULL = 0.9


def show_overview(
    screen: Screen,
    total: HistoryTotal,
    overview: CurrentOverview,
    latest: Overview,
    short: ShortId,
    recording: bool,
) -> None:
    """Show the overview. The `latest` session takes the place of running ones if there are none."""
    show_history(screen, total)
    running, week, now = overview.running, overview.week, overview.now
    width, block = screen.width - LABEL_WIDTH, partial(screen.block, label_width=LABEL_WIDTH)
    if running:
        block("NOW", [line for each in running for line in _running_lines(each, short, now, width)])
    else:
        facts = f"{date_and_time(latest.last_at)}  {format_cost(latest)}"
        lead = short(latest.id)
        title = one_line(latest.title or "", max(width - len(lead) - len(facts) - 4, 10))
        block("NOW", ["No session is running."])
        block("LAST", [f"{lead}  {title}  {facts}"])
    block("LIMIT", _limit_lines(overview.limits, now))
    block("WEEK", _week_lines(week))
    if week.suggestion:
        summary, usd, next_command = week.suggestion
        cost = "" if money(usd) in summary else f": {approx_money(usd)}"
        block("TIP", [one_line(summary) + cost], style="bold yellow")
        screen.next_step(" " * (LABEL_WIDTH - 2), next_command)
    for number, (sentence, command) in enumerate(overview.storage.notices()):
        block("" if number else "STORE", [sentence])
        if command:
            screen.next_step(" " * (LABEL_WIDTH - 2), command)
    screen.line()
    screen.note(*lower_bound_note(total.lower_bound_reasons))
    first = running[0].session if running else latest
    screen.next_step("See one session:", f"ctx-stats show {short(first.id)}")
    if not recording:
        screen.next_step("No hooks are installed. To record live:", "ctx-stats install")


def context_fill(session: Overview) -> str:
    """Return the context's share of its window or, if the window's size is unknown, its tokens."""
    share, mark = session.context_share, "~" if session.context_is_estimate else ""
    return mark + (compact(session.context_tokens) if share is None else percent(share))


def _running_lines(each: RunningSession, short: ShortId, now: float, width: int) -> list[Text]:
    """Return two lines: which session it is, and what it is doing."""
    session, state = each.session, describe_state(each.session, now)
    lead, tail = short(session.id), f"{context_fill(session):>4} {format_cost(session):>7}"
    room = max(width - len(lead) - len(tail) - 4, 8)
    name = Text(one_line(dot_joined(place_name(session, each.branch), session.title)))
    name.truncate(room, overflow="ellipsis", pad=True)
    detail = dot_joined(state.why, each.call)
    doing = Text.assemble(
        "  ", (state.words, state.style), f": {one_line(detail)}" if detail else ""
    )
    doing.truncate(max(width, 20), overflow="ellipsis")
    return [Text.assemble((one_line(lead), "cyan"), "  ", name, "  ", tail), doing]


def _limit_lines(limits: list[Limit], now: float) -> Iterator[Text]:
    for limit, line in zip(limits, limit_lines(limits, now), strict=True):
        yield Text(line, "yellow" if limit.full_at or limit.used >= _NEARLY_FULL else "")
        if limit.spenders:
            yield Text(f"  top spenders: {top_spenders(limit)}", "dim")


def _week_lines(week: Week) -> list[str]:
    totals = week.totals
    if totals.cost_usd is None and totals.requests:
        return [f"{counted(totals.requests, 'request')}, none with a known price."]
    if totals.cost_usd is None and totals.lower_bound:
        return ["The log of this week's requests is missing."]
    if totals.cost_usd is None:
        return ["No request in the last seven days. `ctx-stats usage` covers all time."]
    costliest = [f"{project_name(p)} {format_cost(p)}" for p in week.projects[:2]]
    spend = f"{format_cost(totals)} at API prices  {sparkline(week.daily_usd, 7)}"
    unpriced = f"It leaves out {compact(totals.unpriced_tokens)} unpriced tokens."
    rest = (unlogged_sentence(totals), unpriced if totals.unpriced_tokens else "")
    return [f"{spend}   {dot_joined(*costliest)}", *filter(None, rest)]
