"""Print lines, labelled blocks and tables. Text is sanitized, and never read as markup."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ..core.formatting import counted
from ..core.sanitize import one_line, sanitize

_MAX_WIDTH = 120
_GUTTER = "  "


class Column(NamedTuple):
    title: str
    right: bool = False
    min_width: int | None = None  # How far it may be cut, to fit the screen. None means never.
    style: str = ""
    is_optional: bool = False  # Whether it may be left out, to fit the screen.


BAR = Column("", style="cyan", is_optional=True)


def numeric(*titles: str) -> list[Column]:
    return [Column(title, right=True) for title in titles]


class Screen:
    """Standard output, with its width and, on a terminal, colours."""

    def __init__(self) -> None:
        self._console = Console(markup=False, emoji=False, highlight=False)
        self.width = min(self._console.width, _MAX_WIDTH)
        # A pipe has no edge, and its reader may want each row on one line.
        self.has_edge = self._console.is_terminal or "COLUMNS" in os.environ

    def line(self, text: str | Text = "", style: str = "", indent: int = 0) -> None:
        """Print text, wrapped at the screen's edge."""
        self._hanging(Text(" " * indent), _text(text, style))

    def note(self, *lines: str) -> None:
        for line in lines:
            self.line(line, "dim")

    def left_out(self, count: int, noun: str) -> None:
        """Say how many rows --limit has hidden, if any."""
        if count > 0:
            self.note(f"{counted(count, noun)} left out: raise --limit.")

    def verbatim(self, text: str, style: str = "") -> None:
        """Print text that is never wrapped or cut, so that it can be pasted."""
        self._print(_text(text, style))

    def next_step(self, label: str, command: str) -> None:
        if self.has_edge and cell_len(f"{label}  {command}") > self.width:
            self.note(*filter(None, [label.strip()]))
            label = ""
        self._print(Text.assemble((f"{label}  ", "dim"), _text(command, "cyan")))

    def block(
        self,
        label: str,
        lines: Iterable[str | Text],
        label_width: int = 12,
        style: str = "bold cyan",
        fold: bool = False,
    ) -> None:
        """Print lines beside a label. With `fold`, a word longer than a line is broken."""
        for line in lines:
            self._hanging(Text(label.ljust(label_width), style), _text(line), fold)
            label = ""

    def table(self, columns: Sequence[Column], rows: Iterable[Sequence[str]]) -> None:
        """Print a table that fits: cut what may be cut, drop optional columns, or stack it."""
        cells = [[one_line(cell) for cell in row] for row in rows]
        titles = [column.title for column in columns]
        widths = [max(map(cell_len, column)) for column in zip(titles, *cells, strict=True)]
        while sum(widths) + len(_GUTTER) * (len(widths) - 1) > self.width:
            spare = [widths[n] - c.min_width if c.min_width else 0 for n, c in enumerate(columns)]
            if max(spare) > 0:
                widths[spare.index(max(spare))] -= 1
            elif optional := [n for n, column in enumerate(columns) if column.is_optional]:
                kept = [n for n in range(len(columns)) if n != optional[-1]]
                self.table([columns[n] for n in kept], ([row[n] for n in kept] for row in cells))
                return
            elif self.has_edge:
                self._stack(columns, cells)
                return
            else:
                break
        for row in [titles, *cells] if any(titles) else cells:
            texts = []
            for column, width, cell in zip(columns, widths, row, strict=True):
                text = Text(cell, "dim" if row is titles else column.style)
                text.truncate(width, overflow="ellipsis")
                text.align("right" if column.right else "left", width)
                texts.append(text)
            self._print(Text(_GUTTER).join(texts))

    def _stack(self, columns: Sequence[Column], cells: list[list[str]]) -> None:
        """Print each row as a few lines: its first cell, its other texts, and then its figures."""
        for first, *rest in cells:
            named = [pair for pair in zip(columns[1:], rest, strict=True) if pair[1]]
            texts = [cell for column, cell in named if not column.right]
            figures = [f"{column.title.lower()} {cell}" for column, cell in named if column.right]
            if first:
                self.block("", [Text(first, columns[0].style or "bold")], 0, fold=True)
            for facts in filter(None, (texts, figures)):
                self.block(
                    "", [" · ".join(facts)], len(_GUTTER), fold=_is_too_long(facts, self.width)
                )

    def _hanging(self, lead: Text, text: Text, fold: bool = False) -> None:
        """Print wrapped text after `lead`, and indent its later lines as far."""
        # A word too long for a line, such as a path, stays whole so that it can be pasted.
        room = max(self.width - lead.cell_len, 20)
        lines = text.wrap(self._console, room) if fold else text.divide(_breaks(text.plain, room))
        for line in lines:
            self._print(Text.assemble(lead, line))
            lead = Text(" " * lead.cell_len)

    def _print(self, text: Text) -> None:
        text.rstrip()
        if self._console.is_terminal:
            self._console.print(text, soft_wrap=True)
        else:
            sys.stdout.write(text.plain + "\n")


def _is_too_long(facts: list[str], width: int) -> bool:
    return any(cell_len(word) + len(_GUTTER) > width for fact in facts for word in fact.split())


def _text(text: str | Text, style: str = "") -> Text:
    return text if isinstance(text, Text) else Text(sanitize(text), style)


def _breaks(text: str, room: int) -> list[int]:
    """Return the offsets where lines begin: after a newline, or at a word that does not fit."""
    breaks, used = [], 0
    # Facts that are joined by dots stay whole, if each can.
    facts = text.split(" · ")
    by_fact = len(facts) > 1 and "\n" not in text and max(map(cell_len, facts)) + 2 <= room
    for word in re.finditer(r".+?(?: · |$)" if by_fact else r"\n|[^ \n]+ *| +", text):
        if word[0] == "\n":
            breaks.append(word.end())
            used = 0
            continue
        if used and used + cell_len(word[0].rstrip()) > room:
            breaks.append(word.start())
            used = 0
        used += cell_len(word[0])
    return breaks
