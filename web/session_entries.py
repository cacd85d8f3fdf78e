"""The conversation in the session view, a window of entries at a time.

A subagent's entries are a thread of their own, with a window of its own, under an unfolded call.
"""

from typing import NamedTuple

from ..core.errors import UserError
from ..queries.conversation_entries import Entry, Kind
from ..queries.conversation_texts import Message
from .session_visit import SessionVisit, opened
from .visit import Visit

_BEFORE, _AFTER = 25, 55
_MAX_ENTRIES = 500
_WAYS = ("around", "start", "end", "before", "from", "only", "next-prompt", "previous-prompt")


class Window(NamedTuple):
    rows: list[tuple[Message, "Window | None"]]
    has_earlier: bool = False
    has_later: bool = False
    target: Entry | None = None


def entries(visit: Visit) -> str:
    """Return the entries that `way` chooses beside the entry `at`. Those in `open` are unfolded."""
    way, unfolded = visit.choice("way", _WAYS) or "around", visit.get_all("open")
    count = visit.number("count", _BEFORE + _AFTER, _MAX_ENTRIES)
    with opened(visit) as here:
        main = here.session.threads[None]
        if way in ("start", "end") or not main:
            entry = (main[-1] if way == "end" else main[0]) if main else None
        elif not (entry := here.session.find(here.db, visit.get("at"))):
            raise UserError("That entry is no longer in this session.")
        if entry and way in ("before", "from", "only"):
            thread = here.session.threads[entry.parent]
            index = thread.index(entry)
            start = index - count if way == "before" else index
            end = {"before": index, "from": index + count, "only": index + 1}[way]
            window = _window(here, thread, start, end, unfolded, [])
        else:
            if entry and way.endswith("prompt"):
                entry = _other_prompt(here, entry, is_next=way == "next-prompt")
            is_unfolded = entry and visit.get("unfold")
            window = around(
                here, entry, [*unfolded, *([entry.id] if entry and is_unfolded else [])]
            )
        return here.render("session_thread.html", window=window)


def around(here: SessionVisit, entry: Entry | None, unfolded: list[str]) -> Window:
    """Return the main thread around an entry, with every subagent on the way to it unfolded."""
    path = _path_to(here, entry)
    unfolded = [*unfolded, *(each.id for each in path[:-1])]
    return _centred(here, None, unfolded, path)._replace(target=entry)


def _path_to(here: SessionVisit, entry: Entry | None) -> list[Entry]:
    return [*_path_to(here, here.session.entry(entry.parent)), entry] if entry else []


def _other_prompt(here: SessionVisit, entry: Entry, *, is_next: bool) -> Entry:
    main = here.session.threads[None]
    index = main.index(_path_to(here, entry)[0])
    others = main[index + 1 :] if is_next else main[:index][::-1]
    return next((each for each in others if each.kind is Kind.PROMPT), entry)


def _centred(
    here: SessionVisit, parent: str | None, unfolded: list[str], path: list[Entry]
) -> Window:
    thread = here.session.threads[parent]
    index = next((thread.index(each) for each in path if each.parent == parent), 0)
    end = min(index + _AFTER, len(thread))
    return _window(here, thread, end - _AFTER - _BEFORE, end, unfolded, path)


def _window(
    here: SessionVisit,
    thread: list[Entry],
    start: int,
    end: int,
    unfolded: list[str],
    path: list[Entry],
) -> Window:
    rows = []
    for message in here.texts(thread[max(start, 0) : end], unfolded):
        own = message.entry.id
        has_thread = message.is_unfolded and own in here.session.threads
        rows.append((message, _centred(here, own, unfolded, path) if has_thread else None))
    return Window(rows, start > 0, end < len(thread))
