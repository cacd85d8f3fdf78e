"""Changing the text of a stored session: in its texts, the search index and its events."""

from collections.abc import AsyncIterator, Iterable
from typing import Any, NamedTuple

import msgspec
from anyio import to_thread

from ..events.collector import MAX_TEXT_LENGTH, TextKind, shorten_title
from ..events.plain_text import word_set
from ..events.report_reader import Change, map_report_strings
from .blocks import BODY, FACTS, in_stored_order
from .cjk import for_index, from_index
from .cleanup import mark_text_changed
from .connection import Db
from .rows import Row

# The kinds of event that quote a session's text, and the fields in which they do.
KINDS = word_set(
    "title tool_use tool_result call_started call_finished hook_run context lifecycle reported"
    " judged losses_found key_seen injection inventory"
)
_FIELDS = word_set(
    "text reads edits undoes searched program names command detail source name changed_file"
    " item first_file label problem prints"
)

_TEXTS = f"SELECT number, key, {BODY} FROM texts WHERE {in_stored_order('texts', 'session = ?')}"
_QUOTING = f"session = ? AND kind IN {tuple(sorted(KINDS))!r}"
_EVENTS = f"SELECT number, kind, {FACTS} FROM events WHERE {in_stored_order('events', _QUOTING)}"
_TITLE = "SELECT title FROM sessions WHERE number = ? AND title NOTNULL"
_ROWS_AT_ONCE = 500


class StoredText(NamedTuple):
    session: str
    number: int
    texts: list[Any]
    events: list[Any]

    @property
    def bodies(self) -> dict[str, str]:
        return {key: from_index(body) for _, key, body in self.texts}


async def load_stored_text(db: Db, session: str, number: int) -> StoredText:
    return StoredText(session, number, await db.run(_TEXTS, number), await db.run(_EVENTS, number))


async def text_in_chunks(db: Db, number: int) -> AsyncIterator[list[str]]:
    """Yield a session's texts and facts a few at a time, since a long one has many megabytes."""
    for query in (_TEXTS, _EVENTS):
        async with db.execute(query, (number,)) as cursor:
            while rows := await cursor.fetchmany(_ROWS_AT_ONCE):
                yield [from_index(words) for _, _, words in rows]
    yield await db.column(_TITLE, number)


async def rewrite(db: Db, stored: StoredText, bodies: dict[str, str], change: Change) -> bool:
    """Give the texts these bodies, and apply `change` to the events. Return if anything differs."""
    changed = [(n, key, old) for n, key, old in stored.texts if bodies[key] != from_index(old)]
    unindex = "INSERT INTO text_index (text_index, rowid, body) VALUES ('delete', ?, ?)"
    await db.executemany(unindex, [(n, old) for n, _, old in changed])
    new = [(for_index(bodies[key]), n) for n, key, _ in changed]
    await db.executemany("UPDATE texts SET body = ? WHERE number = ?", new)
    await db.executemany("INSERT INTO text_index (body, rowid) VALUES (?, ?)", new)

    versions = {key: (from_index(old), bodies[key]) for _, key, old in changed}
    facts = await to_thread.run_sync(_changed_events, stored.events, versions, change)
    await db.executemany("UPDATE events SET facts = ? WHERE number = ?", facts)
    # A counted session has its title before any event.
    titles = await db.column(_TITLE, stored.number)
    if is_changed := bool(changed or facts or titles != list(map(change, titles))):
        # Its readings and title quote the old text, so drop them until it is recomputed.
        await db.run("DELETE FROM readings WHERE session = ?", stored.number)
        await db.run("UPDATE sessions SET title = NULL WHERE number = ?", stored.number)
        await mark_text_changed(db, [stored.session])
    return is_changed


async def replace_shortened(db: Db, session: str, number: int, texts: list[Row]) -> bool:
    """Put whole texts in place of shortened ones that are stored. Return whether there were any."""
    whole = {key: from_index(body) for key, _, _, body in texts if len(body) > MAX_TEXT_LENGTH}
    if not whole:
        return False
    keys = "key IN (SELECT value FROM json_each(?))"
    query = f"SELECT number, key, {BODY} FROM texts WHERE session = ? AND {keys}"
    shortened = [
        (n, key, old)
        for n, key, old in await db.run(query, number, msgspec.json.encode([*whole]).decode())
        if len(from_index(old)) <= MAX_TEXT_LENGTH < len(whole[key])
    ]
    if not shortened:
        return False
    losses = await db.run(f"{_EVENTS} AND kind = 'losses_found'", number)
    return await rewrite(db, StoredText(session, number, shortened, losses), whole, str)


def _changed_events(
    events: Iterable[Any], versions: dict[str, tuple[str, str]], change: Change
) -> list[tuple[str, int]]:
    """Return the new facts and number of each changed event. `versions` has (old, new) texts."""
    # A title may end in the middle of a secret, so it is made again from its prompt.
    prompts = [each for key, each in versions.items() if key.startswith(TextKind.PROMPT)]

    def change_title(title: str) -> str:
        sources = (new for old, new in prompts if _is_title_of(title, old))
        return shorten_title(next(sources, None) or change(title))

    changed = []
    for number, kind, facts in events:
        if kind == "losses_found":
            new = _with_losses_moved(facts, versions, change)
        else:
            new = changed_facts(facts, change_title if kind == "title" else change)
        if new != facts:
            changed.append((new, number))
    return changed


def _is_title_of(title: str, prompt: str) -> bool:
    words = " ".join(prompt.split())
    return words.startswith(title[:-1]) if title.endswith("…") else words == title


def _with_losses_moved(facts: str, versions: dict[str, tuple[str, str]], change: Change) -> str:
    """Return the facts with each loss's offsets moved, since masking shifts the text after it."""
    fields = msgspec.json.decode(facts)
    for loss in fields.get("losses", ()):
        if version := versions.get(loss["source"]):
            old, new = version
            quote = change(old[loss.get("start", 0) : loss.get("end", 0)])
            if (start := new.find(quote)) >= 0:
                loss.update(start=start, end=start + len(quote))
    return changed_facts(msgspec.json.encode(fields).decode(), change)


def changed_facts(facts: str, change: Change) -> str:
    """Return an event's facts with `change` applied to each field that quotes text."""
    fields = msgspec.json.decode(facts)
    changed = _changed(fields, change, is_words=False)
    return facts if changed == fields else msgspec.json.encode(changed).decode()


def _changed(value: Any, change: Change, *, is_words: bool) -> Any:  # noqa: ANN401 (any JSON)
    if isinstance(value, dict):
        return {
            key: map_report_strings(inner, change)
            if key == "report"
            else _changed(inner, change, is_words=is_words or key in _FIELDS)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return [_changed(inner, change, is_words=is_words) for inner in value]
    return change(value) if is_words and isinstance(value, str) else value
