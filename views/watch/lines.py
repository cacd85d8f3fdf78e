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
    time_span,
)
from ...core.sanitize import one_line
from ...queries.board import Board, BoardCall, BoardFinding, BoardSession
from ...signals.declare import Signal, Type
from ...signals.gaps import reasons_of
from ...signals.reading import Reading
from ..cost_text import format_cost, lower_bound_note, unlogged_sentence
from ..labels import model_name, project_name, sparkline, tool_name
from ..limit_text import limit_lines, top_spenders
from ..overview_screen import context_fill
from ..session_text import finding_line
from ..signal_text import format_reading

_LABEL_WIDTH = 9
_GAUGE_WIDTH = 20
_WIDE_PANE = 60
_STATES = {
    "working": ("●", "working", "green"),
    "waiting": ("◆", "waiting for you", "bold yellow"),
    "compacting": ("◐", "compacting", "magenta"),
    "idle": ("○", "idle", ""),
    None: ("●", "active", "green"),
}
_OUTCOMES = {"ok": ("✓", "green"), "substituted": ("→", "cyan"), "failed": ("✗", "red")}
_SHORT_NAMES = {
    "ttfpa post compaction": "back at work in",
    "compaction event count": "compactions",
    "rework after compaction": "compaction rework",
    "mcp server latency": "MCP latency",
}


def cell(text: str, width: int, style: str = "") -> Text:
    fitted = Text(one_line(text), style)
    fitted.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return fitted


def _left_and_right(left: Text, right: Text, width: int) -> Text:
    """Put one text at each end of a line, cutting the left one if they don't fit."""
    left.truncate(max(width - right.cell_len - 1, 1), overflow="ellipsis", pad=True)
    return Text.assemble(left, " ", right)


def _labelled(label: str, text: Text, style: str = "bold cyan") -> Text:
    return Text.assemble((label.ljust(_LABEL_WIDTH), style), text)


def headline(board: Board, width: int) -> Text:
    running = [each for each in board.sessions if each.running]
    waiting = sum(each.report.session.state == "waiting" for each in running)
    rates = [each.usd_per_hour for each in running if each.usd_per_hour]
    left = Text.assemble(
        ("ctx-stats  ", "bold"),
        f"{counted(len(running), 'session')} running" if running else "No session is running",
        f" · ~{money(sum(rates))}/h" if rates else "",
    )
    if waiting:
        left.append(" · ").append(f"{waiting} waiting for you", "bold yellow")
    link = Text("● live", "green") if board.connected else Text("○ reconnecting", "bold red")
    return _left_and_right(left, link, width)


def limit_rows(board: Board) -> list[Text]:
    """Return a line for each limit, and one on who spent most in the fullest one's window."""
    texts = [Text(one_line(line)) for line in limit_lines(board.limits, board.now)]
    fullest = max(board.limits, key=lambda limit: limit.used, default=None)
    if fullest and fullest.spenders:
        texts.append(Text(f"top spenders in {fullest.window}: {top_spenders(fullest)}", "dim"))
    return [_labelled("" if number else "LIMIT", text) for number, text in enumerate(texts)]


def session_line(shown: BoardSession, now: float, width: int) -> Text:
    session = shown.report.session
    mark, doing, style = _state(shown, now)
    label = project_name(session)
    title = one_line(session.title or label)
    left = Text.assemble((f"{mark} ", style), (one_line(shown.short_id), "cyan"), "  ", title)
    project = cell(label, min(max(len(label), 16), width // 4), "dim") + " " if width > 100 else ""
    figures = f"{context_fill(session):>4} {format_cost(session):>8}"
    right = Text.assemble(" ", project, cell(doing, 23, style), figures)
    # In a narrow pane the mark shows the state, and the title needs the room.
    line = _left_and_right(left, right if width >= _WIDE_PANE else Text(figures), width)
    if not shown.running:
        line.stylize("dim")
    return line


def _state(shown: BoardSession, now: float) -> tuple[str, str, str]:
    """Return the mark, the words and the style for the session's state."""
    session = shown.report.session
    if not shown.running:
        word = "ended" if session.state == "ended" else "last seen"
        return "·", f"{word} {date_and_time(session.last_at)}", ""
    mark, word, style = _STATES.get(session.state, _STATES[None])
    since = f" {time_span(now - session.state_since)}" if session.state_since else ""
    return mark, word + since, style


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
    _, doing, style = _state(shown, now)
    session, call = shown.report.session, shown.in_flight
    if call is None:
        facts = dot_joined(project_name(session), session.model and model_name(session.model))
        return Text.assemble((doing, style), (f" · {one_line(facts)}", "dim"))
    if session.state != "waiting":
        doing = f"running {time_span(now - call.at)}"
    return Text.assemble((doing, style), ": ", _call_text(call))


def _context(shown: BoardSession, width: int) -> Text:
    session = shown.report.session
    tokens, share = session.context_tokens, session.context_share
    if tokens is None:
        return Text("no request yet", "dim")
    if share is None:
        text = Text(f"{compact(tokens)} tokens")
    else:
        filled = min(round(share * _GAUGE_WIDTH), _GAUGE_WIDTH)
        text = Text.assemble(
            ("█" * filled, "red" if share >= 0.9 else "yellow" if share >= 0.7 else "green"),
            ("░" * (_GAUGE_WIDTH - filled), "dim"),
            (f" {percent(share)}", "bold"),
            f" {compact(tokens)} of {compact(session.context_window)}",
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


def call_line(shown: BoardSession, call: BoardCall, width: int) -> Text:
    state = shown.report.session.state
    if call.outcome and call.outcome != "running":
        mark, style = _OUTCOMES.get(call.outcome, ("✗", "yellow"))
        took = "" if call.duration_ms is None else milliseconds(call.duration_ms)
        end = took if call.outcome in ("ok", "failed") else call.outcome
    elif not call.outcome and state == "waiting" and call == shown.in_flight:
        mark, style, end = "◆", "yellow", "waiting"
    elif shown.running and (call.outcome == "running" or state != "idle"):
        mark, style, end = "▸", "bold", "running"
    else:
        mark, style, end = "?", "dim", "no result"
    if width >= _WIDE_PANE:
        end = f"{end} {compact(call.result_tokens) + ' tok' if call.result_tokens else '':>8}"
    left = Text.assemble(_time(call.at, width), (f"{mark} ", style), _call_text(call))
    return _left_and_right(left, Text(end, "dim"), width)


def _call_text(call: BoardCall) -> Text:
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
