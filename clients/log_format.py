"""The interface between a client's readers and the code that feeds them files."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Generic, NamedTuple, TypeVar

from msgspec import Raw
from msgspec.json import decode

from ..events.collector import Collector
from ..events.jsonl import UUID, RecordReader

State = TypeVar("State")

RawRecord = dict[str, Raw]
"""A JSON object whose values are not yet decoded."""


class LogSource(NamedTuple):
    """The file that a reader is about to read, and where its findings go."""

    path: PurePath
    modified_at: float
    collector: Collector


class LogFormat(NamedTuple, Generic[State]):
    """One kind of log. A file's format is recognised by its content, whatever it is called."""

    name: str
    """The key of its state in a stored cursor. It must be unique among all clients."""
    matches: Callable[[RawRecord], bool]
    """Whether a record shows that its file has this format."""
    state: type[State]
    """A Struct with all that a reader needs to resume halfway. It is stored with the cursor."""
    reader: Callable[[LogSource, State], RecordReader]
    """Makes a reader, which updates the state in place."""


def value_of(record: RawRecord, key: str) -> object:
    return decode(record[key]) if key in record else None


def type_of(record: RawRecord) -> str:
    return str(value_of(record, "type") or "")


def has_uuid(record: RawRecord, key: str) -> bool:
    return bool(UUID.fullmatch(str(value_of(record, key))))
