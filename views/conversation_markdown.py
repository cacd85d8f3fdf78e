"""A conversation as a Markdown page. Recorded text is quoted in code blocks, so none of it acts."""

import re
from collections.abc import Iterable, Iterator

from ..core.formatting import date_and_time, dot_joined
from ..core.sanitize import sanitize
from ..queries.conversation import Outline
from ..queries.conversation_entries import Kind
from ..queries.conversation_texts import Message, Passage
from . import conversation_text as words
from .markdown import escape


def conversation_page(outline: Outline, messages: Iterable[Message]) -> str:
    lines = [f"# {escape(words.title(outline))}", "", escape(words.session_facts(outline)), ""]
    for message in messages:
        quote = "> " * message.entry.depth
        lines += [f"{quote}{line}" for line in _message(message)]
        lines.append("")
    return sanitize("\n".join([*lines, *map(escape, words.footnotes(outline))])) + "\n"


def _message(message: Message) -> Iterator[str]:
    entry = message.entry
    name = escape(words.heading(entry))
    when = date_and_time(entry.at) if entry.kind is Kind.PROMPT and entry.at else None
    facts = escape(dot_joined(message.label, when, words.facts(message), words.standing(entry)))
    yield dot_joined(f"## {name}" if entry.kind is Kind.PROMPT else f"**{name}**", facts)
    yield from _block(message.diff, "diff") if message.diff else _block(message.body, "text")
    yield from _block(message.result, "text")


def _block(passage: Passage | None, language: str) -> Iterator[str]:
    if passage and passage.text:
        text = sanitize(passage.text.replace("\r\n", "\n")).strip("\n")
        fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
        yield from ("", fence + language, *text.split("\n"), fence)
    if passage and (note := words.caveat(passage)):
        yield from ("", f"*({escape(note)})*")
