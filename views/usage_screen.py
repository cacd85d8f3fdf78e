"""The screen of `usage`, whose parts `team usage` shares."""

from collections import Counter

from ctxstats.core.formatting import UNKNOWN, compact, counted, dot_joined
from ctxstats.queries.spending import PERIODS, UsageReport, leading_rows
from ctxstats.signals.display_names import server_name
from ctxstats.signals.totals import ToolUsage, Totals, Unpriced, UsageRow
from ctxstats.signals.usage_limits import Limit
from ctxstats.views.cost_text import (
    UNLOGGED,
    format_cost,
    lower_bound_note,
    marked_estimate,
    totals_sentence,
    unlogged_sentence,
)
from ctxstats.views.labels import bar, model_name, project_name, tool_name
from ctxstats.views.limit_text import limit_block
from ctxstats.views.listings import LIST_PRICES, WHOLE_LABEL, ShortId
from ctxstats.views.terminal import Column, Screen

_BAR_WIDTH = 14
_LABEL_WIDTH = 7


def show_usage(screen: Screen, usage: UsageReport, limit: int, short: ShortId, now: float) -> None:
    show_totals(screen, usage.totals)
    show_limits(screen, usage.limits, now)
    if usage.by == "tool":
        show_tools(screen, usage.tools, usage.servers, limit)
    else:
        show_rows(screen, usage.by, usage.rows, limit, short)
    show_footer(screen, usage.totals, usage.unpriced)


def show_limits(screen: Screen, limits: list[Limit], now: float) -> None:
    if limits:
        screen.block("LIMIT", limit_block(limits, now, screen.width - _LABEL_WIDTH), _LABEL_WIDTH)
        screen.line()


def show_totals(screen: Screen, totals: Totals) -> None:
    screen.line(totals_sentence(totals), "bold")
    if unlogged := unlogged_sentence(totals):
        screen.line(unlogged)
    screen.line(
        dot_joined(
            f"{compact(totals.input)} input",
            f"{compact(totals.output)} output",
            f"{compact(totals.cache_write)} cache write",
            f"{compact(totals.cache_read)} cache read",
            counted(totals.compactions, "compaction"),
        )
    )
    screen.line()


def show_rows(
    screen: Screen, grouping: str, rows: list[UsageRow], limit: int, short: ShortId
) -> None:
    shown = leading_rows(rows, grouping, limit)
    priced = any(row.cost_usd for row in shown)
    sizes = [(row.cost_usd or 0) if priced else row.tokens for row in shown]
    names, top = _row_names(grouping, shown, short), max(sizes, default=0)
    min_width = WHOLE_LABEL if grouping == "project" else 24
    columns = [
        Column("WEEK OF" if grouping == "week" else grouping.upper(), min_width=min_width),
        Column("COST", right=True),
        Column("", style="cyan"),
        *(Column(title, right=True) for title in ("REQUESTS", "CALLS", "TOKENS")),
    ]
    cells = [
        (
            name,
            format_cost(row),
            bar(size, top, _BAR_WIDTH),
            f"{row.requests:,}",
            f"{row.tool_calls:,}",
            compact(row.tokens),
        )
        for row, name, size in zip(shown, names, sizes, strict=True)
    ]
    screen.table(columns, cells)
    _show_left_out(screen, len(rows) - len(shown), "earlier" if grouping in PERIODS else "cheaper")


def show_tools(screen: Screen, rows: list[ToolUsage], servers: list[ToolUsage], limit: int) -> None:
    _show_tool_table(screen, "TOOL", rows[:limit])
    _show_left_out(screen, len(rows) - limit, "cheaper")
    if servers:
        _show_tool_table(screen, "MCP SERVER", servers[:limit])
        _show_left_out(screen, len(servers) - limit, "cheaper")
    screen.note("Carry: a result is paid for again on every later turn, until a compaction.")


def show_footer(
    screen: Screen, totals: Totals, unpriced: list[Unpriced], priced_in: str = "config.toml"
) -> None:
    screen.note(*lower_bound_note(totals.lower_bound_reasons))
    for each in unpriced:
        where = f"in {counted(each.requests, 'request')}" if each.requests else UNLOGGED
        size = f"{compact(each.tokens)} tokens {where}"
        model = each.model or "a model that the log does not name"
        screen.block("Unpriced:", [f"{model}, {size}."], 10, "yellow")
    if any(each.model for each in unpriced):
        screen.note(f"Run `ctx-stats prices update`, or use [prices] in {priced_in}.")
    screen.note(LIST_PRICES)


def _row_names(grouping: str, rows: list[UsageRow], short: ShortId) -> list[str]:
    keys = [row.key or UNKNOWN for row in rows]
    if grouping == "session":
        return [f"{short(key)} {row.title or ''}" for key, row in zip(keys, rows, strict=True)]
    if grouping == "project":
        return list(map(project_name, rows))
    if grouping != "model":
        return keys
    # Two versions of a model can share a short name.
    uses = Counter(map(model_name, keys))
    return [model_name(k) if uses[model_name(k)] == 1 else k.removeprefix("claude-") for k in keys]


def _show_tool_table(screen: Screen, title: str, rows: list[ToolUsage]) -> None:
    top = max((row.carry_usd or 0 for row in rows), default=0)
    columns = [
        Column(title, min_width=20),
        Column("CARRY", right=True),
        Column("", style="cyan"),
        *(Column(name, right=True) for name in ("CALLS", "~TOKENS", "LARGEST")),
    ]
    cells = [
        (
            _tool_row_name(row),
            marked_estimate(row.carry_usd, bool(row.unpriced_calls)),
            bar(row.carry_usd or 0, top, _BAR_WIDTH),
            f"{row.tool_calls:,}",
            compact(row.result_tokens),
            compact(row.largest_result_tokens),
        )
        for row in rows
    ]
    screen.table(columns, cells)


def _tool_row_name(row: ToolUsage) -> str:
    if not row.server:
        return row.key
    server = server_name(row.server)
    return server if row.key == row.server else f"{tool_name(row.key)} ({server})"


def _show_left_out(screen: Screen, count: int, kind: str) -> None:
    if count > 0:
        screen.note(f"{counted(count, f'{kind} row')} left out: raise --limit.")
    screen.line()
