"""The screen of `plugins`: one sentence for each plugin, hook or server, and its evidence."""

from collections.abc import Sequence

from rich.text import Text

from ..core.formatting import (
    approx_money,
    compact,
    counted,
    dot_joined,
    milliseconds,
    money,
    percent,
)
from ..core.sanitize import sanitize
from ..signals.display_names import hook_name, server_name
from ..signals.report import Bill
from ..signals.totals import Totals
from .cost_text import format_bill_cost, format_cost, lower_bound_note
from .terminal import Screen

_KINDS = {"plugin": "plugin", "hook": "hook", "mcp_server": "MCP server", "skills": "skills"}


def show_bills(screen: Screen, bills: list[Bill], spent: Totals, limit: int) -> None:
    if not bills:
        screen.line("No plugin, hook or MCP server shows in these sessions.")
        screen.note("A hook that prints nothing leaves no trace in a log.")
        return
    for bill in bills[:limit]:
        name = hook_name(bill.name) if bill.kind == "hook" else server_name(bill.name)
        heading = Text.assemble((sanitize(name), "bold"), (f" ({_KINDS[bill.kind]}) ", "dim"))
        screen.line(heading + Text(bill_sentence(bill, spent)))
        for label, facts in _evidence(bill).items():
            if line := dot_joined(*facts):
                screen.block(f"  {label}", [line], 12, "dim")
        screen.line()
    screen.left_out(len(bills) - limit, "cheaper one")
    if any(bill.cost_usd for bill in bills):
        screen.note(*lower_bound_note(spent.lower_bound_reasons))
    screen.note("These are costs, at API prices. They say nothing of what a plugin saves.")
    screen.note("To measure a saving, compare the same work with the plugin and without it.")
    screen.next_step("Do that as you work:", "ctx-stats bench trial PLUGIN")


def bill_sentence(bill: Bill, spent: Totals) -> str:
    clauses = []
    if bill.cost_usd:
        whole = f"the {format_cost(spent)}" if spent.lower_bound else "all"
        share = percent(bill.cost_usd / spent.cost_usd) if spent.cost_usd else None
        of_all = f" ({share} of {whole} you spent)" if share else ""
        clauses.append(f"cost {format_bill_cost(bill)}{of_all}")
    if bill.hook_ms:
        clauses.append(f"took at least {milliseconds(bill.hook_ms)} in hooks")
    if not clauses:
        clauses.append("has an unpriced cost" if bill.unpriced_sessions else "shows no cost")
    seen = f" over {counted(bill.sessions, 'session')}" if bill.sessions else ""
    unused = ", and was never called" if bill.kind == "mcp_server" and not bill.calls else ""
    return f"{' and '.join(clauses)}{seen}{unused}."


def _mean(total: float, count: int, noun: str) -> str | None:
    return f"{milliseconds(total / count)} {noun}" if count else None


def _per_session(tokens: int, bill: Bill, what: str) -> str | None:
    return f"~{compact(tokens / max(bill.sessions, 1))} {what}" if tokens else None


def _evidence(bill: Bill) -> dict[str, Sequence[str | None]]:
    carry = approx_money(bill.carry_usd)
    # If it is the whole cost, the sentence has already given it.
    is_part = bill.carry_usd and carry != approx_money(bill.cost_usd)
    redirects = [
        f"{bill.redirects:,} made",
        f"{bill.fought_redirects:,} retried or bypassed",
        f"{counted(bill.redirect_turns, 'turn')} spent",
        money(bill.redirect_usd) if bill.redirect_usd else None,
    ]
    helpers = counted(bill.helper_sessions, "session"), money(bill.helper_usd)
    own_model = f"{compact(bill.own_model_tokens)} tokens", money(bill.own_model_usd)
    return {
        "tokens": [
            _per_session(bill.injected_tokens, bill, "injected per session"),
            _per_session(bill.listed_tokens, bill, "per session to list its tools and skills"),
            f"{carry} to keep in context" if is_part else None,
        ],
        "delay": [
            _mean(bill.waited_ms, bill.waited_calls, "before each call it covers (all hooks)"),
            _mean(bill.hook_ms, bill.timed_runs, f"per hook run ({bill.timed_runs:,} timed)"),
        ],
        "redirects": redirects if bill.redirects else [],
        "use": [
            counted(bill.calls, "call") if bill.calls else None,
            _mean(bill.call_ms, bill.timed_calls, "each"),
            f"search hits {bill.search_hits:,}/{bill.searches:,}" if bill.searches else None,
            f"fetch cache {bill.fetch_hits:,}/{bill.fetches:,}" if bill.fetches else None,
        ],
        "errors": [f"{bill.errors:,}"] if bill.errors else [],
        "helpers": helpers if bill.helper_sessions else [],
        "own model": own_model if bill.own_model_tokens else [],
    }
