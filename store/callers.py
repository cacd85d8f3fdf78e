"""Finding a tool call by its id, for the MCP server: who is asking, and what was its own."""

from sqlite3 import Connection

_RECENT_SESSIONS = 200


def session_of_call(db: Connection, call: str, *, by_hook: bool = True) -> str | None:
    """For a call in flight, whose session is among the latest. The transcript always counts."""
    row = db.execute(
        "SELECT s.id FROM (SELECT id, number FROM sessions ORDER BY last_at DESC LIMIT ?) s "
        "CROSS JOIN events e ON e.session = s.number AND e.kind IN (?, 'tool_use') "
        "AND e.id = ? WHERE NOT e.copied LIMIT 1",
        (_RECENT_SESSIONS, "call_started" if by_hook else None, call),
    ).fetchone()
    return str(row[0]) if row else None


def server_of_call(db: Connection, session: str, call: str) -> str | None:
    row = db.execute(
        "SELECT server FROM calls WHERE id = ? AND session = "
        "(SELECT number FROM sessions WHERE id = ?)",
        (call, session),
    ).fetchone()
    return row[0] if row else None
