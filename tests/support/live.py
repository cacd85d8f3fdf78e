"""Following the state of sessions that real clients run, as `watch` would show it."""

import threading
import time

from ctxstats.queries.board import BoardReader
from rig import shell, step, wait_until

_PATIENCE_SECONDS = 60


def waits_for(file):
    """A command that needs permission, and runs until this file is made in its folder."""
    # A client that is killed leaves its commands running, so this one gives up by itself.
    return f"touch began; for n in {{1..3000}}; do [ -e {file} ] && break; sleep 0.1; done"


def escalated(command):
    """A step with which Codex asks to run a command outside its sandbox."""
    options = {"sandbox_permissions": "require_escalated", "justification": "To write"}
    return step(shell(command, yield_time_ms=30_000, **options))


class Gate:
    """Holds a scripted model's answer back until it is opened."""

    def __init__(self):
        self._reached, self._opened = threading.Event(), threading.Event()

    def then(self, answer):
        def held(_):
            self._reached.set()
            self._opened.wait(_PATIENCE_SECONDS)
            return answer

        return held

    def is_reached(self):
        assert self._reached.wait(_PATIENCE_SECONDS), "the model was never asked"

    def open(self):
        self._opened.set()


class State:
    """The first row of the board, which is read without asking the daemon to catch up."""

    def __init__(self, home):
        self._reader = BoardReader(home.paths)

    def becomes(self, state, reason=..., call="", **fields):
        """Wait for this state, and return its row. `call` is part of the tool or text in flight."""
        seen = []

        def matching():
            time.sleep(0.02)
            board = self._reader.read(time.time())
            for row in board.sessions[:1]:
                session = row.report.session
                now, why = session.state_at(board.now)
                others = {name: getattr(session, name) for name in fields}
                doing = f"{row.in_flight.tool} {row.in_flight.text}" if row.in_flight else ""
                seen[:] = [now, why, doing, others]
                if (now, others) == (state, fields) and reason in (..., why) and call in doing:
                    return row
            return None

        row = wait_until(matching, _PATIENCE_SECONDS)
        assert row, f"expected {state} {reason} {call} {fields}, and it stayed {seen}"
        return row
