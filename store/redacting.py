"""Redacting with what a whole session tells: secrets that it repeats, and its text as stored.

Every function here that writes runs inside the writer's transaction.
"""

import json
from collections.abc import Iterable, Sequence
from functools import cache, partial
from sqlite3 import Connection
from typing import Any

import msgspec
from anyio import to_thread

from ..events.harvest import TextKind, text_key, title_of
from ..events.redaction import MOST_VALUES, holds, redact, scan
from ..events.redaction.repeats import Fingerprint, Values, fingerprint, mask, recognise
from ..events.reported import Change, changed_report
from .connection import Db
from .owed import text_changed
from .rows import Rows
from .words import for_index, for_people

# The events that hold any of a session's words, and the fields in which they do.
_KINDS = (
    *("title", "tool_use", "tool_result", "call_started", "call_finished", "hook_run"),
    *("lifecycle", "reported", "judged", "losses_found", "key_seen"),
)
_FIELDS = frozenset(
    (
        "text",
        "path",
        "edits",
        "undoes",
        "searched",
        "program",
        "names",
        "command",
        "detail",
        "source",
    )
)

_TEXTS = "SELECT number, key, body FROM texts WHERE session = ?"
_EVENTS = f"SELECT number, kind, facts FROM events WHERE session = ? AND kind IN {_KINDS!r}"
_TITLES = "SELECT json_extract(facts, '$.text') FROM events WHERE session = ? AND kind = 'title'"


async def mask_repeats(db: Db, rows: Rows, numbers: dict[str, int]) -> set[str]:
    """Mask each session's known secrets in `rows`, and those that `rows` brings in what is stored.

    Returns the sessions whose events now differ from those that were read.
    """
    known: dict[int, set[Fingerprint]] = {number: set() for number in numbers.values()}
    query = "SELECT * FROM fingerprints WHERE session IN (SELECT value FROM json_each(?))"
    for number, *row in await db.execute_fetchall(query, (json.dumps(list(known)),)):
        known[number].add(Fingerprint(*row))
    changed = set()
    for session, number in numbers.items():
        new = await _remember(db, number, known[number], rows.fingerprints.get(session, ()))
        if new or known[number]:
            public = await _public_words(db, session, rows)
            if await to_thread.run_sync(_mask_rows, rows, session, [*known[number], *new], public):
                changed.add(session)
            if new and await _mask_stored(db, session, number, new, public):
                changed.add(session)
    return changed


async def redact_again(db: Db, session: str, number: int) -> bool:
    """Apply today's rules to a session's stored text and events. Returns whether any changed."""
    texts = list(await db.execute_fetchall(_TEXTS, (number,)))
    bodies, values = await to_thread.run_sync(_scanned, {k: for_people(b) for _, k, b in texts})
    await _remember(db, number, (), [fingerprint(session, *each) for each in values.items()])
    values = _without(values, await _public_words(db, session, Rows()))
    bodies = {key: mask(body, values) for key, body in bodies.items()}
    return await _rewrite(
        db, session, number, texts, bodies, cache(lambda text: mask(redact(text), values))
    )


async def redact_samples(db: Db) -> None:
    """Apply today's rules to what is kept of the lines that could not be read."""
    rows = await db.execute_fetchall("SELECT rowid, reason, sample FROM problems")
    await db.executemany(
        "UPDATE problems SET reason = ?, sample = ? WHERE rowid = ?",
        [(redact(reason), redact(sample), rowid) for rowid, reason, sample in rows],
    )


def known_secrets(db: Connection, session: str, texts: Iterable[str]) -> Values:
    """Return the session's secrets that these texts hold. They are read only if it has any."""
    query = "SELECT s.cwd, f.* FROM sessions s JOIN fingerprints f ON session = number WHERE id = ?"
    if not (rows := db.execute(query, (session,)).fetchall()):
        return {}
    values = recognise(session, (Fingerprint(*row[2:]) for row in rows), list(texts))
    return _without(values, f"{session} {rows[0][0]}")


def _scanned(bodies: dict[str, str]) -> tuple[dict[str, str], Values]:
    redacted, values = {}, {}
    for key, body in bodies.items():
        kind, _, name = key.partition(":")
        call = bodies.get(text_key(TextKind.COMMAND, name), "") if kind == TextKind.RESULT else ""
        redacted[key], found, _ = scan(body, holds(call))
        values.update(found)
    return redacted, dict(list(values.items())[:MOST_VALUES])


async def _remember(
    db: Db, number: int, known: Iterable[Fingerprint], found: Iterable[Fingerprint]
) -> list[Fingerprint]:
    """Store those of `found` that are new, as far as there is room, and return them."""
    digests = {each.digest for each in known}
    new = list({each.digest: each for each in found if each.digest not in digests}.values())
    if new := new[: max(MOST_VALUES - len(digests), 0)]:
        insert = "INSERT OR IGNORE INTO fingerprints VALUES (?, ?, ?, ?, ?, ?, ?)"
        await db.executemany(insert, [(number, *each) for each in new])
    return new


