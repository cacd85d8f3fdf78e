"""Write a table as CSV, JSON lines or Parquet, a row at a time."""

import codecs
import csv
import io
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

from msgspec import Struct

from ..core.sanitize import sanitize
from .json_output import json_line

_ROWS_PER_GROUP = 20_000

Row = dict[str, Any]


class Table(NamedTuple):
    columns: dict[str, type]  # In a row, a `datetime` is ISO 8601 text.
    rows: Iterable[Row]


def as_csv(fields: Sequence[str], rows: Sequence[Struct]) -> bytes:
    """Return these fields of the rows as CSV, in UTF-8 whatever the terminal's encoding."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(fields)
    writer.writerows([_csv_cell(getattr(row, field)) for field in fields] for row in rows)
    return out.getvalue().encode()


def _csv_cell(value: object) -> object:
    """Format a cell. Text that starts like a formula gets a quote, so no spreadsheet runs it."""
    if isinstance(value, float):
        return f"{value:.6f}"
    if isinstance(value, list):  # The only list holds the reasons for a lower bound.
        value = ",".join(f"{each.reason}:{each.sessions}" for each in value)
    if not isinstance(value, str):
        return value
    return sanitize(f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value)


def write_csv(table: Table, out: BinaryIO) -> None:
    writer = csv.writer(codecs.getwriter("utf-8")(out), lineterminator="\n")
    writer.writerow(table.columns)
    for row in table.rows:
        # Floats stay exact: rounding each request's dollars would spoil their sum.
        writer.writerow(v if isinstance(v, float) else _csv_cell(v) for v in row.values())


def write_jsonl(table: Table, out: BinaryIO) -> None:
    out.writelines(map(json_line, table.rows))


def write_parquet(table: Table, out: BinaryIO) -> None:
    import pyarrow as arrow
    from pyarrow.parquet import ParquetWriter

    kinds = {str: arrow.string(), int: arrow.int64(), float: arrow.float64(), bool: arrow.bool_()}
    text, moment = arrow.string(), arrow.timestamp("ms", "UTC")  # A time, as given and as stored.
    given = arrow.schema((name, kinds.get(kind, text)) for name, kind in table.columns.items())
    stored = arrow.schema((name, kinds.get(kind, moment)) for name, kind in table.columns.items())
    rows = iter(table.rows)
    with ParquetWriter(out, stored) as writer:
        while group := list(islice(rows, _ROWS_PER_GROUP)):
            writer.write_table(arrow.Table.from_pylist(group, given).cast(stored))
