"""A conversation as lines for a terminal. Its text is sanitized, and makes no link or escape."""

from collections.abc import Iterable, Iterator
from io import StringIO

from markdown_it import MarkdownIt
from rich.cells import cell_len
from rich.console import Console
from rich.markdown import Markdown
from rich.text import Text

from ..core.formatting import date_and_time, dot_joined
from ..core.sanitize import sanitize
from ..queries.conversation import Outline
from ..queries.conversation_entries import Kind
from ..queries.conversation_texts import Message, Passage
from . import conversation_text as words

HIT_MARK = "▶ the search hit"

_FOLDED_DIFF_LINES = 12
_MAX_MARKDOWN_CHARS = 20_000
_LEAST_ROOM = 24
_SPOKEN = (Kind.PROMPT, Kind.REPLY)
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}
_MARKS = {
    Kind.PROMPT: ("❯", "bold cyan"),
    Kind.REPLY: ("●", "bold"),
    Kind.CALL: ("▸", "blue"),
    Kind.THINKING: ("∴", "dim"),
    Kind.COMPACTION: ("≡", "bold yellow"),
    Kind.HOOK: ("↳", "magenta"),
    Kind.INTERRUPT: ("■", "yellow"),
}


class ConversationLines:
    """Lays out messages for one width. With `is_styled`, replies' Markdown is rendered."""

    def __init__(self, width: int, *, is_styled: bool) -> None:
        self._width, self._is_styled = width, is_styled
        self._console = Console(file=StringIO(), markup=False, emoji=False, highlight=False)

    def page(
        self, outline: Outline, messages: Iterable[Message], hit: str | None = None
    ) -> Iterator[Text]:
        """Yield a title, the messages and the notes. The entry `hit` follows a `HIT_MARK` line."""
        yield from self._wrapped(words.title(outline), self._width, "bold")
        yield from self._wrapped(words.session_facts(outline), self._width, "dim")
        standing, was_spoken = "", True
        for message in messages:
            entry = message.entry
            if was_spoken or entry.kind in (*_SPOKEN, Kind.COMPACTION):
                yield Text("│ " * min(entry.depth, 4), "dim")
            was_spoken = entry.kind in (*_SPOKEN, Kind.COMPACTION)
            if (now := words.standing(entry)) != standing:
                ended = (
                    "End of the copy"
                    if standing.startswith("Copied")
                    else "End of the rewound part"
                )
                yield from self._wrapped(f"── {now or ended} ──", self._width, "yellow")
                standing = now
            if entry.id == hit:
                yield Text(HIT_MARK, "bold reverse yellow")
            bars = "│ " * min(entry.depth, 4) + ("┊ " if standing else "")
            for line in self._message(message, max(self._width - len(bars), _LEAST_ROOM)):
                yield Text.assemble((bars, "dim"), line) if bars else line
        yield Text()
        for note in words.footnotes(outline):
            yield from self._wrapped(note, self._width, "dim")

    def _message(self, message: Message, room: int) -> Iterator[Text]:
        yield from self._head(message, room)
        for line in self._content(message, room - 2):
            yield Text.assemble("  ", line)

    def _head(self, message: Message, room: int) -> Iterator[Text]:
        entry = message.entry
        mark, style = _MARKS.get(entry.kind, ("·", "dim"))
        mark, style = ("✗", "red") if words.went_wrong(entry) else (mark, style)
        when = date_and_time(entry.at) if entry.kind is Kind.PROMPT and entry.at else None
        facts = dot_joined(when, words.facts(message))
        head = Text.assemble((f"{mark} {words.heading(entry)}", style))
        least = min(head.cell_len + 1 + min(cell_len(message.label), 24), room)
        fits = least + cell_len(facts) + 2 <= room
        head.append(f" {message.label}" if message.label else "")
        head.truncate(room - cell_len(facts) - 2 if fits and facts else room, overflow="ellipsis")
        if not fits:
            yield head
            yield from (
                Text("  ") + line for line in self._wrapped(facts, room - 2, "dim") if facts
            )
            return
        gap = room - head.cell_len - cell_len(facts) if entry.kind in (Kind.CALL, Kind.REPLY) else 2
        yield Text.assemble(head, " " * gap, (facts, "dim"))

    def _content(self, message: Message, room: int) -> Iterator[Text]:
        kind, body = message.entry.kind, message.body
        if body and kind in (*_SPOKEN, Kind.ERROR):
            style = "cyan" if kind is Kind.PROMPT else ""
            yield from self._passage(body, room, style, is_markdown=kind is Kind.REPLY)
        elif not message.is_unfolded:
            if gist := words.gist(message):
                yield _cut(gist, "red" if words.went_wrong(message.entry) else "dim", room)
        elif body and not message.diff and not _is_label(message, room):
            yield from self._passage(body, room, "" if kind is Kind.CALL else "dim")
        if message.diff:
            yield from self._diff(message, message.diff, room)
        if message.result and message.is_unfolded:
            for number, line in enumerate(self._passage(message.result, room - 2, "dim")):
                yield Text.assemble(("  " if number else "⎿ ", "dim"), line)

    def _diff(self, message: Message, diff: Passage, room: int) -> Iterator[Text]:
        lines = _clean(diff.text).split("\n")
        # The label names the one file, and the first hunk needs no mark.
        if len(message.entry.source.input.edits) == 1:
            lines = lines[2:]
        shown = lines if message.is_unfolded else lines[:_FOLDED_DIFF_LINES]
        for line in shown:
            style = "bold" if line.startswith("--- ") else _DIFF_STYLES.get(line[:1], "dim")
            if message.is_unfolded:
                yield from self._wrapped(line, room, style)
            else:
                yield _cut(line, style, room)
        if len(shown) < len(lines):
            yield Text(f"… {len(lines) - len(shown):,} more, with --full", "dim")
        elif note := words.caveat(diff):
            yield Text(f"[{note}]", "yellow")

    def _passage(
        self, passage: Passage, room: int, style: str, *, is_markdown: bool = False
    ) -> Iterator[Text]:
        text = _clean(passage.text).strip("\n")
        if is_markdown and self._is_styled and len(text) <= _MAX_MARKDOWN_CHARS:
            yield from self._markdown(text, room)
        elif text:
            yield from self._wrapped(text, room, style)
        if note := words.caveat(passage):
            yield from self._wrapped(f"[{note}]", room, "yellow")

    def _markdown(self, text: str, room: int) -> Iterator[Text]:

        rendered = Markdown("", code_theme="ansi_dark", hyperlinks=False)
        # Without HTML, which would be dropped, and with it words such as <name>.
        parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
        rendered.parsed = parser.parse(text)
        options = self._console.options.update_width(room)
        for line in self._console.render_lines(rendered, options, pad=False):
            # An entity such as &#x202e; is a control character only now.
            yield Text.assemble(*((sanitize(part.text), part.style or "") for part in line))

    def _wrapped(self, text: str, room: int, style: str = "") -> Iterator[Text]:
        for line in text.split("\n"):
            if cell_len(line) <= room:
                yield Text(line, style)
            else:
                yield from Text(line, style).wrap(self._console, room)


def _is_label(message: Message, room: int) -> bool:
    """Return whether a call's label already shows all of its input."""
    body = message.body
    return bool(body and body.text == message.label and len(body.text) < min(room, 24))


def _cut(text: str, style: str, room: int) -> Text:
    line = Text(text, style)
    line.truncate(room, overflow="ellipsis")
    return line


def _clean(text: str) -> str:
    return sanitize(text.replace("\r\n", "\n")).expandtabs(4)
