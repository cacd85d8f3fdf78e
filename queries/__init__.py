"""Every question about recorded sessions, for the CLI, `watch` and the MCP server alike.

A question is a function from an open store and a typed request, usually `Filters`, to a typed
answer. It prints nothing, and raises `UserError` for what the user must correct. `scope.py` turns
what a user gave into `Filters`, and `daemon/client.py` opens the store after a catch-up.

The SQL that answers a question stands beside it, in this package. SQL that changes the store, and
the few reads that the writer needs too, are in `store/`.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from ..core.paths import Paths
from ..store.database import explain_error, open_for_reading


@contextmanager
def read_transaction(paths: Paths) -> Iterator[sqlite3.Connection]:
    """Open the store as it is, with no catch-up. An error of SQLite's becomes a `UserError`."""
    try:
        with closing(open_for_reading(paths.database)) as db:
            db.execute("BEGIN")
            yield db
    except sqlite3.DatabaseError as error:
        raise explain_error(paths.database, error) from error
