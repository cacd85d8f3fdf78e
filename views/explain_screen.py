"""The screen of `explain`."""

from itertools import compress

from rich.text import Text

from ..core.formatting import UNKNOWN, money, time_of_day
from ..core.sanitize import one_line
from ..queries.explain import EvidenceItem, Explanation
from ..signals.declare import Signal, Type
from ..signals.reading import Reading
from .labels import sparkline
from .signal_text import format_reading
from .terminal import Column, Screen

_LABEL_WIDTH = 9
_MAX_LISTED = 40
_NEXT_STEPS = {
    "usage.api_cost_usd": ("Why it cost that:", "--cost"),
    "runtime.compaction_losses": ("As text to paste back:", "--lost"),
}
"""For signals that `show` has a view of: the label, and the flag for that view."""


def show_explanation(
    screen: Screen, signal: Signal, explanation: Explanation | None, limit: int
) -> None:
    screen.line(signal.id, "bold")
    screen.line(signal.meaning)
    screen.line()
    if explanation:
        _show_value(screen, signal, explanation.reading)
        title = one_line(explanation.title or "", 56)
        screen.block("SESSION", [f"{explanation.short_id}  {title}"], _LABEL_WIDTH)
    screen.block("FORMULA", [signal.formula], _LABEL_WIDTH)
    screen.block("PITFALL", [signal.pitfall], _LABEL_WIDTH)
    if explanation and signal.judged:
        _show_judgement(screen, explanation.items)
    elif explanation and explanation.reading.value is not None:
        _show_collection(screen, signal, explanation.reading.value)
        _show_evidence(screen, signal, explanation.items, limit)


def show_next_step(screen: Screen, signal: Signal, explanation: Explanation) -> None:
    if explanation.reading.value and signal.id in _NEXT_STEPS:
        label, flag = _NEXT_STEPS[signal.id]
        screen.line()
        screen.next_step(label, f"ctx-stats show {explanation.short_id} {flag}")


def _show_value(screen: Screen, signal: Signal, reading: Reading) -> None:
    value = Text("none")
    if reading.value is not None:
        shown = format_reading(signal, reading)
        value = Text.assemble((shown, "bold"), (f" · {reading.basis}", "dim"))
    more = [*filter(None, [reading.reason]), *_parts(signal, reading)]
    screen.block("VALUE", [value, *more], _LABEL_WIDTH)


def _parts(signal: Signal, reading: Reading, lead: str = "") -> list[str]:
    lines = []
    for name, part in (reading.parts or {}).items():
        is_record = isinstance(part.value, dict) and signal.type is not Type.LATENCY
        shown = _record(part.value) if is_record else format_reading(signal, part)
        lines.append(f"{lead}{name.replace('per_query', 'per query')}: {shown}")
        lines += _parts(signal, part, f"{lead}  ")
    return lines


def _record(row: dict[str, object]) -> str:
    labels = {k: k.removesuffix("_usd").replace("usd_", "cost_").replace("_", " ") for k in row}
    return " · ".join(f"{labels[key]} {_cell(key, value)}" for key, value in row.items())


def _cell(name: str, value: object) -> str:
    if value is None:
        return UNKNOWN
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    return money(value) if "usd" in name else f"{round(value, 2):,.10g}"


def _show_collection(screen: Screen, signal: Signal, value: object) -> None:
    """Show a value that is a list: as a curve, as names, or as a table."""
    if not isinstance(value, list) or not value or signal.id == "runtime.compaction_losses":
        return
    screen.line()
    if not isinstance(value[0], dict):
        is_curve = isinstance(value[0], int | float)
        more = " …" if len(value) > _MAX_LISTED else ""
        screen.line(sparkline(value, 60) if is_curve else ", ".join(value[:_MAX_LISTED]) + more)
    elif len(value[0]) > 5:
        for row in value:
            screen.line(_record(row))
    else:
        columns = [
            Column(k.upper(), min_width=24) if isinstance(v, str) else Column(k.upper(), right=True)
            for k, v in value[0].items()
        ]
        screen.table(columns, [[_cell(k, v) for k, v in row.items()] for row in value])


def _show_evidence(screen: Screen, signal: Signal, items: list[EvidenceItem], limit: int) -> None:
    included, others = [i for i in items if i.counted], [i for i in items if not i.counted]
    if signal.type is Type.RATIO:
        groups = [("In the numerator", included), ("Only in the denominator", others)]
    else:
        groups = [("Counted" if others else "Evidence", included), ("Not counted", others)]
    for title, group in groups:
        if group:
            screen.line()
            screen.line(f"{title} ({len(group):,})", "bold")
            _show_items(screen, group[:limit])
            screen.left_out(len(group) - limit, "later one")


def _show_judgement(screen: Screen, items: list[EvidenceItem]) -> None:
    """Show a judge's evidence in full, since a rationale or quote that is cut can't be checked."""
    for item in items:
        screen.line()
        screen.line(item.note.capitalize(), "bold")
        screen.line(item.text or "(its text is not stored)", "" if item.text else "dim", indent=2)


def _show_items(screen: Screen, items: list[EvidenceItem]) -> None:
    columns = [Column("", style="dim"), Column("", min_width=22), Column("", min_width=30)]
    rows = [[time_of_day(i.at, seconds=True), i.note, one_line(i.text or "", 200)] for i in items]
    used = [any(item.at for item in items), True, any(item.text for item in items)]
    screen.table(list(compress(columns, used)), [list(compress(row, used)) for row in rows])
