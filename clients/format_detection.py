"""Recognising a log's format among those of all clients, and saving its reader's state."""

from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Any, NamedTuple

from msgspec import Raw
from msgspec.json import Decoder, decode, encode

from ..events.collector import Collector, Rules
from ..events.jsonl import RecordReader, read_lines
from .log_format import LogFormat, LogSource, RawRecord
from .registry import CLIENTS

_decode_record = Decoder(RawRecord).decode


class ReaderState(NamedTuple):
    """A log's format, with all that its reader needs to resume."""

    format: LogFormat[Any]
    state: Any

    def reader(self, source: LogSource) -> RecordReader:
        return self.format.reader(source, self.state)

    def saved(self) -> dict[str, Raw]:
        return {self.format.name: Raw(encode(self.state))}


def restore_state(saved: dict[str, Raw]) -> ReaderState | None:
    """Undo `ReaderState.saved`. Raises msgspec.DecodeError for a state of another shape."""
    found = next((each for each in _formats() if each.name in saved), None)
    return found and ReaderState(found, decode(saved[found.name], type=found.state))


def recognise(lines: Iterable[bytes], rules: Rules) -> ReaderState | None:
    """Return a fresh state for the first line that shows a format. No later line is consumed."""
    detector, discarded = _FormatDetector(), Collector(rules)
    for line in lines:
        read_lines(detector, discarded, line)
        if detector.found:
            return ReaderState(detector.found, detector.found.state())
    return None


def unknown_format_message() -> str:
    return f"not a {' or '.join(client.name for client in CLIENTS.values())} log"


def _formats() -> list[LogFormat[Any]]:
    """Return all formats, the last client's first, since the first client's test is the loosest."""
    return [each for client in reversed(CLIENTS.values()) for each in resolve_name(client.formats)]


class _FormatDetector:
    def __init__(self) -> None:
        self.found: LogFormat[Any] | None = None

    def read(self, record: bytes, offset: int) -> None:
        line = _decode_record(record)
        self.found = self.found or next((each for each in _formats() if each.matches(line)), None)
