"""One call to an MCP tool: its view of the store, who is asking, and its errors."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from mcp.server.mcpserver.exceptions import ToolError

from ..core.errors import UserError
from ..core.paths import Paths
from ..core.sanitize import sanitize
from ..core.stages import Stage
from ..daemon.client import CurrentStore, open_store
from ..queries.errors import Listing, NotFoundError, error_message
from ..queries.projects import as_path
from ..queries.scope import resolve_scope
from ..queries.sessions import find_session, latest_session, session_of_call
from ..queries.times import start_of
from ..signals.projects import EVERY_PROJECT
from ..store.filters import Filters
from .results import quote_name, quote_text

_log = logging.getLogger(__name__)

_SECONDS_FOR_A_CALL_TO_SHOW = 2
_PARTIAL = "Partial: the recorder has not caught up yet."
_TOOL_THAT_LISTS: dict[Listing, str] = {
    "sessions": "list_sessions",
    "projects": 'usage_totals with by="project"',
    "signals": "session_report with all_signals",
}
# Tools run in threads, and with no daemon a catch-up makes this process the one writer.
_ONE_AT_A_TIME = threading.Lock()


class ToolCall:
    """The open store, and the notes that the answer should carry about what it covers."""

    def __init__(self, store: CurrentStore, paths: Paths, call_id: str | None) -> None:
        self.db = store.db
        self.paths = paths
        self.notes = [_PARTIAL] if store.partial else []
        if store.partial and store.reached.to_come:
            self.notes.append(
                f"Still to come for past sessions: {', '.join(store.reached.to_come)}."
            )
        self._store, self._id = store, call_id

    def filters(self, project: str = "", since: str = "") -> Filters:
        """Return the filters for a tool's arguments. By default they cover the client's project."""
        start = start_of(since) if since else None
        if not project:
            here = os.environ.get("CLAUDE_PROJECT_DIR") or os.getcwd()
            self.notes.append(
                f'Covers only {quote_name(here)}; project="all" covers every project.'
            )
            return resolve_scope(self.db, as_path(here), start)
        filters = resolve_scope(self.db, None if project == EVERY_PROJECT else project, start)
        if filters.projects == ():
            raise UserError(f"No session is in '{project[:200]}'. Try project=\"all\".")
        return filters

    def session(self, prefix: str) -> str:
        """Return the session whose id starts with `prefix`, or else the one that is asking."""
        self._store.complete(session := self._find_session(prefix))
        if self._store.partial and _PARTIAL not in self.notes:
            self.notes.append(_PARTIAL)
        return session

    def _find_session(self, prefix: str) -> str:
        if prefix:
            return find_session(self.db, prefix)
        # The server outlives /clear and /resume with its first session's id in its environment,
        # so the id of the call is the more reliable source.
        if self._id and (caller := session_of_call(self.db, self._id)):
            return caller
        if first := os.environ.get("CLAUDE_CODE_SESSION_ID"):
            self.notes.append("This is the session that started the server: /clear begins another.")
            try:
                return find_session(self.db, first)
            except UserError as error:
                raise UserError(
                    "This session is not recorded yet. `ctx-stats doctor` looks for the cause."
                ) from error
        if latest := latest_session(self.db, self.filters()):
            self.notes.append("The client named no session, so this is the project's latest.")
            return latest
        raise UserError("No session of this project is recorded. list_sessions can list others.")

    def note_left_out(self, found: int, shown: int, what: str) -> None:
        if found > shown:
            self.notes.append(f"Shows {shown} of {found:,} {what}.")


@contextmanager
def tool_call(needs: Stage, call_id: str | None = None) -> Iterator[ToolCall]:
    """Open the store for one call, and turn any failure into an error that the client sees.

    `call_id` is the client's id of the call, if the tool needs to know which session is asking.
    """
    try:
        paths = Paths.from_environment()
        with _ONE_AT_A_TIME, _store_with_call(paths, needs, call_id) as store:
            yield ToolCall(store, paths, call_id)
    except Exception as error:
        raise ToolError(_message_for_a_model(error)) from error


@contextmanager
def _store_with_call(paths: Paths, needs: Stage, call_id: str | None) -> Iterator[CurrentStore]:
    """Open the store once it holds the call's transcript line, or after a short wait.

    A call reaches us before that line is written, and the line has the latest token counts.
    """
    deadline = time.monotonic() + _SECONDS_FOR_A_CALL_TO_SHOW
    while True:
        with open_store(paths, needs=needs) as store:
            is_late = time.monotonic() > deadline
            if not call_id or is_late or session_of_call(store.db, call_id, by_hook=False):
                for warning in store.warnings:
                    _log.warning(sanitize(warning))
                yield store
                return
        time.sleep(0.1)


def _message_for_a_model(error: Exception) -> str:
    """Return an error's message, capped, with a tool as its next step in place of a command."""
    if isinstance(error, NotFoundError):
        error = UserError(error.problem, f"{_TOOL_THAT_LISTS[error.listing]} lists them.")
    # The lines after the first list candidates, whose titles are recorded text.
    first, *candidates = error_message(error).split("\n")
    return "\n".join([first[:500], *(quote_text(line, 120) for line in candidates[:30])])
