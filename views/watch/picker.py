"""A list widget whose rows are replaced many times a second while the cursor keeps its row.

Only the visible rows are drawn, where Textual's own lists lay out every row on each change.
"""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import events, on
from textual.message import Message
from textual.widget import Widget

_FAR = 10**9


class Row(NamedTuple):
    key: str
    draw: Callable[[int], Text]  # Takes the width.
    open: Callable[[], object]


class Picker(Widget, can_focus=True):
    BINDINGS: ClassVar = [
        ("up,k", "move(-1)"),
        ("down,j", "move(1)"),
        ("pageup", "page(-1)"),
        ("pagedown", "page(1)"),
        ("home,g", f"move(-{_FAR})"),
        ("end,G", f"move({_FAR})"),
        ("enter", "open"),
    ]

    class Moved(Message):
        pass

    def __init__(self, title: str, empty: str) -> None:
        super().__init__(id=title.lower())
        self.border_title = title
        self._empty = empty
        self._rows: Sequence[Row] = ()
        self._cursor = 0
        self._top = 0
        self.is_chosen = False  # Whether the user has shown that the selected row is wanted.

    @property
    def selected(self) -> str | None:
        return self._rows[self._cursor].key if self._rows else None

    def show(self, rows: Sequence[Row]) -> None:
        """Replace the rows. A cursor on the first row follows what is new, unless it was chosen."""
        keys, selected = [row.key for row in rows], self.selected
        is_held = self._cursor or (self.is_chosen and self.has_class("choosing"))
        cursor = keys.index(selected) if is_held and selected in keys else 0
        self._top += cursor - self._cursor
        resized = len(rows) != len(self._rows) and self.styles.is_auto_height
        self._rows, self._cursor = rows, cursor
        self._show_position()
        self.refresh(layout=resized)

    @on(events.Resize)
    def _show_position(self) -> None:
        """Show the cursor's position if some rows are hidden, as there is no scroll bar."""
        overflows = len(self._rows) > self.size.height > 0
        position = f"{self._cursor + 1}/{len(self._rows)}" if overflows else ""
        if position != (self.border_subtitle or ""):
            self.border_subtitle = position

    def get_content_height(self, *_: object) -> int:
        return max(len(self._rows), 1)

    def render(self) -> Text:
        if not self._rows:
            return Text(f" {self._empty}", "dim")
        width, height = self.size
        lowest = max(self._cursor - height + 1, 0)
        self._top = max(min(self._top, self._cursor, len(self._rows) - height), lowest)
        numbers = range(self._top, min(self._top + height, len(self._rows)))
        return Text("\n").join(self._line(number, width) for number in numbers)

    def _line(self, number: int, width: int) -> Text:
        is_selected = number == self._cursor and (self.has_focus or self.has_class("choosing"))
        line = Text.assemble("›" if is_selected else " ", self._rows[number].draw(width - 2))
        line.truncate(width, overflow="ellipsis", pad=True)
        return Text(line.plain, "reverse") if is_selected and self.has_focus else line

    def action_move(self, rows: int) -> None:
        self._cursor = max(min(self._cursor + rows, len(self._rows) - 1), 0)
        self.is_chosen = True
        self._show_position()
        self.refresh()
        self.post_message(self.Moved())

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.size.height)

    def action_open(self) -> None:
        if self._rows:
            self._rows[self._cursor].open()

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self.action_move(self._top + offset.y - self._cursor)
            if event.chain > 1:
                self.action_open()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)
