"""Keeps the sessions that are being read between questions, since loading a long one is slow."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from sqlite3 import Connection

from ..core.paths import Paths
from ..settings.loading import Settings
from ..signals.declare import Analysis
from ..store.lifecycle import change_marker
from ..store.replay import load_analysis
from ..store.sessions import load_text
from . import live_calls
from .conversation import Outline, outline
from .conversation_entries import Entry, call_entry
from .request_series import RequestSeries, costs_version
from .search import find_hit

_MAX_SESSIONS, _MAX_ENTRIES = 8, 60_000
_MAX_NEW_CALLS = 20


class OpenSession:
    """A session's outline and stored costs."""

    def __init__(self, found: Outline, series: RequestSeries) -> None:
        self.outline, self.series, self.id = found, series, found.session.id

    def entry(self, name: str | None) -> Entry | None:
        """Return an entry, given its id, a call's or request's id, or a text's key."""
        return self._at(self.outline.index_of(name or ""))

    def near(self, name: str, at: float) -> Entry | None:
        return self._at(self.outline.index_near(name, at)) if at else self.entry(name)

    def find(self, db: Connection, name: str) -> Entry | None:
        """Return an entry by any of its names, or by a search hit's id."""
        if found := self.entry(name):
            return found
        hit = find_hit(db, name)
        return self.near(hit.key, hit.at) if hit and hit.session == self.id else None

    def _at(self, index: int | None) -> Entry | None:
        return None if index is None else self.outline.entries[index]

    @cached_property
    def threads(self) -> dict[str | None, list[Entry]]:
        """The entries directly under each entry's id, and the main thread's under None."""
        threads: dict[str | None, list[Entry]] = defaultdict(list, {None: []})
        for entry in self.outline.entries:
            threads[entry.parent].append(entry)
        return dict(threads)

    @cached_property
    def bearers(self) -> dict[str | None, Entry]:
        """The entry at which each request's cost stands."""
        return {entry.request: entry for entry in self.outline.entries if entry.is_billed}

    def new_calls(self, db: Connection) -> list[Entry]:
        """Return the main thread's calls since the outline was read, however long it is."""
        number = change_marker(db, self.id).number
        ids = live_calls.call_ids_after(db, number, self.outline.last_event)
        new = {each for each in ids if not self.entry(each)}
        if len(new) > _MAX_NEW_CALLS:
            return []
        calls = live_calls.load_calls(db, number, new, {}, self.outline.session)
        entries = (call_entry(call, None, None) for call in calls if not call.agent)
        return sorted(entries, key=lambda entry: entry.at)


class KeptSessions:
    """The few sessions that were read last, and the full analysis of one."""

    def __init__(self) -> None:
        self._open: dict[str, OpenSession] = {}
        self._analysis: tuple[object, Analysis] | None = None
        self._lock, self._analysis_lock = threading.Lock(), threading.Lock()

    def open(self, db: Connection, session: str) -> OpenSession:
        """Return a session as it is now, after reading only what has changed."""
        with self._lock:
            kept = self._open.get(session)
            found = outline(db, session, kept.outline if kept else None)
            if not kept or kept.series.version != costs_version(db, session):
                kept = OpenSession(found, RequestSeries(db, session))
            elif found is not kept.outline:
                kept = OpenSession(found, kept.series)
            others = [each for each in self._open.values() if each.id != session]
            latest = [*others, kept][-_MAX_SESSIONS:]
            while latest[1:] and sum(len(each.outline.entries) for each in latest) > _MAX_ENTRIES:
                del latest[0]
            self._open = {each.id: each for each in latest}
            return kept

    def as_last_read(self, db: Connection, session: str) -> OpenSession:
        """Return a session without waiting for it to be read again."""
        return self._open.get(session) or self.open(db, session)

    @contextmanager
    def analysis(self, db: Connection, session: str, paths: Paths) -> Iterator[Analysis]:
        """Lend a session's analysis to one thread at a time."""
        key = session, change_marker(db, session), costs_version(db, session)
        with self._analysis_lock:
            if not self._analysis or self._analysis[0] != key:
                self._analysis = None  # Free the old one first.
                self._analysis = key, load_analysis(db, session, Settings.load(paths).signal_config)
            analysis = self._analysis[1]
            analysis.text = partial(load_text, db, session)
            yield analysis
