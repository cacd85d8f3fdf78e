"""How near in meaning a session's pack is to its first prompt."""

import os
from collections.abc import Iterator
from itertools import islice
from sqlite3 import Connection
from typing import NamedTuple

from ctxstats.cli.console import warn
from ctxstats.cli.embedding import Embedder
from ctxstats.cli.project_files import ProjectFiles
from ctxstats.core.errors import UserError
from ctxstats.events.collector import TextKind, text_key
from ctxstats.events.measures import estimate_tokens
from ctxstats.events.report_reader import chunk_name
from ctxstats.events.reports import Chunk, PackReport
from ctxstats.events.types import MAIN, Prompt, Reported
from ctxstats.signals.session import Session
from ctxstats.store.sessions import load_text

_LARGEST_FILE_CHARACTERS = 4_000_000


class Passage(NamedTuple):
    text: str
    tokens: int
    """Of the whole chunk: the stored text may be only a part."""


class Texts(NamedTuple):
    prompt: str
    passages: list[Passage]


def texts_of(db: Connection, session: Session) -> Texts:
    found = list(_passages(db, session))
    passages = [each for each in found if each.text.strip()]
    if not found:
        raise UserError("This session has no `pack` report with a file, so nothing can be scored.")
    if not passages:
        raise UserError(
            "The pack's text is not stored, and its files are not on this machine. Have the "
            "plugin send each chunk's `text`."
        )
    if len(passages) < len(found):
        warn(f"No text was found for {len(found) - len(passages)} of {len(found)} chunks.")
    return Texts(_first_prompt(db, session), passages)


def relevancy(texts: Texts, embedder: Embedder) -> float:
    similarities = embedder.similarities(texts.prompt, [each.text for each in texts.passages])
    sizes = [each.tokens for each in texts.passages]
    mean = sum(near * size for near, size in zip(similarities, sizes, strict=True)) / sum(sizes)
    return round(min(max(mean, 0.0), 1.0), 4)


def _first_prompt(db: Connection, session: Session) -> str:
    prompts = [prompt for prompt in session.all(Prompt) if prompt.agent == MAIN]
    if not prompts:
        raise UserError("This session has no prompt to compare its pack with.")
    first = min(prompts, key=lambda prompt: (prompt.position, prompt.at))
    if text := load_text(db, session.id, text_key(TextKind.PROMPT, first.text)):
        return text
    raise UserError("The first prompt's text is not stored: it was pruned, or `store.text` is off.")


def _passages(db: Connection, session: Session) -> Iterator[Passage]:
    files = ProjectFiles(session.info)
    for event in session.all(Reported):
        if isinstance(pack := event.report, PackReport):
            for number, chunk in enumerate(pack.chunks or [Chunk(path=f.path) for f in pack.files]):
                key = text_key(TextKind.REPORT, chunk_name(event.id, number))
                path = files.on_disk(session.info.relative(chunk.path))
                text = load_text(db, session.id, key) or _lines_of(path or "", chunk)
                yield Passage(text, chunk.tokens or estimate_tokens(text))


def _lines_of(path: str, chunk: Chunk) -> str:
    # Opening a pipe would wait for ever.
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        content = file.read(_LARGEST_FILE_CHARACTERS)
    lines = islice(content.split("\n"), chunk.start_line - 1, chunk.end_line)
    return "" if "\0" in content else "\n".join(lines)
