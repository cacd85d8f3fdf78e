"""The words and the JSON for the bill of a plugin, hook or MCP server."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from ..core.formatting import (
    approx_money,
    compact,
    counted,
    iso_timestamp,
    milliseconds,
    money,
    percent,
)
from ..events.inventory import PLUGIN_ROOT
from ..signals.bill import Bill, DelayFigure, Place
from ..signals.bill_sums import Measurements
from ..signals.plugin_measurement import PluginMeasurement
from ..signals.totals import Totals
from .cost_text import format_bill_cost, format_cost
from .json_output import Entry, lower_bound_entry

if TYPE_CHECKING:
    from ..queries.plugin_details import PluginDetails

_KINDS = {"plugin": "plugin", "hook": "hook", "mcp_server": "MCP server", "skills": "skills"}
_PER: dict[Place, str] = {
    "call": "a call",
    "prompt": "a prompt",
    "start": "at a start",
    "stop": "at a stop",
}
_DELAY_KEYS: dict[Place, str] = {
    "call": "delay_per_call_ms",
    "prompt": "delay_per_prompt_ms",
    "start": "delay_at_start_ms",
    "stop": "delay_at_stop_ms",
}
_INTERNAL = (
    "revision",
    "moments",
    "commands",
    "standing_usd",
    "waits",
    "shared_text",
    "other_hook_ms",
    "server_sessions",
)
_MAX_NAMED = 3


def kind_and_version(bill: Bill) -> str:
    if bill.kind == "hook" and PLUGIN_ROOT in bill.name:
        return "a plugin's hook"
    return " ".join(filter(None, (_KINDS[bill.kind], bill.version)))


def bill_sentence(bill: Bill, spent: Totals) -> str:
    clauses = []
    if bill.cost_usd:
        whole = f"the {format_cost(spent)}" if spent.lower_bound else "all"
        share = percent(bill.cost_usd / spent.cost_usd) if spent.cost_usd else None
        of_all = f" ({share} of {whole} you spent)" if share else ""
        clauses.append(f"cost {format_bill_cost(bill)}{of_all}")
    if bill.time_in_hooks_ms:
        clauses.append(f"took {hook_time(bill)} in hooks")
    elif not _is_wholly_timed(bill):
        clauses.append("ran hooks whose time can't be told")
    elif bill.hook_runs and bill.moments is None:
        clauses.append(f"had {counted(bill.hook_runs, 'run')} that the log does not time")
    if not clauses and bill.shared_text:
        clauses.append("may have injected text")
    elif not clauses and bill.untimed_events:
        clauses.append("has hooks that can't be timed")
    elif not clauses:
        none = "shows no cost" + " beyond its agents' work" * bool(bill.agent_runs)
        clauses.append("has an unpriced cost" if bill.unpriced_sessions else none)
    seen = f" over {counted(bill.sessions, 'session')}" if bill.sessions else ""
    unused = ", and was never called" if bill.is_unused else ""
    return f"{' and '.join(clauses)}{seen}{unused}."


def hook_time(bill: Bill) -> str:
    about = "~" if _is_wholly_timed(bill) and bill.moments is not None else "at least "
    return about + milliseconds(bill.time_in_hooks_ms)


def _is_wholly_timed(bill: Bill) -> bool:
    return all(figure.known == figure.count for figure in bill.delays.values())


def needs_measuring(bill: Bill, measured: Measurements) -> bool:
    """Return whether `plugins measure` would tell something that recording could not."""
    is_open = bill.shared_text or any(f.count and f.ms is None for f in bill.delays.values())
    return bool(is_open and bill.revision) and (bill.name, bill.revision) not in measured


def delay_text(figure: DelayFigure, per: str = "") -> str:
    if figure.ms is not None:
        measured = "(measured)" if figure.basis == "measured" else ""
        return " ".join(filter(None, (f"~{milliseconds(figure.ms)}", per, measured)))
    least, most = figure.at_least_ms, figure.at_most_ms
    bounds = [f"at least {milliseconds(least)}"] if least else []
    bounds += [] if most is None else [f"up to {milliseconds(most)}"]
    amount = f"{', '.join(bounds) or 'an unknown time'} {per}".strip()
    return f"{amount} (or it is {_either(figure.shared_with)})" if figure.shared_with else amount


def _either(names: Sequence[str]) -> str:
    more = [counted(len(names) - _MAX_NAMED, "other")] if len(names) > _MAX_NAMED else []
    return " or ".join([*names[:_MAX_NAMED], *more])


def _delays(bill: Bill) -> Iterator[str]:
    for place, figure in bill.delays.items():
        if figure.count or figure.basis == "measured":
            yield delay_text(figure, _PER[place])
    if bill.timed_runs and not bill.waits:
        mean = milliseconds(bill.hook_ms / bill.timed_runs)
        yield f"{mean} per hook run ({bill.timed_runs:,} timed)"
    elif bill.other_hook_ms:
        yield f"{milliseconds(bill.other_hook_ms)} in its other timed runs"
    if bill.untimed_events:
        yield f"not timed if silent: {', '.join(bill.untimed_events)}"


def _tokens(bill: Bill) -> Iterator[str]:
    for tokens, what in (
        (bill.injected_tokens, "injected per session"),
        (bill.listed_tokens, "per session to list its tools and skills"),
        (bill.measured_tokens, "at each start (measured)"),
        (bill.skill_tokens, "per session of skills that were used"),
        (bill.result_tokens, "of results per session"),
    ):
        if tokens:
            yield f"~{compact(tokens / max(bill.sessions, 1))} {what}"
    if shared := sum(text.tokens for text in bill.shared_text):
        each = compact(shared / max(bill.sessions, 1))
        yield f"~{each} per session, uncounted, from it or {_either(bill.shared_with)}"


def _dollars(bill: Bill) -> list[str]:
    parts = {"to keep its text in context": bill.carry_usd, "for its results": bill.result_usd}
    # If one is the whole cost, the sentence has already given it.
    is_whole = approx_money(bill.cost_usd) in map(approx_money, parts.values())
    return [f"{approx_money(usd)} {what}" for what, usd in parts.items() if usd and not is_whole]


def evidence(bill: Bill) -> dict[str, Sequence[str | None]]:
    """Return a bill's facts by subject. One that does not apply is None."""
    redirects = [
        f"{bill.redirects:,} made",
        f"{bill.fought_redirects:,} retried or bypassed",
        f"{counted(bill.redirect_turns, 'turn')} spent",
        money(bill.redirect_usd) if bill.redirect_usd else None,
    ]
    helpers = counted(bill.helper_sessions, "session"), money(bill.helper_usd)
    own_model = f"{compact(bill.own_model_tokens)} tokens", money(bill.own_model_usd)
    hits = f"{'~' if bill.estimated_searches else ''}{bill.search_hits:,}/{bill.searches:,}"
    runs = f"{counted(bill.agent_runs, 'agent run')}, costed in `usage --by agent`"
    alike = f"{bill.shared_errors:,} of a command that another plugin spells alike"
    return {
        "broken": [bill.problem],
        "tokens": list(_tokens(bill)),
        "cost": _dollars(bill),
        "delay": list(_delays(bill)),
        "redirects": redirects if bill.redirects else [],
        "use": [
            counted(bill.calls, "call") if bill.calls else None,
            f"{milliseconds(bill.call_ms / bill.timed_calls)} each" if bill.timed_calls else None,
            runs if bill.agent_runs else None,
            f"{counted(bill.refusals, 'call')} refused"
            if bill.refusals and not bill.redirects
            else None,
            f"search hits {hits}" if bill.searches else None,
            f"fetch cache {bill.fetch_hits:,}/{bill.fetches:,}" if bill.fetches else None,
        ],
        "errors": [
            f"{bill.errors:,}" if bill.errors else None,
            alike if bill.shared_errors else None,
        ],
        "helpers": helpers if bill.helper_sessions else [],
        "own model": own_model if bill.own_model_tokens else [],
    }


