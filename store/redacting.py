"""Masking a secret wherever its session repeats it, and redacting stored text again.

The store keeps only a fingerprint of each secret. A function that returns a set of sessions
returns those in which it masked something.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, partial
from sqlite3 import Connection

from anyio import to_thread

from ..events.collector import TextKind, text_key
from ..events.redaction import MAX_VALUES, redact, scan, secret_hint
from ..events.redaction.fingerprints import (
    Fingerprint,
    Plaintexts,
    Values,
    fingerprint,
    mask,
    recognise,
)
from .cjk import for_index, from_index
from .connection import Db
from .copies import holders_of_copies
from .rewriting import KINDS, changed_facts, load_stored_text, rewrite, text_in_chunks
from .rows import Rows

_FINGERPRINTS = """
SELECT s.id, f.* FROM json_each(?) j CROSS JOIN sessions s ON s.id = j.value
CROSS JOIN fingerprints f ON f.session = s.number
"""


async def mask_repeats(db: Db, rows: Rows) -> set[str]:
    """Mask known secrets in `rows`, and mask the secrets that `rows` adds in what is stored."""
    known, changed = await _known(db, rows.events), set()
    for session in rows.events:
        place = rows.places.get(session)
        cwd = place.cwd if place else ""
        plain = rows.secrets.get(session, {})
        if found := plain.keys() - known[session]:
            changed |= await add_secrets(db, {session}, found, cwd, plain)
        if secrets := known[session] | found:
            public = await _public_text(db, session, cwd)
            if await to_thread.run_sync(_mask_rows, rows, session, secrets, public):
                changed.add(session)
    return changed


async def add_secrets(
    db: Db,
    sessions: set[str],
    secrets: set[Fingerprint],
    cwd: str = "",
    plain: Plaintexts | None = None,
) -> set[str]:
    """Store and mask the secrets in these sessions, then in the forks of each that lacked any."""
    # A fork may copy a line that repeats a secret, and not the one that named it.
    changed, seen = set(), set(sessions)
    while sessions:
        known, extended = await _known(db, sessions), []
        for member in sorted(sessions):
            if new := sorted(secrets - known[member])[: max(MAX_VALUES - len(known[member]), 0)]:
                extended.append(member)
                if await _mask_stored(db, member, new, cwd, plain):
                    changed.add(member)
        sessions = await holders_of_copies(db, extended) - seen if extended else set()
        seen |= sessions
    return changed


async def share_with_forks(db: Db, pairs: list[tuple[str, str]]) -> set[str]:
    """Pass secrets on within each pair of sessions that was just found to hold the same message."""
    changed: set[str] = set()
    if not await _known(db, {session for pair in pairs for session in pair}):
        return changed
    for group in _connected(pairs):
        secrets = set().union(*(await _known(db, group)).values())
        changed |= await add_secrets(db, group, secrets)
    return changed


def _connected(pairs: list[tuple[str, str]]) -> list[set[str]]:
    """Return the groups of sessions that these pairs join."""
    group_of: dict[str, set[str]] = {}
    for pair in pairs:
        smaller, larger = sorted((group_of.setdefault(each, {each}) for each in pair), key=len)
        if smaller is not larger:
            larger |= smaller
            group_of |= dict.fromkeys(smaller, larger)
    return list({id(group): group for group in group_of.values()}.values())


async def next_unredacted(db: Db, only: str) -> str | None:
    """Return the latest session whose text is yet to be redacted again, or only the one named."""
    query = """
    SELECT id FROM sessions INDEXED BY unredacted_sessions
    WHERE unredacted AND ? IN ('', id) ORDER BY last_at DESC LIMIT 1
    """
    return next(iter(await db.column(query, only)), None)


async def redact_with_forks(db: Db, session: str) -> set[str]:
    """Redact a session again, with those that share its messages and so may name its secrets."""
    mark_done = "UPDATE sessions SET unredacted = 0 WHERE id = ? AND unredacted RETURNING number"
    changed: set[str] = set()
    for member in (session, *await holders_of_copies(db, [session])):
        for number in await db.column(mark_done, member):
            changed |= await _redact_again(db, member, number)
    return changed


async def _redact_again(db: Db, session: str, number: int) -> set[str]:
    """Apply the current rules to a session's stored text."""
    stored = await load_stored_text(db, session, number)
    bodies, values = await to_thread.run_sync(_scanned, stored.bodies)
    changed = {session} if await rewrite(db, stored, bodies, cache(redact)) else set()
    secrets = {fingerprint(*each) for each in values.items()}
    return changed | await add_secrets(db, {session}, secrets)


