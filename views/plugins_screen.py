"""The screens of `plugins`: a sentence and its evidence for each bill, or one bill in full."""

import shlex
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from rich.text import Text

from ..core.formatting import (
    UNKNOWN,
    approx_money,
    compact,
    counted,
    date_and_time,
    dot_joined,
    milliseconds,
)
from ..core.sanitize import one_line
from ..events.inventory import Extension
from ..queries.plugins import PluginCosts
from ..signals.bill import Bill
from ..signals.display_names import bill_label, hook_name, server_name
from ..signals.totals import Totals
from .bill_text import bill_sentence, delay_text, evidence, kind_and_version, needs_measuring
from .cost_text import lower_bound_note, unread_note
from .labels import bar
from .terminal import BAR, Column, Screen, numeric

if TYPE_CHECKING:
    from ..queries.plugin_details import PluginDetails

_MAX_TOOLS = _MAX_NAMES = 8
_BAR_WIDTH = 12
_SLOW_MS = 5_000
NOT_SAVINGS = "These are costs, at API prices. They say nothing of what a plugin saves."


def show_bills(screen: Screen, costs: PluginCosts, limit: int) -> None:
    bills, spent = costs.bills, costs.spent
    screen.note(*unread_note(costs.unread))
    if not bills:
        screen.line(f"{no_bills_words(costs)}.")
        screen.note("A hook that prints nothing shows only in a recorded Claude Code session.")
        screen.next_step("Weigh what is installed:", "ctx-stats plugins measure")
        return
    for bill in _foremost(bills, limit):
        _show_bill(screen, bill, spent)
        screen.line()
    screen.left_out(len(bills) - limit, "cheaper one")
    if any(bill.cost_usd for bill in bills):
        screen.note(*lower_bound_note(spent.lower_bound_reasons))
    screen.note(NOT_SAVINGS)
    screen.next_step("One of them in full:", "ctx-stats plugins NAME")
    if any(needs_measuring(bill, costs.measured) for bill in bills):
        screen.next_step("Settle what is open:", "ctx-stats plugins measure")
    screen.next_step("Test a saving:      ", "ctx-stats bench trial PLUGIN")


def no_bills_words(costs: PluginCosts) -> str:
    return (
        f"No plugin, hook or MCP server shows {'so far' if costs.unread else 'in these sessions'}"
    )