def bill_entry(bill: Bill, spent: Totals, measurement: PluginMeasurement | None) -> Entry:
    of_calls = bill.delays["call"]
    return {key: value for key, value in asdict(bill).items() if key not in _INTERNAL} | {
        **{key: bill.delays[place].ms for place, key in _DELAY_KEYS.items()},
        "waited_calls": of_calls.known,
        "waited_ms": round(of_calls.total_ms, 1),
        "time_in_hooks_ms": bill.time_in_hooks_ms,
        "shared_tokens": sum(text.tokens for text in bill.shared_text),
        "shared_usd": round(sum(text.usd for text in bill.shared_text), 9),
        "shared_with": bill.shared_with,
        "tokens_per_request": measurement.tokens_per_request if measurement else None,
        "cost_usd": bill.cost_usd,
        "summary": bill_sentence(bill, spent),
    }


def _brief_entry(bill: Bill) -> Entry:
    return {
        "version": bill.version,
        "sessions": bill.sessions,
        "tokens": bill.tokens,
        "cost_usd": bill.cost_usd,
        "delay_per_call_ms": bill.delays["call"].ms,
        "time_in_hooks_ms": bill.time_in_hooks_ms,
    }


def details_entry(details: "PluginDetails") -> Entry:
    """Return one bill in the list's own shape, with its trend and evidence beside it."""
    listed = details.contents
    return {
        "sessions": details.sessions,
        "cost_usd": details.spent.cost_usd,
        **lower_bound_entry(details.spent.lower_bound_reasons),
        "plugins": [bill_entry(details.bill, details.spent, details.measurement)],
        "trend_step": details.step,
        "trend": [{"start": start, **_brief_entry(bill)} for start, bill in details.trend.items()],
        "by_tool": [{"tool": tool, **asdict(each)} for tool, each in details.by_tool.items()],
        "costliest": [
            {
                "session": session,
                "title": title,
                "started_at": iso_timestamp(at),
                **_brief_entry(bill),
            }
            for session, title, at, bill in details.costliest
        ],
        "contents": listed
        and {
            "hooks": [asdict(hook) for hook in listed.hooks],
            "servers": listed.servers,
            "skills": listed.skills,
            "agents": listed.agents,
        },
    }
