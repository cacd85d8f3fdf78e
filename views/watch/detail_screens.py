"""The screens that open over the dashboard. Their pages are made of the commands' screens."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Input, Static

from ...core.errors import UserError
from ...core.sanitize import one_line, sanitize
from ...queries.lookups import Lookups
from ...signals.report import Hit
from ..listings import highlighted, show_hits, show_search_notes
from .pages import Page, hit_page
from .picker import Picker, Row

PageWriter = Callable[[Page], None]

_FRAME_COLUMNS = 6  # For the border, the padding, the scroll bar and a gap.


class KeyLine(Static):
    """The footer that lists the keys, each given as `action=key`. The first make way if need be."""

    def __init__(self, **keys: str) -> None:
        super().__init__(classes="keys")
        self._keys = [
            Text.assemble((key, "bold"), (f" {does}", "dim")) for does, key in keys.items()
        ]

    def render(self) -> Text:
        lines = [Text("   ").join(self._keys[first:]) for first in range(len(self._keys))]
        return next((line for line in lines if line.cell_len <= self.size.width), lines[-1])


class Scroller(VerticalScroll):
    BINDINGS: ClassVar = [
        ("k", "scroll_up"),
        ("j", "scroll_down"),
        ("space", "page_down"),
    ]


class DetailScreen(Screen[None]):
    BINDINGS: ClassVar = [("escape,q", "dismiss")]

    def __init__(self, title: str, write: PageWriter) -> None:
        super().__init__()
        self._write = write
        self._text = Static(Text("Reading…", "dim"))
        self._scroller = Scroller(self._text)
        self._scroller.border_title = title

    def compose(self) -> ComposeResult:
        yield self._scroller
        yield KeyLine(scroll="↑↓", back="esc")

    def on_resize(self) -> None:
        self._show(self._write)

    @work(exclusive=True)
    async def _show(self, write: PageWriter) -> None:
        page = Page(max(self.app.size.width - _FRAME_COLUMNS, 20))
        try:
            # A long session takes seconds to compute, and the keys must still respond.
            await asyncio.to_thread(write, page)
        except UserError as error:
            page.line(str(error), "red")
        self._text.update(Text("\n").join(page.lines))
        if page.first_line:
            top = max(page.first_line - 3, 0)
            self.call_after_refresh(self._scroller.scroll_to, y=top, animate=False)


class SearchScreen(Screen[None]):
    """The hits as a list, the selected one in full below it. Enter opens its conversation."""

    BINDINGS: ClassVar = [("escape,q", "dismiss"), ("slash", "again")]

    def __init__(self, lookups: Lookups) -> None:
        super().__init__()
        self._lookups = lookups
        self._picker = Picker("Found", "")
        self._about = Static(id="about")
        self._abouts: dict[str | None, Text] = {}

    def compose(self) -> ComposeResult:
        words = Input(placeholder='words, or a "phrase" in quotes')
        words.border_title = "Search prompts, commands, replies and results"
        yield words
        yield self._picker
        yield self._about
        yield KeyLine(move="↑↓", read="enter", again="/", back="esc")

    def action_again(self) -> None:
        self.query_one(Input).focus()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._search(event.value)
        self._picker.focus()

    def on_picker_moved(self) -> None:
        self._about.update(self._abouts.get(self._picker.selected, ""))

    @work(exclusive=True)
    async def _search(self, text: str) -> None:
        width = max(self.app.size.width - _FRAME_COLUMNS, 20)
        hits, self._abouts = await asyncio.to_thread(self._found, text, width)
        self._picker.show([])
        self._picker.show([Row(h.id, partial(_hit_line, h), partial(self._open, h)) for h in hits])
        self.on_picker_moved()

    def _found(self, text: str, width: int) -> tuple[list[Hit], dict[str | None, Text]]:
        """Return the hits, and what to say below each. With none, that is under None."""
        try:
            results = self._lookups.search(text)
        except UserError as error:
            return [], {None: Text(sanitize(str(error)), "red")}
        abouts = {}
        shown: Sequence[Hit | None] = results.hits
        for hit in shown or [None]:
            page = Page(width)
            show_hits(page, [hit] if hit else [], self._lookups.short_id)
            show_search_notes(page, text, results, "Add words to narrow it.")
            abouts[hit.id if hit else None] = Text("\n").join(filter(None, page.lines))
        return results.hits, abouts

    def _open(self, hit: Hit) -> None:
        self.app.push_screen(DetailScreen("Conversation", partial(hit_page, self._lookups, hit)))


def _hit_line(hit: Hit, width: int) -> Text:
    title = Text(one_line(hit.title or "Untitled session"), "bold")
    title.truncate(width // 4, overflow="ellipsis", pad=True)
    # The match must be in view, however narrow the row is.
    start = max(hit.highlights[0][0] - width // 8, 0) if hit.highlights else 0
    return Text.assemble(title, (f" {hit.kind:8}", "dim"), highlighted(hit)[start:])
