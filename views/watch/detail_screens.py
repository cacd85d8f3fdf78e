"""The screens that open over the dashboard. Their pages are made of the commands' screens."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Input, Static

from ...core.errors import UserError
from ...queries.lookups import Lookups
from .pages import Page, search_page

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

    def __init__(self, title: str, write: PageWriter | None) -> None:
        super().__init__()
        self._write = write
        self._text = Static(Text("Reading…" if write else "", "dim"))
        self._scroller = Scroller(self._text)
        self._scroller.border_title = title

    def compose(self) -> ComposeResult:
        yield self._scroller
        yield KeyLine(scroll="↑↓", back="esc")

    def on_resize(self) -> None:
        if self._write:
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


class SearchScreen(DetailScreen):
    BINDINGS: ClassVar = [("slash", "again")]

    def __init__(self, lookups: Lookups) -> None:
        super().__init__("Found", None)
        self._lookups = lookups

    def compose(self) -> ComposeResult:
        words = Input(placeholder='words, or a "phrase" in quotes')
        words.border_title = "Search prompts, commands, replies and results"
        yield words
        yield self._scroller
        yield KeyLine(search="enter", scroll="↑↓", again="/", back="esc")

    def action_again(self) -> None:
        self.query_one(Input).focus()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._write = partial(search_page, self._lookups, event.value)
        self._show(self._write)
        self._scroller.scroll_home(animate=False)
        self._scroller.focus()
