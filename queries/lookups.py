"""The questions that the screen of `watch` asks when a key is pressed."""

import time

from ..core.paths import Paths
from ..settings.loading import Settings
from ..signals.declare import Signal
from ..signals.report import Hit
from ..store.sessions import load_text
from . import read_transaction
from .conversation import Outline, outline
from .conversation_texts import Message, messages
from .explain import Explanation, explain_signal
from .scope import resolve_scope
from .search import SearchRequest, SearchResults, search
from .sessions import find_session, short_id

_MAX_HITS = 40
_AROUND_A_HIT = 100


class Lookups:
    """Opens the store for each question, so that the screen can ask from any thread."""

    def __init__(self, paths: Paths, project: str | None = None) -> None:
        self._paths = paths
        self._project = project

    def text(self, session: str, key: str) -> str | None:
        with read_transaction(self._paths) as db:
            return load_text(db, session, key)

    def explain(self, session: str, signal: Signal) -> Explanation:
        with read_transaction(self._paths) as db:
            return explain_signal(db, find_session(db, session), signal, self._paths)

    def search(self, text: str) -> SearchResults:
        with read_transaction(self._paths) as db:
            request = SearchRequest(text, limit=_MAX_HITS)
            return search(db, resolve_scope(db, self._project), request, time.time())

    def around(self, hit: Hit) -> tuple[Outline, list[Message], str | None]:
        """Return a hit's outline, the messages near it, and the id of its own, unfolded."""
        rules = Settings.load(self._paths).rules
        with read_transaction(self._paths) as db:
            found = outline(db, hit.session_id)
            if (index := found.index_near(hit.key, hit.at)) is None:
                return found, [], None
            near = found.entries[max(index - _AROUND_A_HIT, 0) : index + _AROUND_A_HIT]
            own = found.entries[index].id
            return found, list(messages(db, found, near, rules, {own})), own

    def short_id(self, session: str) -> str:
        with read_transaction(self._paths) as db:
            return short_id(db, session)
