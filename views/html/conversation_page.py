"""A conversation as an HTML page. `conversation_parts.html` draws one entry, given `WORDS`."""

from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

from markdown_it import MarkdownIt
from markupsafe import Markup

from ...core.sanitize import sanitize
from ...queries.conversation import Outline
from ...queries.conversation_texts import Message
from .. import conversation_text as words
from .render import render

STYLE = Path(__file__).with_name("conversation.css")

_MAX_MARKDOWN_CHARS = 50_000


class _SafeMarkdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802 (the library's name)
        return url.lower().startswith(("https://", "http://"))


_PARSER = _SafeMarkdown("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.disable("image")


def safe_markdown(text: str) -> Markup:
    """Render a reply with no raw HTML, no image, and no link but to a web page."""
    if len(text) > _MAX_MARKDOWN_CHARS:
        return Markup("<pre>{}</pre>").format(sanitize(text))
    html = _PARSER.render(text).replace("<a href=", '<a rel="noopener noreferrer" href=')
    # A table's alignment is an inline style, which the page's policy refuses.
    return Markup(sanitize(html.replace(' style="text-align:', ' class="align-')))


def _changes(diff: str) -> list[str]:
    """Return the lines that a diff adds or removes, but for blank ones."""
    lines = [each for each in diff.splitlines() if each[1:].strip() and each[0] in "+-"]
    return [line for line in lines if not line.startswith("--- ")]


def _start_of(text: str, lines: int, characters: int) -> str:
    return "\n".join(text[:characters].split("\n")[:lines])


WORDS = SimpleNamespace(
    heading=words.heading,
    facts=words.facts,
    happened=words.happened,
    duration=words.duration,
    carry=words.carry,
    agent_total=words.agent_total,
    gist=words.gist,
    caveat=words.caveat,
    standing=words.standing,
    went_wrong=words.went_wrong,
    markdown=safe_markdown,
    moment=words.moment,
    start_of=_start_of,
    changes=_changes,
    lines=lambda text: text.replace("\r\n", "\n"),
)


def conversation_page(outline: Outline, messages: Iterable[Message]) -> str:
    return render(
        "conversation.html",
        more_style=STYLE.read_text("utf-8"),
        shared=False,
        title=words.title(outline),
        facts=words.session_facts(outline),
        answer="",
        messages=messages,
        notes=list(words.footnotes(outline)),
        words=WORDS,
    )
