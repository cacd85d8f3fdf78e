"""What the live screen looks up when a key asks for it."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from ctxstats.cli.console import CommandStore
from ctxstats.cli.explain import explained
from ctxstats.core.paths import Paths
from ctxstats.queries.explain import Explanation
from ctxstats.queries.projects import projects_called
from ctxstats.queries.search import search
from ctxstats.queries.sessions import find_session, short_id
from ctxstats.queries.storage import gap_note
from ctxstats.signals.declare import Signal
from ctxstats.signals.totals import Hit
from ctxstats.store.database import explain_error, open_for_reading
from ctxstats.store.filters import Filters
from ctxstats.store.sessions import load_text

_MOST_HITS = 40


class Lookups:
    def __init__(self, paths: Paths, project: str | None = None) -> None:
        self._paths = paths
        self._project = project

    def text(self, session: str, key: str) -> str | None:
        with self._store() as db:
            return load_text(db, session, key)

    def explain(self, session: str, signal: Signal) -> Explanation:
        with self._store() as db:
            store = CommandStore(db, partial=False, warnings=[])
            return explained(store, find_session(db, session), signal, self._paths)

    def search(self, text: str) -> tuple[list[Hit], str | None]:
        with self._store() as db:
            projects = None if self._project is None else projects_called(db, self._project)
            filters = Filters(projects=projects)
            return search(db, text, filters, time.time(), limit=_MOST_HITS), gap_note(db, filters)

    def short_id(self, session: str) -> str:
        with self._store() as db:
            return short_id(db, session)

    @contextmanager
    def _store(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(open_for_reading(self._paths.database)) as db:
                db.execute("BEGIN")
                yield db
        except sqlite3.DatabaseError as error:
            raise explain_error(self._paths.database, error) from error
