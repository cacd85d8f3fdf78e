"""Format the lines of the live screen. Each fits a given width, and needs no colour."""

from rich.cells import cell_len
from rich.text import Text

from ...core.formatting import (
    compact,
    counted,
    date_and_time,
    dot_joined,
    milliseconds,
    money,
    percent,
    time_of_day,
)
from ...core.sanitize import one_line
from ...queries.board import Board, BoardCall, BoardFinding, BoardSession
from ...signals.declare import Signal, Type
from ...signals.gaps import reasons_of
from ...signals.reading import Reading
from ...signals.states import Reason, State
from ..cost_text import format_cost, lower_bound_note, unlogged_sentence
from ..labels import model_name, sparkline, tool_name
from ..limit_text import limit_lines, top_spenders
from ..session_text import finding_line
from ..signal_text import format_reading
from ..state_text import StateText, describe_state

_LABEL_WIDTH = 9
_GAUGE_WIDTH = 20
_WIDE_PANE = 60
_OUTCOMES = {"ok": ("✓", "green"), "substituted": ("→", "cyan"), "failed": ("✗", "red")}
_SHORT_NAMES = {
    "ttfpa post compaction": "back at work in",
    "compaction event count": "compactions",
    "rework after compaction": "compaction rework",
    "mcp server latency": "MCP latency",
}


def _left_and_right(left: Text, right: Text, width: int) -> Text:
    """Put one text at each end of a line, cutting the left one if they don't fit."""
    left.truncate(max(width - right.cell_len - 1, 1), overflow="ellipsis", pad=True)
    return Text.assemble(left, " ", right)


def _labelled(label: str, text: Text, style: str = "bold cyan") -> Text:
    return Text.assemble((label.ljust(_LABEL_WIDTH), style), text)


def headline_words(board: Board) -> Text:
    """Return how many sessions wait, have stopped and run."""
    states = [each.report.session.state_at(board.now)[0] for each in board.sessions if each.running]
    words = Text()
    if waiting := states.count(State.WAITING):
        words.append(f"{waiting} waiting for you", "bold yellow").append(" · ")
    if stopped := states.count(State.STOPPED):
        words.append(f"{stopped} stopped", "bold red").append(" · ")
    return words.append(
        f"{counted(len(states), 'session')} running" if states else "No session is running"
    )


def headline(board: Board, width: int) -> Text:
    rates = [each.usd_per_hour for each in board.sessions if each.running and each.usd_per_hour]
    left = Text.assemble(("ctx-stats  ", "bold"), headline_words(board))
    left.append(f" · ~{money(sum(rates))}/h" if rates else "")
    link = Text("● live", "green") if board.connected else Text("○ reconnecting", "bold red")
    return _left_and_right(left, link, width)


def limit_rows(board: Board) -> list[Text]:
    """Return a line for each limit, and one on who spent most in the fullest one's window."""
    texts = [Text(one_line(line)) for line in limit_lines(board.limits, board.now)]
    fullest = max(board.limits, key=lambda limit: limit.used, default=None)
    if fullest and fullest.spenders:
        texts.append(Text(f"top spenders in {fullest.window}: {top_spenders(fullest)}", "dim"))
    return [_labelled("" if number else "LIMIT", text) for number, text in enumerate(texts)]


def session_state(shown: BoardSession, now: float) -> StateText:
    session = shown.report.session
    if shown.running:
        return describe_state(session, now, shown.in_flight.at if shown.in_flight else None)
    if session.state_reason == Reason.KILLED:
        return StateText("·", f"killed {date_and_time(session.state_since)}", "", "")
    word = "ended" if session.state == State.ENDED else "last seen"
    return StateText("·", f"{word} {date_and_time(session.last_at)}", "", "")


def status_lines(shown: BoardSession, now: float, width: int) -> list[Text]:
    lines = [
        _labelled("NOW", _now(shown, now)),
        _labelled("CONTEXT", _context(shown, width - _LABEL_WIDTH)),
        _labelled("COST", _cost(shown)),
    ]
    session = shown.report.session
    notes = (unlogged_sentence(session), *lower_bound_note(reasons_of([session.gaps]), count=False))
    for note in filter(None, notes):
        lines.append(_labelled("", Text(one_line(note, width - _LABEL_WIDTH), "dim")))
    if findings := shown.report.details.findings:
        lines.append(_labelled("FINDING", Text(one_line(finding_line(findings[0]))), "bold yellow"))
    return lines


