"""The screen of `usage` and `team usage`."""

from collections import Counter

from ..core.formatting import UNKNOWN, compact, counted
from ..queries.spending import PERIODS, UsageReport, leading_rows
from ..signals.display_names import server_name
from ..signals.totals import ToolUsage, Totals, Unpriced, UsageRow
from ..signals.usage_limits import Limit
from . import cost_text
from .cost_text import UNLOGGED, format_cost, lower_bound_note, marked_estimate
from .labels import bar, model_name, project_name, tool_name
from .limit_text import limit_block
from .listings import LIST_PRICES, WHOLE_LABEL, ShortId
from .parts_screen import show_period_parts
from .terminal import BAR, Column, Screen, numeric

_BAR_WIDTH = 14
_LABEL_WIDTH = 7


def show_usage(
    screen: Screen,
    usage: UsageReport,
    limit: int,
    short: ShortId,
    now: float,
    priced_in: str = "config.toml",
) -> None:
    _show_totals(screen, usage.totals)
    show_limits(screen, usage.limits, now)
    screen.note(*cost_text.unread_note(usage.unread))
    if usage.by == "tool":
        _show_tools(screen, "TOOL", usage.rows, limit)
        if servers := usage.servers:
            _show_tools(screen, "MCP SERVER", servers, limit)
        screen.note("Carry: a result is paid for again on every later turn, until a compaction.")
    elif usage.by == "part":
        show_period_parts(screen, usage, limit)
    else:
        _show_rows(screen, usage.by, usage.rows, limit, short)
    screen.note(*lower_bound_note(usage.totals.lower_bound_reasons))
    _show_unpriced(screen, usage.unpriced, priced_in)
    screen.note(LIST_PRICES)


def show_limits(screen: Screen, limits: list[Limit], now: float) -> None:
    if limits:
        screen.block("LIMIT", limit_block(limits, now, screen.width - _LABEL_WIDTH), _LABEL_WIDTH)
        screen.line()


def _show_totals(screen: Screen, totals: Totals) -> None:
    screen.line(cost_text.totals_sentence(totals), "bold")
    if unlogged := cost_text.unlogged_sentence(totals):
        screen.line(unlogged)
    screen.line(
        f"{compact(totals.input)} input · {compact(totals.output)} output · "
        f"{compact(totals.cache_write)} cache write · {compact(totals.cache_read)} cache read · "
        + counted(totals.compactions, "compaction")
    )
    screen.line()


def _show_rows(screen: Screen, by: str, rows: list[UsageRow], limit: int, short: ShortId) -> None:
    shown = leading_rows(rows, by, limit)
    priced = any(row.cost_usd for row in shown)
    sizes = [(row.cost_usd or 0) if priced else row.tokens for row in shown]
    top, cells = max(sizes, default=0), []
    for row, name, size in zip(shown, _row_names(by, shown, short), sizes, strict=True):
        counts = f"{row.requests:,}", f"{row.tool_calls:,}", compact(row.tokens)
        cells.append((name, format_cost(row), bar(size, top, _BAR_WIDTH), *counts))
    title = "WEEK OF" if by == "week" else by.upper()
    names = Column(title, min_width=WHOLE_LABEL if by == "project" else 24)
    screen.table([names, *numeric("COST"), BAR, *numeric("REQUESTS", "CALLS", "TOKENS")], cells)
    screen.left_out(len(rows) - len(shown), "earlier row" if by in PERIODS else "cheaper row")
    screen.line()


def _show_unpriced(screen: Screen, unpriced: list[Unpriced], priced_in: str) -> None:
    for each in unpriced:
        where = f"in {counted(each.requests, 'request')}" if each.requests else UNLOGGED
        size = f"{compact(each.tokens)} tokens {where}"
        model = each.model or "a model that the log does not name"
        screen.block("Unpriced:", [f"{model}, {size}."], 10, "yellow")
    if any(each.model for each in unpriced):
        screen.note(f"Run `ctx-stats prices update`, or use [prices] in {priced_in}.")


def _row_names(by: str, rows: list[UsageRow], short: ShortId) -> list[str]:
    keys = [row.key or UNKNOWN for row in rows]
    if by == "session":
        return [f"{short(key)} {row.title or ''}" for key, row in zip(keys, rows, strict=True)]
    if by == "project":
        return list(map(project_name, rows))
    if by == "branch":
        names = [row.key or "(no branch)" for row in rows]
        if len({row.project_label for row in rows}) == 1:
            return names
        return [
            f"{name} ({row.project_label or UNKNOWN})"
            for name, row in zip(names, rows, strict=True)
        ]
    if by != "model":
        return keys
    # Two versions of a model can share a short name.
    uses = Counter(map(model_name, keys))
    return [model_name(k) if uses[model_name(k)] == 1 else k.removeprefix("claude-") for k in keys]


def _show_tools(screen: Screen, title: str, rows: list[ToolUsage], limit: int) -> None:
    top, cells = max((row.carry_usd or 0 for row in rows[:limit]), default=0), []
    for row in rows[:limit]:
        carry = marked_estimate(row.carry_usd, bool(row.unpriced_calls))
        drawn = bar(row.carry_usd or 0, top, _BAR_WIDTH)
        sizes = compact(row.result_tokens), compact(row.largest_result_tokens)
        cells.append((_tool_row_name(row), carry, drawn, f"{row.tool_calls:,}", *sizes))
    names = Column(title, min_width=20)
    screen.table([names, *numeric("CARRY"), BAR, *numeric("CALLS", "~TOKENS", "LARGEST")], cells)
    screen.left_out(len(rows) - limit, "cheaper row")
    screen.line()


def _tool_row_name(row: ToolUsage) -> str:
    if not row.server:
        return row.key
    server = server_name(row.server)
    return server if row.key == row.server else f"{tool_name(row.key)} ({server})"
