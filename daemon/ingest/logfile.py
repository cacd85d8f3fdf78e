"""Reading a log file onward from its cursor, a chunk at a time. Logs are never written to."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import PurePath
from sqlite3 import Connection
from typing import BinaryIO, NamedTuple

import msgspec
from msgspec import Raw, Struct

from ...clients import format_detection
from ...clients.format_detection import ReaderState, recognise, restore_state
from ...clients.log_format import LogSource
from ...clients.unpacking import FILLER, MAX_LINE_BYTES, LogContent, opening_lines, opens_a_record
from ...events.collector import Collector, Rules
from ...events.jsonl import RecordReader, is_complete_json, parse_time, read_lines
from ...events.measures import content_hash
from ...events.types import MAIN
from ...store.bookkeeping import FORGOTTEN, outdated_session, source_cursor
from ...store.rows import MISSING, UNFINISHED, Batch, Reread, SourceRow
from .discovery import LogFile

_FINGERPRINT_BYTES = 2048
_BLOCK_BYTES = 65_536
_WHOLE_STEP_BYTES = 1_000_000
_MAX_PACKED_CHUNK = 8_000_000
_TIMESTAMP = re.compile(rb'"timestamp": ?"([\dT:.+Z-]{10,40})"')


class Cursor(Struct):
    """How far a log has been read. It is stored in the same transaction as the log's events."""

    # A saved `ReaderState`, or None until a line has shown the file's format.
    reader_state: dict[str, Raw] | None = msgspec.field(default=None, name="reading")
    offset: int = 0  # In the unpacked text.
    lines: int = 0
    consumed: int = 0  # How many bytes of the file itself were read.
    fingerprint: str = ""  # A hash of both ends of what was consumed, to notice a replaced file.
    at_end: tuple[int, int] | None = None  # The file's size and inode, when its end was reached.
    replaces: str = ""  # The session that an earlier reader took from this log, until its end.


def read_next(
    db: Connection, log: LogFile, rules: Rules, batch: Batch, budget: int
) -> tuple[bool, int]:
    """Add a log's next chunk to the batch. Return whether the log ended, and the bytes read."""
    reader, cursor = source_cursor(db, log.path)
    if reader == FORGOTTEN:
        return True, 0
    saved = cursor if reader == rules.version else None
    outdated = partial(outdated_session, db, log.path, rules.version)
    try:
        row, size = read_chunk(log, saved, rules, batch, budget, outdated)
    except Exception as error:  # noqa: BLE001 (one bad file must not stop the rest)
        # Marked as read, so that it is left alone until it changes.
        row, size = SourceRow(os.fsencode(log.path), log.size, log.mtime_ns, rules.version, b""), 0
        collector = Collector(rules)
        collector.add_problem(0, f"can't be read: {type(error).__name__}: {error}", b"")
        batch.add(collector, log.path)
        batch.rows.sources.append((row, 0))
    return row.is_finished, size


def read_chunk(
    log: LogFile,
    saved: bytes | None,
    rules: Rules,
    batch: Batch,
    budget: int,
    outdated: Callable[[str], str],
) -> tuple[SourceRow, int]:
    """Add about `budget` bytes of the log to the batch. Return its new row, and the bytes read.

    `outdated` is `bookkeeping.outdated_session`. The log may have been read under another path.
    """
    collector = Collector(rules)
    cursor, state = _restore(saved)
    start, lines_before = cursor.consumed, cursor.lines
    mark = (log.size, log.mtime_ns)
    try:
        with _open(log) as (file, found):
            if not _continues(file, found, cursor):
                cursor, state, start, lines_before = Cursor(), None, 0, 0
            offset = cursor.offset
            source = _source(log, found, collector)
            data = _read_from_cursor(file, found, source, cursor, state, budget)
        if not offset:
            cursor.replaces = outdated(collector.events[0][0] if collector.events else "")
        if cursor.replaces:
            batch.rows.add_reread(_reread(cursor.replaces, offset, data, collector))
        if cursor.at_end:
            cursor.replaces = ""
        finished = cursor.at_end is not None
        mark = (found.size, found.mtime_ns) if finished else (cursor.consumed, UNFINISHED)
    except FileNotFoundError:
        # It may be moved back, as old and as long as it was, with its rest still unread.
        mark = (cursor.consumed, MISSING)
    except OSError as error:
        collector.add_problem(0, f"can't be read: {error.strerror or error}", b"")

    row = SourceRow(os.fsencode(log.path), *mark, rules.version, msgspec.json.encode(cursor))
    batch.add(collector, log.path)
    batch.rows.sources.append((row, lines_before))
    return row, max(cursor.consumed - start, 0)


def _reread(session: str, offset: int, data: bytes, collector: Collector) -> Reread:
    times = {parse_time(stamp.decode()) for stamp in _TIMESTAMP.findall(data)}
    agents = {event.agent for _, event in collector.events} or {MAIN}
    return Reread(session, collector.rules.version, offset, offset + len(data), times, agents)


def read_whole(log: LogFile, collector: Collector) -> LogFile:
    """Read all of a log and keep no cursor. Return the log as it was when it was opened."""
    with _open(log) as (file, found):
        if state := _detect_format(LogContent(file, 0), collector):
            content, cursor = LogContent(file, 0), Cursor()
            reader = state.reader(_source(log, found, collector))
            while not _advance(content, reader, cursor, collector, _WHOLE_STEP_BYTES)[0]:
                pass
    return log._replace(size=found.size, mtime_ns=found.mtime_ns)


class _Stat(NamedTuple):
    size: int
    mtime_ns: int
    inode: int