def _foremost(bills: list[Bill], limit: int) -> list[Bill]:
    """Return the costliest bills, with up to a third of the places for those that are slowest."""
    slow = sorted(
        (b for b in bills if b.time_in_hooks_ms >= _SLOW_MS), key=lambda b: -b.time_in_hooks_ms
    )
    slow = slow[: limit // 3]
    dearest = [bill for bill in bills if bill not in slow][: limit - len(slow)]
    return [bill for bill in bills if bill in slow or bill in dearest]


def _show_bill(screen: Screen, bill: Bill, spent: Totals) -> None:
    name, kind = one_line(bill_label(bill.kind, bill.name)), one_line(kind_and_version(bill))
    screen.line(Text.assemble((name, "bold"), (f" ({kind}) ", "dim"), bill_sentence(bill, spent)))
    for label, facts in evidence(bill).items():
        if line := dot_joined(*facts):
            screen.block(f"  {label}", [line], 12, "dim")


def show_details(screen: Screen, details: "PluginDetails", short_id: Callable[[str], str]) -> None:
    bill = details.bill
    _show_bill(screen, bill, details.spent)
    if measured := measured_words(details):
        screen.block("  measured", [measured], 12, "dim")
    if details.contents:
        screen.line()
        for label, lines in contents_lines(details.contents):
            screen.block(label, lines)
    elif bill.kind == "hook":
        screen.block("  command", [bill.name], 12, "dim")
    _show_tools(screen, details)
    _show_trend(screen, details)
    _show_sessions(screen, details, short_id)
    screen.line()
    if bill.cost_usd:
        screen.note(*lower_bound_note(details.spent.lower_bound_reasons), NOT_SAVINGS)
    screen.note(*silent_runs_note(bill))
    for label, command in next_steps(details):
        screen.next_step(f"{label}:".ljust(18), command)


def measured_words(details: "PluginDetails") -> str | None:
    if not (measured := details.measurement) or measured.tokens_per_request is None:
        return None
    call = measured.delay_per_call if measured.call_delays else None
    return dot_joined(
        f"~{measured.tokens_per_request:,} tokens a request",
        f"{milliseconds(call.ms)} a call" if call else None,
        date_and_time(measured.at),
    )


def silent_runs_note(bill: Bill) -> Iterator[str]:
    if bill.kind in ("plugin", "hook") and bill.moments is None:
        yield (
            "No Claude Code session of it was recorded live from its start, so silent runs "
            "don't show."
        )


def next_steps(details: "PluginDetails") -> Iterator[tuple[str, str]]:
    """Yield the commands that tell more about a bill, each with its label."""
    bill = details.bill
    name = shlex.quote(bill_label(bill.kind, bill.name))
    for other in details.namesakes:
        yield "Of the same name", f"ctx-stats plugins {other}:{name}"
    if bill.revision and not details.measurement:
        yield "Weigh it alone", f"ctx-stats plugins measure {name}"
    yield "With and without", f"ctx-stats compare --plugin {name}"


def contents_lines(listed: Extension) -> Iterator[tuple[str, list[str]]]:
    """Yield what the inventory lists, under labels."""
    yield "From", [listed.source] if listed.source else []
    hooks: dict[tuple[str, str, bool], list[str]] = {}
    for hook in listed.hooks:
        command = hook_name(hook.command) if listed.kind == "plugin" else hook.command
        hooks.setdefault((hook.event, command, hook.is_async), []).append(hook.matcher)
    yield (
        "Hooks",
        [
            f"{event}{_on(matchers)}: {command}{' (async)' if is_async else ''}"
            for (event, command, is_async), matchers in hooks.items()
        ],
    )
    servers = [server_name(each) for each in listed.servers if listed.kind == "plugin"]
    for label, names in (
        ("Servers", servers),
        ("Skills", listed.skills),
        ("Agents", listed.agents),
    ):
        yield label, [_listed(list(names))] if names else []


def _on(matchers: list[str]) -> str:
    names = [
        name.rpartition("__")[2] or name for matcher in matchers for name in matcher.split("|")
    ]
    return "" if {"", "*"} & set(names) else f" on {_listed(names)}"


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + more


def _show_tools(screen: Screen, details: "PluginDetails") -> None:
    if details.by_tool:
        screen.line()
        columns = [Column("tool", min_width=12), *numeric("calls"), Column("delay", min_width=20)]
        rows = [
            (tool.rpartition("__")[2], f"{figure.count:,}", delay_text(figure))
            for tool, figure in details.by_tool.items()
        ]
        screen.table(columns, rows[:_MAX_TOOLS])
        if len(rows) > _MAX_TOOLS:
            screen.note(f"and {counted(len(rows) - _MAX_TOOLS, 'rarer tool')}")


def _show_trend(screen: Screen, details: "PluginDetails") -> None:
    bills = details.trend.values()
    top = max((bill.cost_usd or 0 for bill in bills), default=0)
    cells = trend_cells(details)
    rows = (
        [start, *(cell(bill) for cell in cells.values()), bar(bill.cost_usd or 0, top, _BAR_WIDTH)]
        for start, bill in details.trend.items()
    )
    screen.line()
    screen.table([Column(details.step), *numeric(*cells), BAR], rows)


def trend_cells(details: "PluginDetails") -> dict[str, Callable[[Bill], str]]:
    """Return the trend's columns that have any value, by their headings."""
    bills = details.trend.values()
    cells: dict[str, Callable[[Bill], str]] = {
        "version": lambda bill: bill.version or UNKNOWN,
        "sessions": lambda bill: f"{bill.sessions:,}",
        "tokens each": tokens_per_session,
        "delay a call": _delay_per_call,
        "in hooks": _time_in_hooks,
        "cost": lambda bill: approx_money(bill.cost_usd),
    }
    return {k: cell for k, cell in cells.items() if any(cell(b) != UNKNOWN for b in bills)}


def tokens_per_session(bill: Bill) -> str:
    return f"~{compact(bill.tokens / max(bill.sessions, 1))}" if bill.tokens else UNKNOWN


def _delay_per_call(bill: Bill) -> str:
    return f"~{milliseconds(ms)}" if (ms := bill.delays["call"].ms) else UNKNOWN


def _time_in_hooks(bill: Bill) -> str:
    return milliseconds(bill.time_in_hooks_ms) if bill.time_in_hooks_ms else UNKNOWN


def _show_sessions(
    screen: Screen, details: "PluginDetails", short_id: Callable[[str], str]
) -> None:
    rows = [
        (
            short_id(session),
            date_and_time(at),
            approx_money(bill.cost_usd),
            _time_in_hooks(bill),
            title or "",
        )
        for session, title, at, bill in details.costliest
        if bill.cost_usd or bill.time_in_hooks_ms
    ]
    if rows:
        screen.line()
        first = Column("most in", style="cyan"), Column("started")
        screen.table([*first, *numeric("cost", "in hooks"), Column("title", min_width=10)], rows)
