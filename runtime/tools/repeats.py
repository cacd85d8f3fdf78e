"""Saying briefly that code printed just what it did a moment ago.

The server can't see who asks: it may be a subagent, or an agent whose context was compacted. So
the brief answer stands by itself, with a handle and the last lines, and asking again gets it all.
"""

import threading
from sqlite3 import Connection

from ctxstats.events.measures import content_hash
from ctxstats.runtime import captures
from ctxstats.runtime.tools.call import Call

_SECONDS = 600
_SHORTEST = 1_000
_LAST_LINES = 3
_LONGEST_END = 300


class Repeats:
    def __init__(self) -> None:
        self._shown: dict[str, tuple[str, float]] = {}
        self._lock = threading.Lock()

    def brief(self, db: Connection, call: Call, code: str, source: str, text: str) -> str | None:
        """None if the text is to be shown."""
        if len(text) < _SHORTEST or not self._is_repeat(call, code, text):
            return None
        capture = captures.keep(db, call.session, captures.Kind.OUTPUT, source, text, call.now)
        lines = capture.text.split("\n")
        end = "\n".join(lines[-_LAST_LINES:])[-_LONGEST_END:]
        where = f"all {len(lines)} lines: ctx_read {capture.handle}"
        return f"[Same output as this code's last run; {where}] It ends:\n{end}"

    def _is_repeat(self, call: Call, code: str, text: str) -> bool:
        run, printed = content_hash(f"{call.session}\0{code}"), content_hash(text)
        with self._lock:
            self._shown = {
                key: last for key, last in self._shown.items() if call.now - last[1] < _SECONDS
            }
            if self._shown.pop(run, ("", 0))[0] == printed:
                return True
            self._shown[run] = (printed, call.now)
            return False
