"""Reading a table as a spreadsheet saves it: with its own delimiter, titles and numbers."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .errors import UserError
from .userfiles import read_user_text

MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 200_000, 100, 2_000_000

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER, _MAX_DIGITS = 30, 40
_MISSING = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"}
_DECORATION = re.compile(r"(?i)us\$|usd|[$\s'’]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?", re.IGNORECASE | re.ASCII)
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    """By the column's name, in lower case and with underscores for spaces."""


class Table(NamedTuple):
    columns: list[str]
    rows: list[Row]
    decimal_mark: str

    def number(self, cell: str) -> float | None:
        """Return a cell's number, or None if it is empty. Raises ValueError for other text."""
        text = _DECORATION.sub("", cell).replace("−", "-")
        if text.lower() in _MISSING:
            return None
        whole, mark, rest = text.partition(self.decimal_mark)
        grouping = "." if self.decimal_mark == "," else ","
        whole = whole.replace(grouping, "") if _GROUPED[grouping].fullmatch(whole) else whole
        plain = f"{whole}.{rest}" if mark else whole
        if grouping in whole or len(plain) > _MAX_DIGITS or not _NUMBER.fullmatch(plain):
            raise ValueError(cell)
        return float(plain)


def read_table(path: Path, required: Sequence[str], numeric: str) -> Table:
    """Return the rows below the header that names the `required` columns. Raises UserError.

    The column `numeric` shows how the file writes its numbers.
    """
    text = read_user_text(path)
    if max(map(text.count, _DELIMITERS)) + text.count("\n") > MAX_CELLS:
        raise UserError(
            f"{path} has more than the limit of {MAX_CELLS:,} cells, empty ones included.",
            "Remove the columns and blank lines that you don't need.",
        )
    try:
        delimiter, header = _find_header(text, required)
        if missing := [name for name in required if name not in header.cells]:
            raise UserError(
                f"{path} has no column {', '.join(map(repr, missing))}.",
                f"Its header needs {', '.join(required)}.",
            )
        named = [name for name in header.cells if name]
        if len(named) > MAX_COLUMNS:
            raise UserError(f"{path} has more than the limit of {MAX_COLUMNS} columns.")
        if doubled := next((name for name in named if named.count(name) > 1), None):
            raise UserError(f"{path} has two columns called {doubled!r}. Rename or remove one.")
        rows = list(_rows(path, text, delimiter, header))
    except csv.Error as error:
        raise UserError(f"{path} is not a CSV file: {error}.", "Save it as CSV.") from error
    cells = (row.cells[numeric] for row in rows)
    return Table(named, rows, _decimal_mark(cells) or ("," if delimiter == ";" else "."))


class _Line(NamedTuple):
    number: int
    cells: list[str]


def _lines(text: str, delimiter: str) -> Iterator[_Line]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        yield _Line(reader.line_num, [cell.strip(" \t\xa0\ufeff\u200b\x1a") for cell in cells])


def column_name(cell: str) -> str:
    return "_".join(re.findall(r"\w+", cell.lower()))


def _find_header(text: str, required: Sequence[str]) -> tuple[str, _Line]:
    """Return the delimiter and the line that names the most required columns."""
    start = "\n".join(text.split("\n", _LINES_BEFORE_HEADER)[:_LINES_BEFORE_HEADER])
    lines = (
        (delimiter, _Line(number, list(map(column_name, cells))))
        for delimiter in _DELIMITERS
        for number, cells in _lines(start, delimiter)
    )
    nothing = ",", _Line(0, [])
    return max(lines, key=lambda each: len({*required} & {*each[1].cells}), default=nothing)


def _rows(path: Path, text: str, delimiter: str, header: _Line) -> Iterator[Row]:
    width, count = len(header.cells), 0
    places = {name: place for place, name in enumerate(header.cells) if name}
    for number, cells in _lines(text, delimiter):
        # Files that were joined repeat their header.
        if (
            number <= header.number
            or not any(cells)
            or [*map(column_name, cells[:5])] == header.cells[:5]
        ):
            continue
        if any(cells[width:]):
            raise UserError(
                f"{path}, line {number}: it has more cells than the header.",
                f"Put quotes around a cell that holds {delimiter!r}.",
            )
        if (count := count + 1) > MAX_ROWS:
            raise UserError(f"{path} has more than the limit of {MAX_ROWS:,} rows.")
        yield Row(number, {name: cells[n] if n < len(cells) else "" for name, n in places.items()})


def _decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the last mark of the first number in which that can't be between thousands."""
    for cell in cells:
        text = _DECORATION.sub("", cell)
        if (marks := re.findall(r"[.,]", text)) and not _GROUPED[marks[-1]].fullmatch(text):
            return str(marks[-1])
    return None