async def _public_words(db: Db, session: str, rows: Rows) -> str:
    """Return the session's id and folder. A password that is the project's name stays readable."""
    [(cwd,)] = await db.execute_fetchall("SELECT cwd FROM sessions WHERE id = ?", (session,))
    place = rows.places.get(session)
    return f"{session} {cwd or ''} {place.cwd if place else ''}"


def _without(values: Values, public: str) -> Values:
    return {value: kind for value, kind in values.items() if value not in public}


def _mask_rows(rows: Rows, session: str, known: list[Fingerprint], public: str) -> bool:
    """Mask what is about to be stored. Returns whether an event has changed."""
    texts, events = rows.texts.get(session, []), rows.events[session]
    words = [for_people(row[-1]) for row in texts] + [row[-1] for row in events if row[0] in _KINDS]
    if not (values := _without(recognise(session, known, words), public)):
        return False
    change = partial(mask, values=values)
    texts[:] = [(*row[:-1], for_index(change(for_people(row[-1])))) for row in texts]
    rows.events[session] = [
        (*row[:-1], _changed_facts(row[-1], change)) if row[0] in _KINDS else row for row in events
    ]
    return rows.events[session] != events


async def _mask_stored(
    db: Db, session: str, number: int, new: list[Fingerprint], public: str
) -> bool:
    texts = list(await db.execute_fetchall(_TEXTS, (number,)))
    bodies = {key: for_people(body) for _, key, body in texts}
    titles = [title for (title,) in await db.execute_fetchall(_TITLES, (number,))]
    found = await to_thread.run_sync(recognise, session, new, [*bodies.values(), *titles])
    if not (values := _without(found, public)):
        return False
    change = partial(mask, values=values)
    return await _rewrite(
        db, session, number, texts, {k: change(b) for k, b in bodies.items()}, change
    )


async def _rewrite(
    db: Db, session: str, number: int, texts: Sequence[Any], bodies: dict[str, str], change: Change
) -> bool:
    """Give the session's texts these bodies, and change its events to match."""
    changed = [(n, key, old) for n, key, old in texts if bodies[key] != for_people(old)]
    unindex = "INSERT INTO text_index (text_index, rowid, body) VALUES ('delete', ?, ?)"
    await db.executemany(unindex, [(n, old) for n, _, old in changed])
    new = [(for_index(bodies[key]), n) for n, key, _ in changed]
    await db.executemany("UPDATE texts SET body = ? WHERE number = ?", new)
    await db.executemany("INSERT INTO text_index (body, rowid) VALUES (?, ?)", new)

    versions = {key: (for_people(old), bodies[key]) for _, key, old in changed}
    events = await db.execute_fetchall(_EVENTS, (number,))
    facts = await to_thread.run_sync(_changed_events, events, versions, change)
    await db.executemany("UPDATE events SET facts = ? WHERE number = ?", facts)
    if changed or facts:
        # These quote it, and must not be read until the session has been recomputed.
        await db.execute_fetchall("DELETE FROM readings WHERE session = ?", (number,))
        await db.execute_fetchall("UPDATE sessions SET title = NULL WHERE number = ?", (number,))
        await text_changed(db, [session])
    return bool(changed or facts)


def _changed_events(
    events: Iterable[Any], versions: dict[str, tuple[str, str]], change: Change
) -> list[tuple[str, int]]:
    """`versions` has the old and the new body of each text that has changed."""
    # A title may end in the middle of a secret, so it is made again from its prompt.
    prompts = [each for key, each in versions.items() if key.startswith(TextKind.PROMPT)]

    def change_title(title: str) -> str:
        sources = (new for old, new in prompts if _is_title_of(title, old))
        return title_of(next(sources, None) or change(title))

    changed = []
    for number, kind, facts in events:
        if kind == "losses_found":
            new = _with_losses_moved(facts, versions, change)
        else:
            new = _changed_facts(facts, change_title if kind == "title" else change)
        if new != facts:
            changed.append((new, number))
    return changed


def _is_title_of(title: str, prompt: str) -> bool:
    words = " ".join(prompt.split())
    return words.startswith(title[:-1]) if title.endswith("…") else words == title


def _with_losses_moved(facts: str, versions: dict[str, tuple[str, str]], change: Change) -> str:
    """A loss points into a text, in which the marks have moved what follows them."""
    fields = msgspec.json.decode(facts)
    for loss in fields.get("losses", ()):
        if version := versions.get(loss["source"]):
            old, new = version
            quote = change(old[loss.get("start", 0) : loss.get("end", 0)])
            if (start := new.find(quote)) >= 0:
                loss.update(start=start, end=start + len(quote))
    return _changed_facts(msgspec.json.encode(fields).decode(), change)


def _changed_facts(facts: str, change: Change) -> str:
    fields = msgspec.json.decode(facts)
    changed = _changed(fields, change, is_words=False)
    return facts if changed == fields else msgspec.json.encode(changed).decode()


def _changed(value: Any, change: Change, *, is_words: bool) -> Any:  # noqa: ANN401 (any JSON)
    if isinstance(value, dict):
        return {
            key: changed_report(inner, change)
            if key == "report"
            else _changed(inner, change, is_words=is_words or key in _FIELDS)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return [_changed(inner, change, is_words=is_words) for inner in value]
    return change(value) if is_words and isinstance(value, str) else value
