"""The names that a user gives threads, in a rollout or in `session_index.jsonl`."""

from contextlib import suppress

from ctxstats.clients.codex import wire
from ctxstats.events.jsonl import parse_time
from ctxstats.events.measures import content_hash
from ctxstats.events.types import Title
from msgspec.json import Decoder

_decode_entry = Decoder(wire.Named).decode


def renamed(name: str, at: float, before: int) -> Title:
    """Return the title that a rename gives. `before` is the position of the thread's last one.

    Its position is its time, so that the last rename wins whichever file it is in.
    """
    position = max(int(at * 1000), before + 1)
    return Title(id=content_hash(f"{position} {name}"), position=position, text=name, author="user")


def read_index(text: str) -> dict[str, Title]:
    """Return each thread's last name. As in Codex, a line that can't be read is passed over."""
    titles: dict[str, Title] = {}
    for line in text.split("\n"):
        with suppress(ValueError, RecursionError):
            entry = _decode_entry(line)
            if name := (entry.thread_name or "").strip():
                before = titles[entry.id].position if entry.id in titles else 0
                titles[entry.id] = renamed(name, parse_time(entry.updated_at), before)
    return titles
