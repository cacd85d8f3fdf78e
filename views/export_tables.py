"""Turn sessions and events into tables. The columns are promised, and never depend on the data."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, get_args, get_type_hints

from msgspec.structs import asdict

from ..core.formatting import iso_timestamp
from ..signals.catalogue import SIGNALS
from ..signals.declare import Signal, Type
from ..signals.event_rows import EventRow
from ..signals.reading import Reading
from ..signals.report import Report
from .json_output import session_entry
from .table_files import Row, Table

_SESSION_COLUMNS: dict[str, type] = {
    **dict.fromkeys(("id", "title", "client", "client_version", "project", "model"), str),
    **dict.fromkeys(("started_at", "last_at"), datetime),
    "recorded_live": bool,
    "helper_of": str,
    **dict.fromkeys(("requests", "tool_calls", "compactions", "context_tokens"), int),
    "cost_usd": float,
    **dict.fromkeys(("unpriced_models", "plugins", "findings", "task"), str),
    "unlogged_usd": float,
    "lower_bound": bool,
    "lower_bound_reasons": str,
}
_COLUMN_TYPES: dict[Type, type] = {
    Type.BOOL: bool,
    **dict.fromkeys((Type.ENUM, Type.TEXT), str),
    **dict.fromkeys((Type.COUNT, Type.TURNS, Type.CALLS, Type.TOKENS), int),
}
_SPLIT_COLUMNS = {Type.LATENCY: ("p50", "p95", "max", "n"), Type.RANGE: ("low", "high")}


def session_table(reports: Iterable[Report]) -> Table:
    columns = dict(_SESSION_COLUMNS)
    for signal in SIGNALS.values():
        kind = _COLUMN_TYPES.get(signal.type, float)
        columns |= {name: kind for name, _ in _cells(signal, Reading(None))}
    return Table(columns, map(_session_row, reports))


def event_table(events: Iterable[EventRow]) -> Table:
    hints = get_type_hints(EventRow)
    columns = {name: (*get_args(hint), hint)[0] for name, hint in hints.items()} | {"at": datetime}
    return Table(columns, (asdict(event) | {"at": iso_timestamp(event.at)} for event in events))


def _session_row(report: Report) -> Row:
    details = report.details
    entry = session_entry(report.session) | {
        "unpriced_models": report.session.unpriced_models,
        "lower_bound_reasons": report.session.gaps,
        "plugins": ",".join(details.plugins) or None,
        "findings": ",".join(finding.kind for finding in details.findings) or None,
        "task": details.task,
    }
    row = {name: entry[name] for name in _SESSION_COLUMNS}
    for signal in SIGNALS.values():
        row.update(_cells(signal, report.signals.get(signal.id, Reading(None))))
    return row


def _cells(signal: Signal, reading: Reading) -> Iterator[tuple[str, Any]]:
    """Yield the signal's columns, named so that SQL needs no quotes. A list or table has none."""
    name = signal.id.replace(".", "_").replace("-", "_")
    if keys := _SPLIT_COLUMNS.get(signal.type):
        yield from ((f"{name}_{key}", (reading.value or {}).get(key)) for key in keys)
    elif signal.type not in (Type.LIST, Type.TABLE):
        yield name, reading.value
    if signal.type is Type.RATIO:
        yield f"{name}_numerator", reading.numerator
        yield f"{name}_denominator", reading.denominator
