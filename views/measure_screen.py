"""The screen and the JSON of `plugins measure`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from ..core.formatting import (
    approx_money,
    counted,
    dot_joined,
    iso_timestamp,
    milliseconds,
    money,
    percent,
    time_span,
)
from ..core.sanitize import one_line
from ..events.moments import Moment
from ..queries.plugin_forecast import DAYS, Forecast, Month
from ..signals.plugin_measurement import Delay, PluginMeasurement
from .json_output import Entry

if TYPE_CHECKING:
    from .terminal import Screen

Row = tuple[PluginMeasurement, Forecast]

_WHEN = {
    Moment.START: "at start",
    Moment.PROMPT: "per prompt",
    Moment.BEFORE_CALL: "before a call",
    Moment.AFTER_CALL: "after a call",
    Moment.AFTER_BATCH: "after a reply's calls",
    Moment.STOP: "at stop",
}
_CENT = 0.01
_SLOW_SERVER_MS = 300
_TIMED = (Moment.START, Moment.PROMPT, Moment.STOP)


def measurement_entry(measured: PluginMeasurement, forecast: Forecast) -> Entry:
    delays = {"per_call": measured.delay_per_call}
    delays |= {_WHEN[moment].replace(" ", "_"): measured.delays.get(moment) for moment in _TIMED}
    entry: Entry = {
        "name": measured.name,
        "version": measured.version or None,
        "measured_at": iso_timestamp(measured.at),
        "client_version": measured.client_version or None,
        "tokens_per_request": measured.tokens_per_request,
        "deferred_tokens": measured.deferred_tokens,
        "server_start_ms": measured.server_start_ms,
        "injected_tokens": {str(when): count for when, count in measured.injected_tokens.items()},
    }
    for name, delay in delays.items():
        entry[f"delay_{name}_ms"] = delay and delay.ms
        entry[f"delay_{name}_ci95"] = delay and (delay.low_ms, delay.high_ms)
    tools = [
        {
            "tool": tool,
            "delay_ms": delay.ms,
            "delay_ci95": (delay.low_ms, delay.high_ms),
            "injected_tokens": measured.call_tokens.get(tool, 0),
        }
        for tool, delay in measured.call_delays.items()
    ]
    return entry | {"tools": tools, "last_month": asdict(forecast), "problem": measured.problem}


def month_entry(month: Month) -> Entry:
    return {
        "days": DAYS,
        "sessions": month.sessions,
        "unpriced_sessions": month.unpriced_sessions,
        "prompts": month.prompts,
        "calls": month.calls.total(),
        "cost_usd": round(month.cost_usd, 6) if month.sessions > month.unpriced_sessions else None,
    }


def show_measurements(screen: "Screen", rows: Sequence[Row], month: Month) -> None:
    from rich.text import Text

    for measured, forecast in rows:
        version = f" {one_line(measured.version)}" if measured.version else ""
        heading = Text.assemble((one_line(measured.name), "bold"), (version, "dim"))
        screen.line(heading + Text(f" {_sentence(measured)}"))
        for label, lines in _evidence(measured, forecast, month).items():
            style = "yellow" if label == "problem" else "dim"
            screen.block(f"  {label}", filter(None, lines), 14, style, fold=label == "problem")
        screen.line()
    if not any(measured.tokens_per_request is not None or measured.delays for measured, _ in rows):
        screen.next_step("To give a slow plugin longer:", "ctx-stats plugins measure --timeout 60")
        return
    screen.note("Tokens are estimates. Brackets hold 95% intervals.")
    if month.sessions:
        screen.note(_month_note(month))
        screen.note("It leaves out tools' results, skills that get used, and what a plugin saves.")
        screen.next_step("To measure a saving:", "ctx-stats bench trial PLUGIN")
    else:
        screen.note(f"No Claude Code session is recorded in the last {DAYS} days.")
        screen.next_step("To see these in dollars and hours, first:", "ctx-stats import")


def _month_note(month: Month) -> str:
    counts = {"session": month.sessions, "prompt": month.prompts, "call": month.calls.total()}
    listed = ", ".join(counted(count, noun) for noun, count in counts.items())
    note = f"The month is your last {DAYS} days of Claude Code ({listed}), at API prices."
    if month.unpriced_sessions:
        note += f" Dollars leave out {counted(month.unpriced_sessions, 'session')} with no price."
    return note


def _sentence(measured: PluginMeasurement) -> str:
    tokens, call, clauses = measured.tokens_per_request, measured.delay_per_call, []
    if tokens is not None:
        clauses.append(f"~{counted(tokens, 'token')} to each request" if tokens else "no tokens")
    if call:
        delay = f"{milliseconds(call.ms)} to each" if call.low_ms else "no clear delay to a"
        clauses.append(f"{delay} {_call_name(measured)}")
    return f"adds {' and '.join(clauses)}." if clauses else "could not be measured."


def _call_name(measured: PluginMeasurement) -> str:
    return " ".join([*list(measured.call_delays)[:1], "call"])


def _evidence(
    measured: PluginMeasurement, forecast: Forecast, month: Month
) -> dict[str, list[str | None]]:
    injected = [
        f"~{measured.injected_tokens[moment]:,} {when}"
        for moment, when in _WHEN.items()
        if moment in measured.injected_tokens
    ]
    deferred = f"~{measured.deferred_tokens or 0:,} more if the model loads all its tools"
    timed = {f"per {_call_name(measured)}": measured.delay_per_call}
    timed |= {_WHEN[moment]: measured.delays.get(moment) for moment in _TIMED}
    others = list(measured.call_delays.items())[1:]
    return {
        "problem": [measured.problem],
        "your month": [_month_text(forecast, month, is_floor=bool(measured.problem))],
        "tokens": [
            f"hooks inject {', '.join(injected)}" if injected else None,
            deferred if measured.deferred_tokens else None,
        ],
        "delay": [
            *(_delay_line(when, delay) for when, delay in timed.items() if delay),
            dot_joined(*(f"{tool} {milliseconds(delay.ms)}" for tool, delay in others)),
            _server_line(measured.server_start_ms),
        ],
    }


def _server_line(ms: float | None) -> str | None:
    is_slow = ms is not None and ms >= _SLOW_SERVER_MS
    return (
        f"its servers take ~{milliseconds(ms or 0)} to start, which `claude -p` waits for"
        if is_slow
        else None
    )


def _delay_line(when: str, delay: Delay) -> str:
    return f"{when:<15}{delay.ms:>6,.0f} ms  [{delay.low_ms:,.0f} to {delay.high_ms:,.0f}]"


def _month_text(forecast: Forecast, month: Month, *, is_floor: bool) -> str:
    cost, seconds = forecast.cost_usd, forecast.waiting_seconds
    dollars = approx_money(cost) if cost else "no cost"
    if cost and month.cost_usd >= _CENT:
        dollars += f" ({percent(cost / month.cost_usd)} of the {money(month.cost_usd)} you spent)"
    waiting = (
        f"~{time_span(seconds)} of waiting" if seconds and seconds >= 1 else "no wait to speak of"
    )
    text = dot_joined(None if cost is None else dollars, None if seconds is None else waiting)
    return f"{text}, apart from its problem" if text and is_floor else text
