"""Pushing to ClickHouse. It only ever inserts, so a laptop's user needs no other right."""

from collections.abc import Iterable, Sequence

from ...config import TeamSettings
from ...paths import Paths
from ..record import Record
from .address import parse_address
from .connection import Connection
from .rows import row_of
from .tables import insert_into


class ClickHouse:
    wants_timeline = False
    replaces = True

    def __init__(self, url: str, settings: TeamSettings, paths: Paths) -> None:
        address = parse_address(url)
        self.name = address.url
        self._connection = Connection(address, settings, paths)

    def preview(self, records: Sequence[Record]) -> Iterable[object]:
        return map(row_of, records)

    def send(self, records: Sequence[Record]) -> None:
        rows = [list(row_of(record).values()) for record in records]
        self._connection.insert(insert_into(self._connection.address.database), rows)

    def check(self) -> None:
        """An insert of no rows tries the login, the right to insert and the table's columns."""
        self._connection.insert(insert_into(self._connection.address.database), [])

    def close(self) -> None:
        self._connection.close()