class _FileStart(io.FileIO):
    """A file that ends at `size`, if that is set."""

    size: int | None = None

    def readinto(self, buffer: memoryview) -> int | None:  # type: ignore[override]
        return super().readinto(buffer[: self.size and max(self.size - self.tell(), 0)])


@contextmanager
def _open(log: LogFile) -> Iterator[tuple[BinaryIO, _Stat]]:
    """Open a log as it is or, if it has grown since it was counted, as it was then."""
    with io.BufferedReader(raw := _FileStart(log.path)) as file:
        now = os.fstat(file.fileno())
        found = _Stat(now.st_size, now.st_mtime_ns, now.st_ino)
        if log.is_counted and found.size > log.size:
            raw.size, found = log.size, _Stat(log.size, log.mtime_ns, found.inode)
        yield file, found


def _source(log: LogFile, found: _Stat, collector: Collector) -> LogSource:
    printable = PurePath(log.path.encode(errors="replace").decode())
    return LogSource(printable, found.mtime_ns / 1e9, collector)


def _restore(saved: bytes | None) -> tuple[Cursor, ReaderState | None]:
    """Decode a stored cursor. One that does not decode only costs a second read of the log."""
    with suppress(msgspec.DecodeError):
        cursor = msgspec.json.decode(saved or b"{}", type=Cursor)
        if state := restore_state(cursor.reader_state or {}):
            return cursor, state
    return Cursor(), None


def _continues(file: BinaryIO, found: _Stat, cursor: Cursor) -> bool:
    """Return whether the file is still the one that the cursor was in."""
    if cursor.at_end:
        size, inode = cursor.at_end
        # A file that changed without growing was rewritten.
        if found.size <= size or found.inode != inode:
            return False
    return _fingerprint(file, cursor.consumed) == cursor.fingerprint


def _read_from_cursor(
    file: BinaryIO,
    found: _Stat,
    source: LogSource,
    cursor: Cursor,
    state: ReaderState | None,
    budget: int,
) -> bytes:
    """Read about `budget` bytes from the cursor on, and move it. Return the lines read."""
    head = os.pread(file.fileno(), _FINGERPRINT_BYTES, 0)
    state = state or _detect_format(LogContent(file, 0), source.collector)
    finished, data = True, b""
    if state:
        content = LogContent(file, cursor.offset)
        if content.packed:
            # Each chunk unpacks all before it again, so a long file is taken in fewer.
            budget = max(budget, min(cursor.offset // 4, _MAX_PACKED_CHUNK))
        finished, data = _advance(content, state.reader(source), cursor, source.collector, budget)
        cursor.reader_state = state.saved()
        cursor.consumed = file.tell() if content.packed else cursor.offset
    cursor.at_end = (found.size, found.inode) if finished else None
    cursor.fingerprint = _fingerprint(file, cursor.consumed)
    if os.pread(file.fileno(), len(head), 0) != head:
        cursor.fingerprint = "rewritten while it was read"
    return data


def _detect_format(content: LogContent, collector: Collector) -> ReaderState | None:
    """Recognise a file's format, or note why not. Such a file is tried again when it changes."""
    last, count = b"", 0

    def opening() -> Iterator[bytes]:
        nonlocal last, count
        for last in opening_lines(content.text):
            count += 1
            yield last

    if state := recognise(opening(), collector.rules):
        return state
    if content.damage and count <= 1:
        collector.add_problem(0, content.damage, b"")
    elif count == 1 and _is_unfinished_record(last):
        collector.add_problem(1, "the last line is unfinished", last)
    elif count:
        collector.add_problem(0, format_detection.unknown_format_message(), b"")
    return None


def _is_unfinished_record(line: bytes) -> bool:
    return opens_a_record(line) and not line.endswith(b"\n") and not is_complete_json(line)


def _advance(
    content: LogContent, reader: RecordReader, cursor: Cursor, collector: Collector, budget: int
) -> tuple[bool, bytes]:
    """Feed whole lines to the reader. Return whether the file ended, and the lines read."""
    data, overlong, at_end = _whole_lines(content.text, budget)
    taken, line_ends = read_lines(reader, collector, data, cursor.offset, cursor.lines)
    cursor.offset += taken
    cursor.lines += line_ends
    line = cursor.lines + 1  # Its problem is deleted if the rest of that line arrives.
    if overlong:
        collector.add_problem(line, f"longer than {MAX_LINE_BYTES // 1_000_000} MB", b"")
        if not at_end:
            cursor.offset += overlong
            cursor.lines += 1
    elif at_end and content.damage:
        collector.add_problem(line, content.damage, b"")
    elif data[taken:].strip(FILLER):
        collector.add_problem(line, "the last line is unfinished", data[taken:])
    return at_end, data[:taken]


def _whole_lines(text: BinaryIO, budget: int) -> tuple[bytes, int, bool]:
    """Return about `budget` bytes, the size of any overlong line next, and if the file ended."""
    data = text.read(budget)
    if len(data) < budget or data.endswith(b"\n"):
        return data, 0, len(data) < budget
    rest = text.readline(MAX_LINE_BYTES)
    if len(rest) < MAX_LINE_BYTES or rest.endswith(b"\n"):
        return data + rest, 0, not rest.endswith(b"\n")
    whole = data.rfind(b"\n") + 1
    overlong = len(data) - whole + len(rest)
    while rest and not rest.endswith(b"\n"):
        rest = text.readline(_BLOCK_BYTES)
        overlong += len(rest)
    return data[:whole], overlong, not rest


def _fingerprint(file: BinaryIO, offset: int) -> str:
    if not offset:
        return ""
    # Past the file object's buffer, which may hold what is no longer there.
    length, number = min(offset, _FINGERPRINT_BYTES), file.fileno()
    return content_hash(os.pread(number, length, 0) + os.pread(number, length, offset - length))
