"""What a call to the MCP server is about: which session is asking, and which project it means."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ctxstats.cli.console import CommandStore, read_store
from ctxstats.core.errors import UserError
from ctxstats.mcp_server.quoting import quote_name, quote_text
from ctxstats.queries.errors import error_message
from ctxstats.queries.projects import projects_at, projects_called
from ctxstats.queries.sessions import find_session, latest_session, session_of_call
from ctxstats.queries.times import start_of
from ctxstats.signals.projects import EVERY_PROJECT
from ctxstats.store.filters import Filters
from mcp.server.mcpserver.exceptions import ToolError

_SECONDS_FOR_A_CALL_TO_SHOW = 2
_TOOLS_FOR_COMMANDS = {
    "`ctx-stats sessions`": "list_sessions",
    "`ctx-stats projects`": 'usage_totals with by="project"',
    "`ctx-stats signals`": "session_report with all_signals",
    " Try `ctx-stats search KeyError`.": "",
}
# Tools run in threads, and with no daemon a catch-up makes this process the one writer.
_ONE_AT_A_TIME = threading.Lock()


class Question:
    """One view of the store, and what the answer should say about itself."""

    def __init__(self, store: CommandStore) -> None:
        self.store = store
        self.db = store.db
        self.notes = ["Partial: the recorder has not caught up yet."] if store.partial else []

    def filters(self, project: str | None, since: str | None) -> Filters:
        try:
            start = start_of(since) if since else None
        except UserError as error:
            raise UserError(f"since: {error}") from error
        return Filters(since=start, projects=self._projects(project))

    def session(self, prefix: str | None, call: str | None) -> str:
        """The one named, or else the one that is asking."""
        if prefix:
            return find_session(self.db, prefix)
        # The server outlives /clear and /resume with its first session's id in its environment,
        # so the id of the call is the better witness.
        if call and (caller := session_of_call(self.db, call)):
            return caller
        if first := os.environ.get("CLAUDE_CODE_SESSION_ID"):
            self.notes.append("This is the session that started the server: /clear begins another.")
            try:
                return find_session(self.db, first)
            except UserError as error:
                raise UserError(
                    "This session is not recorded yet. `ctx-stats doctor` looks for the cause."
                ) from error
        if latest := latest_session(self.db, self.filters(None, None)):
            self.notes.append("The client named no session, so this is the project's latest.")
            return latest
        raise UserError("No session of this project is recorded. list_sessions can list others.")

    def say_left_out(self, found: int, shown: int, what: str) -> None:
        if found > shown:
            self.notes.append(f"Shows {shown} of {found:,} {what}.")

    def _projects(self, project: str | None) -> tuple[str, ...] | None:
        if project == EVERY_PROJECT:
            return None
        if project:
            if found := projects_called(self.db, project):
                return found
            raise UserError(f"No session is in '{project[:200]}'. Try project=\"all\".")
        here = os.environ.get("CLAUDE_PROJECT_DIR") or os.getcwd()
        self.notes.append(f'Covers only {quote_name(here)}; project="all" covers every project.')
        return projects_at(self.db, here)


@contextmanager
def question(awaited_call: str | None = None) -> Iterator[Question]:
    """Opens the store for one call only, and makes any failure a message that the client sees."""
    try:
        with _ONE_AT_A_TIME, _holding(awaited_call) as store:
            yield Question(store)
    except Exception as error:
        raise ToolError(_for_a_model(error_message(error))) from error


@contextmanager
def _holding(call: str | None) -> Iterator[CommandStore]:
    """A call reaches us before its line in the transcript, which has the latest tokens."""
    deadline = time.monotonic() + _SECONDS_FOR_A_CALL_TO_SHOW
    while True:
        with read_store() as store:
            is_late = time.monotonic() > deadline
            if not call or is_late or session_of_call(store.db, call, by_hook=False):
                yield store
                return
        time.sleep(0.1)


def _for_a_model(message: str) -> str:
    """The lines after the first list candidates, with their titles."""
    first, *candidates = message.split("\n")
    for command, tool in _TOOLS_FOR_COMMANDS.items():
        first = first.replace(command, tool)
    return "\n".join([first[:500], *(quote_text(line, 120) for line in candidates[:30])])
