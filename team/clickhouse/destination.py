"""Push sessions to ClickHouse. It only inserts, so a sender's login needs no other right."""

from collections.abc import Iterable, Sequence

from ctxstats.core.config import TeamSettings
from ctxstats.core.paths import Paths
from ctxstats.team.clickhouse.address import parse_address
from ctxstats.team.clickhouse.connection import Connection, MissingColumnError
from ctxstats.team.clickhouse.rows import Row, row_of
from ctxstats.team.clickhouse.tables import COLUMNS, FIRST_COLUMNS, insert_into
from ctxstats.team.record import Record


class ClickHouse:
    """The `Destination` for a ClickHouse database."""

    wants_timeline = False
    replaces = True

    def __init__(self, url: str, settings: TeamSettings, paths: Paths) -> None:
        address = parse_address(url)
        self.name = address.url
        self._connection = Connection(address, settings, paths)
        self._columns = list(COLUMNS)

    def preview(self, records: Sequence[Record]) -> Iterable[object]:
        return map(row_of, records)

    def send(self, records: Sequence[Record]) -> None:
        self._insert(list(map(row_of, records)))

    def check(self) -> None:
        """Insert no rows, which tests the login, the right to insert and the table's columns."""
        self._insert([])

    def close(self) -> None:
        self._connection.close()

    def _insert(self, rows: list[Row]) -> None:
        query = insert_into(self._connection.address.database, self._columns)
        try:
            self._connection.insert(query, [[row[name] for name in self._columns] for row in rows])
        except MissingColumnError:
            # A user who may only insert can't ask which columns there are, nor add any.
            if self._columns == FIRST_COLUMNS:
                raise
            self._columns = FIRST_COLUMNS
            self._insert(rows)