def _now(shown: BoardSession, now: float) -> Text:
    state, session, call = session_state(shown, now), shown.report.session, shown.in_flight
    if call and session.state_at(now)[0] != State.UNKNOWN:
        return Text.assemble((state.words, state.style), ": ", call_text(call))
    facts = one_line(dot_joined(state.why, session.model and model_name(session.model)))
    return Text.assemble((state.words, state.style), (f" · {facts}" if facts else "", "dim"))


def _context(shown: BoardSession, width: int) -> Text:
    session = shown.report.session
    tokens, share = session.context_tokens, session.context_share
    if tokens is None:
        return Text("not known until the next request", "dim")
    mark = "~" if session.context_is_estimate else ""
    gauge = min(_GAUGE_WIDTH, width // 3)
    if share is None:
        text = Text(f"{mark}{compact(tokens)} tokens")
    else:
        filled = min(round(share * gauge), gauge)
        text = Text.assemble(
            ("█" * filled, "red" if share >= 0.9 else "yellow" if share >= 0.7 else "green"),
            ("░" * (gauge - filled), "dim"),
            (f" {mark}{percent(share)}", "bold"),
            f" {mark}{compact(tokens)} of {compact(session.context_window)}",
        )
    reading = shown.report.signals.get("derived.context_growth_curve")
    curve = list(reading.value or ()) if reading else []
    # The curve is as old as the last recompute, but its latest point is always known.
    curve += [] if curve[-1:] == [tokens] else [tokens]
    peak = f" peak {compact(max(curve))}"
    room = width - text.cell_len - len(peak) - 2
    if len(curve) > 1 and room > 3:
        text = Text.assemble(text, "  ", (sparkline(curve, room), "cyan"), (peak, "dim"))
    return text


def _cost(shown: BoardSession) -> Text:
    session, rate = shown.report.session, shown.usd_per_hour
    counts = dot_joined(
        counted(session.requests, "request"),
        counted(session.tool_calls, "call"),
        counted(session.compactions, "compaction") if session.compactions else None,
    )
    burn = f" · ~{money(rate)}/h" if rate else ""
    return Text.assemble((format_cost(session), "bold"), burn, (f" · {counts}", "dim"))


def call_line(shown: BoardSession, call: BoardCall, now: float, width: int) -> Text:
    state, _ = shown.report.session.state_at(now)
    if call.outcome and call.outcome != "running":
        mark, style = _OUTCOMES.get(call.outcome, ("✗", "yellow"))
        took = "" if call.duration_ms is None else milliseconds(call.duration_ms)
        end = took if call.outcome in ("ok", "failed") else call.outcome
    elif not call.outcome and state == State.WAITING and call == shown.in_flight:
        mark, style, end = "◆", "yellow", "waiting"
    elif shown.running and call.outcome and state != State.IDLE:
        mark, style, end = "▸", "cyan", "in background"
    elif shown.running and state not in (State.IDLE, State.STOPPED, State.UNKNOWN):
        mark, style, end = "▸", "bold", "running"
    else:
        mark, style, end = "?", "dim", "no result"
    if width >= _WIDE_PANE:
        end = f"{end} {compact(call.result_tokens) + ' tok' if call.result_tokens else '':>8}"
    left = Text.assemble(_time(call.at, width), (f"{mark} ", style), call_text(call))
    return _left_and_right(left, Text(end, "dim"), width)


def call_text(call: BoardCall) -> Text:
    tool = one_line(tool_name(call.tool))
    text = one_line((call.text or "").removeprefix(call.tool).removeprefix(tool))
    return Text.assemble(("↳ " if call.by_subagent else "", "dim"), (tool, "bold"), " ", text)


def finding_row(seen: BoardFinding, width: int) -> Text:
    text = one_line(finding_line(seen.finding))
    return Text.assemble(_time(seen.at, width), (f"! {text}", "yellow"))


def _time(at: float, width: int) -> Text:
    return Text(f"{time_of_day(at, seconds=width >= _WIDE_PANE)} ", "dim")


def signal_line(signal: Signal, reading: Reading, width: int) -> Text:
    name = signal.id.partition(".")[2].removesuffix("_ms").removesuffix("_rate").replace("_", " ")
    name = _SHORT_NAMES.get(name, name)
    value = "details…" if signal.type is Type.TABLE else format_reading(signal, reading)
    if cell_len(name) + cell_len(value) >= width:
        # Drop the fraction, or the latencies after the first.
        value = value.partition("," if signal.type is Type.LATENCY else " (")[0]
    return _left_and_right(Text(name), Text(value, "bold"), width)
