"""Splitting a JSON Lines log into records, repairing damaged ones, and decoding their values."""

import io
import json
import re
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple, Protocol, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from .collector import Collector

T = TypeVar("T")

BOM = b"\xef\xbb\xbf"

# Read backwards, so a quote's backslashes follow it.
_STRUCTURE = re.compile(rb'"\\*|[{}]')
_MAX_RECORDS_PER_LINE = 8
# A clock that was reset says 1970, 1980 or 2001, and one that overflowed 2106 or 2286.
_YEAR_2020, _YEAR_2070 = 1_577_836_800, 3_155_760_000
_YEAR_MS = 365 * 86_400_000

# Far above any real count, and low enough that sums fit SQLite's integers.
RequiredCount = Annotated[int, Meta(ge=0, le=10**12)]
Count = RequiredCount | None
ABSENT = Raw(b"null")
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Wire(Struct, gc=False):
    """The base of the shapes that clients write. Unknown fields are ignored."""


class Typed(Wire):
    """Just enough of a record to know whether the rest matters."""

    type: Any = None


class RecordReader(Protocol):
    def read(self, record: bytes, offset: int) -> None:
        """Read one JSON object. If it does not decode, raise before changing any state."""


class Taken(NamedTuple):
    size: int
    line_ends: int


def read_lines(
    reader: RecordReader, collector: Collector, data: bytes, offset: int = 0, lines_before: int = 0
) -> Taken:
    """Read `data`'s lines, but leave a last one that is cut off."""
    lines = io.BytesIO(data).readlines()  # Several times quicker than `split`.
    last = lines.pop() if lines and not data.endswith(b"\n") else b""
    taken = Taken(len(data) - len(last), len(lines))
    if last and is_complete_json(last):
        lines.append(last)
        taken = taken._replace(size=len(data))
    for number, line in enumerate(lines, start=lines_before + 1):
        if not line.isspace() and (error := _try(reader, line, offset)):
            record = line.removesuffix(b"\n")
            if problem := _read_again(reader, record, offset, error):
                collector.add_problem(number, problem, record)
        offset += len(line)
    return taken


def is_complete_json(data: bytes) -> bool:
    if not data.rstrip().endswith(b"}"):
        return False
    try:
        msgspec.json.decode(data, type=Raw)
    except (ValueError, RecursionError):
        return repair_json(data.removeprefix(BOM)) is not None
    return True


def repair_json(record: bytes) -> bytes | None:
    """Return the record without lone surrogates, NaN or invalid UTF-8, or None if it is no JSON."""
    try:
        text = record.decode(errors="replace")
        value = json.loads(text, parse_constant=lambda _: None, strict=False)
        return json.dumps(value, ensure_ascii=False).encode(errors="replace")
    except (ValueError, RecursionError):
        return None


def as_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: T | list[T]) -> list[T]:
    """Return a field that may be given as one value or as a list of them, as a list."""
    return value if isinstance(value, list) else [value]


def parse_time(stamp: str | None) -> float:
    """Return an ISO time as Unix seconds, or 0 if it is missing or can't be true."""
    try:
        moment = datetime.fromisoformat(stamp or "")
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return 0.0
    return possible_time(seconds)


def possible_time(seconds: float) -> float:
    """Return these Unix seconds, or 0 if they can't be true."""
    return seconds if _YEAR_2020 <= seconds < _YEAR_2070 else 0.0


def plausible_ms(duration: float | None) -> float | None:
    """Return the duration, or None if a clock that jumped has made it impossible."""
    return duration if duration is not None and 0 <= duration <= _YEAR_MS else None


def _read_again(
    reader: RecordReader, line: bytes, offset: int, error: Exception | None
) -> str | None:
    """Read what can be recovered of a bad line. Return what was wrong, if any part was lost."""
    # A pattern that ran out of time is ignored from then on, so a second try would hide it.
    if not isinstance(error, TimeoutError):
        records, lost = _salvage(line)
        errors = [_try(reader, record, offset + n) for n, record in enumerate(records)]
        if lost:
            return "cut off or not JSON"
        error = next(filter(None, errors), None)
    return f"{type(error).__name__}: {error}" if error else None


def _try(reader: RecordReader, record: bytes, offset: int) -> Exception | None:
    try:
        reader.read(record, offset)
    except Exception as error:  # noqa: BLE001 (one bad record must not stop the rest)
        return error
    return None


def _salvage(line: bytes) -> tuple[list[bytes], bool]:
    """Return the whole records in a damaged line, and whether anything else was there."""
    records: list[bytes] = []
    lost = False
    for piece in filter(None, line.split(b"\0")):
        found: list[bytes] = []
        rest = piece.strip().removeprefix(BOM)
        while rest and len(found) < _MAX_RECORDS_PER_LINE:
            start = _start_of_last_object(rest)
            record = None if start is None else repair_json(rest[start:])
            if record is None:
                break
            found.append(record)
            rest = rest[:start].strip().removesuffix(BOM)
        records += reversed(found)
        lost = lost or bool(rest)
    return records, lost


def _start_of_last_object(data: bytes) -> int | None:
    """Find the last object by matching braces backwards: the cut before it may be in a string."""
    if not data.endswith(b"}"):
        return None
    depth, in_string = 0, False
    for token in _STRUCTURE.finditer(data[::-1]):
        symbol = token[0]
        if symbol.startswith(b'"'):
            in_string ^= len(symbol) % 2 == 1
        elif not in_string:
            depth += 1 if symbol == b"}" else -1
            if depth == 0:
                return len(data) - token.end()
    return None
