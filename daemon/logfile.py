"""Reading a log file onward from its cursor, a chunk at a time. Logs are never written to."""

import os
from pathlib import PurePath
from typing import BinaryIO

import msgspec
from msgspec import Struct, field

from ..events.claude.transcript import TranscriptReader, TranscriptState
from ..events.harvest import Harvest, Rules
from ..events.lines import read_lines
from ..events.sizes import digest
from ..store.rows import SourceRow
from .batch import Batch
from .discovery import LogFile

LONGEST_LINE = 64_000_000

_FINGERPRINT_BYTES = 2048
_UNFINISHED = -1
"""In place of the mtime, so that the file counts as changed until all of it is read."""


class Cursor(Struct):
    offset: int = 0
    lines: int = 0
    fingerprint: str = ""
    """Of the start and the end of what was read, to notice a file that was replaced."""
    size: int = 0
    """Of the file, when its end was last reached."""
    state: TranscriptState = field(default_factory=TranscriptState)


def read_chunk(
    log: LogFile, saved: bytes | None, rules: Rules, batch: Batch, budget: int
) -> tuple[SourceRow, int]:
    """Add about `budget` bytes of the log to the batch. Returns its new row, and the bytes read."""
    harvest = Harvest(rules)
    cursor = msgspec.json.decode(saved, type=Cursor) if saved else Cursor()
    start, lines_before, finished = cursor.offset, cursor.lines, True
    size, mtime_ns = log.size, log.mtime_ns
    try:
        with open(log.path, "rb") as file:
            found = os.fstat(file.fileno())
            size, mtime_ns = found.st_size, found.st_mtime_ns
            # A file that changed without growing was rewritten.
            if size <= cursor.size or _fingerprint(file, cursor.offset) != cursor.fingerprint:
                cursor, start, lines_before = Cursor(), 0, 0
            finished = _advance(file, PurePath(log.path), cursor, harvest, budget)
            cursor.fingerprint = _fingerprint(file, cursor.offset)
            cursor.size = size if finished else 0
    except FileNotFoundError:
        pass
    except OSError as error:
        harvest.set_aside(0, f"can't be read: {error.strerror or error}", b"")

    mark = (size, mtime_ns) if finished else (cursor.offset, _UNFINISHED)
    row = SourceRow(os.fsencode(log.path), *mark, rules.version, msgspec.json.encode(cursor))
    batch.add(harvest, log.path)
    batch.rows.sources.append((row, lines_before))
    return row, cursor.offset - start


def is_finished(row: SourceRow) -> bool:
    return row.mtime_ns != _UNFINISHED


def _advance(file: BinaryIO, path: PurePath, cursor: Cursor, harvest: Harvest, budget: int) -> bool:
    """Returns whether the end of the file was reached."""
    file.seek(cursor.offset)
    data = file.read(budget)
    at_end = len(data) < budget
    overlong = 0
    if not at_end and not data.endswith(b"\n"):
        rest = file.readline(LONGEST_LINE)
        if len(rest) < LONGEST_LINE or rest.endswith(b"\n"):
            data, at_end = data + rest, not rest.endswith(b"\n")
        else:
            whole = data.rfind(b"\n") + 1
            overlong = len(data) - whole + len(rest) + _skip_line(file)
            data = data[:whole]

    reader = TranscriptReader(path, harvest, cursor.state)
    taken = read_lines(reader, harvest, data, cursor.offset, cursor.lines)
    cursor.offset += taken + overlong
    cursor.lines += data.count(b"\n", 0, taken)
    if overlong:
        cursor.lines += 1
        harvest.set_aside(cursor.lines, f"longer than {LONGEST_LINE // 1_000_000} MB", b"")
    elif data[taken:].strip(b" \t\r\0\x1a"):
        # It lapses if the rest of the line arrives.
        harvest.set_aside(cursor.lines + 1, "the last line is unfinished", data[taken:])
    return at_end


def _skip_line(file: BinaryIO) -> int:
    skipped = 0
    while piece := file.readline(1_000_000):
        skipped += len(piece)
        if piece.endswith(b"\n"):
            break
    return skipped


def _fingerprint(file: BinaryIO, offset: int) -> str:
    if not offset:
        return ""
    length = min(offset, _FINGERPRINT_BYTES)
    file.seek(0)
    head = file.read(length)
    file.seek(offset - length)
    return digest(head + file.read(length))
