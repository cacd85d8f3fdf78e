"""The sessions that wait for a commit, and the files whose times would tell of one."""

from sqlite3 import Connection
from typing import NamedTuple


class Awaited(NamedTuple):
    session: int
    path: bytes
    mtime_ns: int
    deadline: float


def awaited_files(db: Connection) -> list[Awaited]:
    return [Awaited(*row) for row in db.execute("SELECT * FROM awaited")]
