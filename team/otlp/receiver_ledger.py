"""The ledger of what one receiver was sent, needed because OTLP can add but not replace.

A session's new counts replace its old ones here. The receiver gets the machine's sums, which are
safe to send any number of times. A span is sent until it is accepted once.
"""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec

from ..sent_ledger import connect
from .metrics import Count
from .payload import Attributes, Point, Series, Span

_DIGITS = 9  # Finer than any price, and coarser than floating-point error.


class ReceiverLedger:
    def __init__(self, file: Path, *, dry_run: bool = False) -> None:
        self._db = connect(file, Path(__file__).with_suffix(".sql"), in_memory=dry_run)

    def close(self) -> None:
        self._db.close()

    def commit(self) -> None:
        self._db.commit()

    def update_session(self, session: str, resource: Attributes, counts: Iterable[Count]) -> int:
        """Replace the session's counts in the sums, and return its resource's number."""
        query = "SELECT resource, counts FROM sessions WHERE id = ?"
        row = self._db.execute(query, (session,)).fetchone()
        # A session keeps the resource that it was first sent with, or it would be in two sums.
        owner = row[0] if row else self._resource_number(resource, session)
        before = msgspec.json.decode(row[1], type=dict[int, float]) if row else {}
        now: Counter[int] = Counter()
        for series, amount in counts:
            now.update({self._series_number(owner, series): amount})
        self._db.executemany(
            "UPDATE series SET total = round(total + ?, ?) WHERE number = ?",
            [(now[each] - before.get(each, 0), _DIGITS, each) for each in {*now, *before}],
        )
        row = session, owner, msgspec.json.encode(dict(now))
        self._db.execute("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)", row)
        return owner

    def resource(self, number: int) -> Attributes:
        query = "SELECT attributes, instance FROM resources WHERE number = ?"
        text, instance = self._db.execute(query, (number,)).fetchone()
        return msgspec.json.decode(text, type=Attributes) | {"service.instance.id": instance}

    def initial_zeros(self, resource: int, now_ns: int) -> list[Point]:
        """Return a zero for each new series, without which `increase()` misses its first value."""
        query = "SELECT series FROM series WHERE resource = ? AND start_ns IS NULL ORDER BY series"
        rows = self._db.execute(query, (resource,))
        return [Point(_series(text), 0.0, now_ns, now_ns) for (text,) in rows]

    def start_series(self, resource: int, now_ns: int) -> None:
        query = "UPDATE series SET start_ns = ? WHERE resource = ? AND start_ns IS NULL"
        self._db.execute(query, (now_ns, resource))

    def sums(self, resource: int, now_ns: int) -> list[Point]:
        """Return each series' sum. A monotonic one never falls, which would read as a restart."""
        self._db.execute("UPDATE series SET highest = total WHERE total > highest")
        query = "SELECT series, total, highest, start_ns FROM series WHERE resource = ? ORDER BY 1"
        return [
            Point(series := _series(text), highest if series.monotonic else total, start, now_ns)
            for text, total, highest, start in self._db.execute(query, (resource,))
        ]

    def unsent(self, spans: Iterable[Span]) -> list[Span]:
        query = "SELECT 1 FROM spans WHERE id = ?"
        return [span for span in spans if not self._db.execute(query, _key(span)).fetchone()]

    def mark_sent(self, spans: Iterable[Span]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO spans VALUES (?)", map(_key, spans))

    def _resource_number(self, resource: Attributes, session: str) -> int:
        """Return the resource's number, adding it if it is new."""
        text = _text(resource)
        insert = "INSERT OR IGNORE INTO resources (attributes, instance) VALUES (?, ?)"
        # Its first session gives it its instance id, so CI jobs under one label share no series.
        self._db.execute(insert, (text, session[:16]))
        query = "SELECT number FROM resources WHERE attributes = ?"
        return int(self._db.execute(query, (text,)).fetchone()[0])

    def _series_number(self, resource: int, series: Series) -> int:
        key = resource, _text(series)
        self._db.execute("INSERT OR IGNORE INTO series (resource, series) VALUES (?, ?)", key)
        query = "SELECT number FROM series WHERE resource = ? AND series = ?"
        return int(self._db.execute(query, key).fetchone()[0])


def _text(value: object) -> str:
    return msgspec.json.encode(value, order="deterministic").decode()


def _series(text: str) -> Series:
    return msgspec.json.decode(text, type=Series)


def _key(span: Span) -> tuple[int]:
    return (int.from_bytes(bytes.fromhex(span.span_id), signed=True),)
