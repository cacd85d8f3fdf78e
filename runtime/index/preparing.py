"""Turning a file into what is stored of it. This is the slow part, and needs no database."""

import os
import time
from typing import NamedTuple

from ctxstats import __version__
from ctxstats.core.errors import UserError
from ctxstats.events.measures import content_hash
from ctxstats.events.redaction import redact
from ctxstats.events.redaction.private_keys import find_private_keys
from ctxstats.events.redaction.span import MARK
from ctxstats.runtime.index.chunking import by_symbol
from ctxstats.runtime.index.exclusions import LARGEST_FILE, is_generated
from ctxstats.runtime.index.listing import Entry
from ctxstats.runtime.index.words import exact, parts_of, with_parts
from ctxstats.runtime.outline import outline
from ctxstats.runtime.tools.text_files import opened_text
from ctxstats.store.cjk import for_index
from msgspec import json

_CLOCK_TICK = 0.02
_WHOLE_SECONDS_TICK = 2


class Job(NamedTuple):
    top: str
    path: str
    entry: Entry
    known: tuple[str, ...]
    """The digests that are already stored for this path."""


class Content(NamedTuple):
    imports: str
    symbols: str
    places: list[tuple[int, int, str]]
    """Each chunk's lines and symbol."""
    words: list[tuple[str, str, str, str]]
    """Each chunk's columns in `chunk_words`."""


class Prepared(NamedTuple):
    path: str
    size: int
    stamp: str
    digest: str | None
    """None if it is left out."""
    content: Content | None
    """None also if it is already stored."""


def prepare(job: Job) -> Prepared:
    path, entry = job.path, job.entry
    stamp = "" if _may_change_unseen(entry) else entry.stamp
    text = _read(os.path.join(job.top, path))
    if not text.strip() or is_generated(path, text):
        return Prepared(path, entry.size, stamp, None, None)
    name = content_hash(f"{__version__}\n{text}".encode(errors="replace"))
    content = None if name in job.known else _content(path, _redacted(text))
    return Prepared(path, entry.size, stamp, name, content)


def _may_change_unseen(entry: Entry) -> bool:
    """A second write within one tick of the file system's clock would leave the same stamp."""
    tick = _CLOCK_TICK if entry.modified % 1 else _WHOLE_SECONDS_TICK
    return abs(time.time() - entry.modified) < tick


def _read(file: str) -> str:
    try:
        with opened_text(file, file) as text:
            return text.read(LARGEST_FILE).replace("\r\n", "\n").replace("\0", " ")
    except UserError:
        return ""


def _redacted(text: str) -> str:
    """With each line where it was, though a private key takes up many."""
    for key in reversed(find_private_keys(text)):
        breaks = "\n" * text.count("\n", key.start, key.end)
        text = f"{text[: key.start]}{MARK}{key.kind}]{breaks}{text[key.end :]}"
    return redact(text)


def _content(path: str, text: str) -> Content:
    found = outline(path, text)
    place = with_parts(path)
    places, words = [], []
    for chunk in by_symbol(text, found.symbols):
        body = text[chunk.start : chunk.stop]
        owner = chunk.symbol.rpartition(".")[0] if chunk.names else chunk.symbol
        where = f"{place} {with_parts(owner)}" if owner else place
        places.append((chunk.first_line, chunk.last_line, chunk.symbol))
        names = " ".join([with_parts(chunk.names), *map(exact, chunk.names.split())])
        words.append((where, names, for_index(body), parts_of(body)))
    imports, symbols = (json.encode(part).decode() for part in (found.imports, found.symbols))
    return Content(imports, symbols, places, words)