async def redact_samples(db: Db) -> None:
    rows = await db.run("SELECT rowid, reason, sample FROM problems")
    redacted = [(redact(reason), redact(sample), rowid) for rowid, reason, sample in rows]
    await db.executemany("UPDATE problems SET reason = ?, sample = ? WHERE rowid = ?", redacted)


def known_secrets(
    db: Connection, session: str, more: Iterable[Fingerprint], texts: Iterable[str]
) -> Values:
    """Return the session's secrets that these texts hold. They are read only if it has any."""
    rows = db.execute(_FINGERPRINTS, (json.dumps([session]),))
    if not (known := {*more, *(Fingerprint(*row[2:]) for row in rows)}):
        return {}
    cwd = db.execute("SELECT cwd FROM sessions WHERE id = ?", (session,)).fetchone()
    return _without(recognise(known, list(texts)), f"{session} {cwd and cwd[0]}")


def _scanned(bodies: dict[str, str]) -> tuple[dict[str, str], Values]:
    redacted, values = {}, {}
    for key, body in bodies.items():
        kind, _, name = key.partition(":")
        call = bodies.get(text_key(TextKind.COMMAND, name), "") if kind == TextKind.RESULT else ""
        redacted[key], found, _ = scan(body, secret_hint(call))
        values.update(found)
    return redacted, values


async def _known(db: Db, sessions: Iterable[str]) -> dict[str, set[Fingerprint]]:
    known = defaultdict(set)
    if names := list(sessions):
        for session, _, *row in await db.run(_FINGERPRINTS, json.dumps(names)):
            known[session].add(Fingerprint(*row))
    return known


async def _public_text(db: Db, session: str, cwd: str) -> str:
    """Return the session's id and folder. A password that is the project's name stays readable."""
    [(stored,)] = await db.run("SELECT cwd FROM sessions WHERE id = ?", session)
    return f"{session} {stored or ''} {cwd}"


def _without(values: Values, public: str) -> Values:
    return {value: kind for value, kind in values.items() if value not in public}


def _mask_rows(rows: Rows, session: str, known: set[Fingerprint], public: str) -> bool:
    """Mask what is about to be stored. Return whether an event has changed."""
    texts, events = rows.texts.get(session, []), rows.events[session]
    words = [from_index(row[-1]) for row in texts] + [row[-1] for row in events if row[0] in KINDS]
    if not (values := _without(recognise(known, words, rows.secrets.get(session)), public)):
        return False
    change = partial(mask, values=values)
    texts[:] = [(*row[:-1], for_index(change(from_index(row[-1])))) for row in texts]
    rows.events[session] = [
        (*row[:-1], changed_facts(row[-1], change)) if row[0] in KINDS else row for row in events
    ]
    return rows.events[session] != events


async def _mask_stored(
    db: Db, session: str, new: list[Fingerprint], cwd: str, plain: Plaintexts | None
) -> bool:
    [(number,)] = await db.run("SELECT number FROM sessions WHERE id = ?", session)
    insert = "INSERT OR IGNORE INTO fingerprints VALUES (?, ?, ?, ?, ?, ?, ?)"
    await db.executemany(insert, [(number, *each) for each in new])
    found: dict[str, str] = {}
    async for words in text_in_chunks(db, number):
        found |= await to_thread.run_sync(recognise, new, words, plain)
    if not (values := _without(found, await _public_text(db, session, cwd))):
        return False
    stored, change = await load_stored_text(db, session, number), partial(mask, values=values)
    bodies = {key: change(body) for key, body in stored.bodies.items()}
    return await rewrite(db, stored, bodies, change)
