"""Load, save and forget the facts in a project's database."""

import math
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from sqlite3 import Connection

from msgspec import DecodeError, json
from msgspec.structs import replace

from ...core.errors import UserError
from ...events.redaction import redact
from ..storage.facts import Fact, FactKind
from ..storage.transactions import DamagedRowError, scrub, transaction
from ..workspace import Workspace
from .notes import MAX_NOTE_CHARS, contradicts, make_note

_MAX_LEARNED = 200

_SAVE = "INSERT OR REPLACE INTO facts VALUES (?, ?, ?, ?, ?, ?, ?)"
_SUPERSEDE = "UPDATE facts SET superseded = 1 WHERE topic = ? AND id != ?"
_TRIM = """
DELETE FROM facts WHERE id IN (
    SELECT id FROM facts WHERE expires NOTNULL ORDER BY superseded, at DESC LIMIT -1 OFFSET ?
)
"""


def load_facts(db: Connection) -> list[Fact]:
    """Return every fact, newest first."""
    query = "SELECT CAST(fact AS BLOB), superseded FROM facts ORDER BY at DESC, rowid DESC"
    try:
        rows = [(json.decode(fact, type=Fact), bool(old)) for fact, old in db.execute(query)]
    except (DecodeError, UnicodeError, TypeError) as error:
        raise DamagedRowError(f"a fact can't be read: {error}") from error
    return [replace(fact, superseded=old) for fact, old in rows]


def save_facts(db: Connection, found: Iterable[Fact]) -> None:
    """Save new facts, superseding older ones on their topics."""
    found = sorted(found, key=lambda each: each.at)
    # What was learned can be learned again, and is not worth a wait for the disk.
    has_notes = any(fact.kind is FactKind.NOTE for fact in found)
    with _synced(db) if has_notes else nullcontext(), transaction(db):
        known = {fact.id: fact for fact in load_facts(db)}
        forgotten = dict(db.execute("SELECT id, at FROM forgotten_facts"))
        for fact in found:
            if _should_save(fact, known.get(fact.id), forgotten.get(fact.id)):
                others = [other for other in known.values() if other.id != fact.id]
                known[fact.id] = _save_fact(db, fact, others)
        db.execute(_TRIM, (_MAX_LEARNED,))


def forget_facts(db: Connection, ids: Iterable[str], now: float) -> None:
    """Delete facts, and keep their ids so that they are not learned again."""
    with _synced(db), transaction(db):
        for each in ids:
            db.execute("DELETE FROM facts WHERE id = ?", (each,))
            db.execute("INSERT OR REPLACE INTO forgotten_facts (id, at) VALUES (?, ?)", (each, now))
    scrub(db)


def project_facts(workspace: Workspace) -> list[Fact]:
    """Return the project's facts, newest first, without creating its database."""
    if not workspace.database.exists():
        return []
    with workspace.db() as db:
        return load_facts(db)


def add_note(
    workspace: Workspace, text: str, topic: str, files: list[str]
) -> tuple[Fact, list[Fact]]:
    """Save a note from the command line. Return it, and the facts that it supersedes."""
    if not workspace.config.store.text:
        raise UserError("store.text is off, so no text is kept. Turn it on in config.toml.")
    paths = tuple(_project_path(file, workspace) for file in files)
    note = make_note(text, workspace.top, time.time(), None, paths)
    if not 0 < len(note.text) <= MAX_NOTE_CHARS:
        raise UserError(f"A fact takes 1 to {MAX_NOTE_CHARS} characters, not {len(note.text)}.")
    if len(topic := redact(topic.strip())) > MAX_NOTE_CHARS:
        raise UserError(f"A topic takes at most {MAX_NOTE_CHARS} characters, not {len(topic)}.")
    workspace.paths.create()
    with workspace.db() as db:
        current = {fact.id for fact in load_facts(db) if not fact.superseded}
        save_facts(db, [replace(note, topic=topic)])
        facts = {fact.id: fact for fact in load_facts(db)}
    return facts[note.id], [f for f in facts.values() if f.superseded and f.id in current]


def find_by_prefix(facts: list[Fact], prefixes: list[str]) -> list[Fact]:
    """Return the facts to forget, each once. Every prefix must begin exactly one id."""
    found: dict[str, Fact] = {}
    for prefix in prefixes:
        matches = {fact.id: fact for fact in facts if fact.id.startswith(prefix)}
        if len(matches) != 1:
            problem = "several facts begin" if matches else "no fact begins"
            raise UserError(
                f"Nothing was forgotten: {problem} with '{prefix}'. "
                "`ctx-stats runtime memory list` gives their ids."
            )
        found |= matches
    return list(found.values())


def _project_path(file: str, workspace: Workspace) -> str:
    relative = os.path.relpath(os.path.realpath(file), workspace.top)
    if not os.path.isfile(file) or relative.startswith("../") or not relative.isprintable():
        raise UserError(f"{file} is not a file in {workspace.top}.")
    return relative


@contextmanager
def _synced(db: Connection) -> Iterator[None]:
    """Make the commits inside the block survive a power cut."""
    db.execute("PRAGMA synchronous = FULL")
    try:
        yield
    finally:
        db.execute("PRAGMA synchronous = NORMAL")


def _should_save(fact: Fact, known: Fact | None, forgotten_at: float | None) -> bool:
    """Return whether a fact is new. Only a note that is said again returns once forgotten."""
    if forgotten_at is not None and (fact.kind is not FactKind.NOTE or fact.at <= forgotten_at):
        return False
    return known is None or fact.at > known.at


def _save_fact(db: Connection, fact: Fact, others: list[Fact]) -> Fact:
    if not fact.topic:
        notes = sorted((f for f in others if f.kind is FactKind.NOTE), key=lambda each: -each.at)
        rivals = (note.topic for note in notes if contradicts(fact.text, note.text))
        fact = replace(fact, topic=next(rivals, f"note {fact.id}"))
    is_old = any(other.topic == fact.topic and other.at > fact.at for other in others)
    if not is_old:
        db.execute(_SUPERSEDE, (fact.topic, fact.id))
    expires = None if fact.kind is FactKind.NOTE else math.inf  # Only _TRIM removes a learned one.
    row = (fact.id, fact.session, expires, fact.at, fact.topic, is_old, json.encode(fact).decode())
    db.execute(_SAVE, row)
    return fact
