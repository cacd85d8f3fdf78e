"""Redact the text that a project's database already holds."""

from collections.abc import Callable, Iterable
from functools import partial
from sqlite3 import Connection

from msgspec import json

from ...events.redaction import redact
from ...events.redaction.fingerprints import Values, mask
from ...events.report_reader import Change, map_strings
from .captures import redact_output
from .facts import Fact
from .transactions import scrub, transaction

# Each table that holds text, the SQL for a row's session, its plain columns and its JSON columns.
_COLUMNS = (
    ("captures", "session", ("source", "text"), ()),
    ("snapshots", "session", ("text",), ()),
    ("plans", "session", (), ("steps",)),
    ("handoffs", "origin", (), ("handoff",)),
    ("facts", "origin", ("topic",), ("fact",)),
    ("pages", "(SELECT session FROM captures WHERE id = capture)", ("url", "title"), ("hops",)),
)


def redact_again(db: Connection) -> None:
    """Apply the current rules to every row, inside the caller's transaction."""
    for number, *origin in db.execute("SELECT id, session, source FROM captures").fetchall():
        _rewrite_value(db, "captures", "text", number, partial(redact_output, db, *origin))
    _rewrite(db, redact, session=None)
    _empty_capture_index(db)


def sessions_with_text(db: Connection) -> set[str]:
    rows = (db.execute(f"SELECT DISTINCT {owner} FROM {table}") for table, owner, _, _ in _COLUMNS)
    return {session for found in rows for (session,) in found if session}


def sessions_with_lasting_text(db: Connection) -> set[str]:
    rows = db.execute("SELECT origin FROM handoffs UNION SELECT origin FROM facts")
    return {session for (session,) in rows if session}


def mask_repeats(
    db: Connection, session: str, secrets_in: Callable[[Iterable[str]], Values]
) -> None:
    """Mask in a session's rows the secrets that `secrets_in` finds there."""
    texts = (
        text
        for table, owner, plain, encoded in _COLUMNS
        for column in (*plain, *encoded)
        for (text,) in db.execute(
            f"SELECT CAST({column} AS TEXT) FROM {table} WHERE {owner} = ?", (session,)
        )
    )
    if values := secrets_in(texts):
        with transaction(db):
            changed = _rewrite(db, partial(mask, values=values), session)
        if changed:
            scrub(db)


def _rewrite(db: Connection, change: Change, session: str | None) -> bool:
    """Apply a change to one session's text, or to all. Return whether anything changed."""
    before = db.total_changes
    for table, owner, plain, encoded in _COLUMNS:
        query = f"SELECT rowid FROM {table} WHERE ?1 ISNULL OR {owner} = ?1"
        for (rowid,) in db.execute(query, (session,)).fetchall():
            for column in (*plain, *encoded):
                _rewrite_value(db, table, column, rowid, change, is_json=column in encoded)
    if db.total_changes == before:
        return False
    # A fact's id is the hash of its text, so it must follow the change.
    for rowid, fact in db.execute("SELECT rowid, fact FROM facts").fetchall():
        name = json.decode(fact, type=Fact).id
        db.execute("UPDATE OR REPLACE facts SET id = ? WHERE rowid = ?", (name, rowid))
    _empty_capture_index(db)
    return True


def _empty_capture_index(db: Connection) -> None:
    """Drop the old text's words. The next search fills the index again."""
    db.execute("INSERT INTO capture_words (capture_words) VALUES ('delete-all')")
    db.execute("DELETE FROM capture_chunks")
    db.execute("DELETE FROM indexed_captures")


def _rewrite_value(
    db: Connection, table: str, column: str, rowid: int, change: Change, *, is_json: bool = False
) -> None:
    update = f"UPDATE OR REPLACE {table} SET {column} = ? WHERE rowid = ?"
    rows = db.execute(f"SELECT {column} FROM {table} WHERE rowid = ?", (rowid,)).fetchall()
    for (stored,) in rows:
        old = json.decode(stored) if is_json else stored
        new = map_strings(old, change) if is_json else change(old)
        if new != old:
            db.execute(update, (json.encode(new).decode() if is_json else new, rowid))
