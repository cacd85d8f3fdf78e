"""The main screen of `watch`: the sessions, and the picked one's vitals, feed and signals."""

from functools import partial
from typing import ClassVar

from ctxstats.core.sanitize import one_line
from ctxstats.queries.board import Board, BoardSession
from ctxstats.queries.lookups import Lookups
from ctxstats.signals.catalogue import SIGNALS
from ctxstats.views.listings import show_nothing
from ctxstats.views.live import lines, pages
from ctxstats.views.live.picker import Picker, Row
from ctxstats.views.live.reader import Reader, Search, Write, key_line
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Static

_RUNTIME = sorted(
    (signal for signal in SIGNALS.values() if signal.id.startswith("runtime.")),
    key=lambda signal: not signal.primary,
)
_AWAY = (
    "The daemon is not answering, so this may be behind. Nothing is lost: the next hook starts "
    "it, as does `ctx-stats daemon start`."
)
_MARGINS = 4


class Lines(Static):
    def show(self, texts: list[Text]) -> None:
        """Lays the screen out again only if it must, which is most of what a change costs."""
        self.display = bool(texts)
        text, old = Text("\n").join(texts), self.content
        if text != old:
            same_height = isinstance(old, Text) and old.plain.count("\n") == len(texts) - 1
            self.update(text, layout=not same_height or self.has_class("wraps"))


class Dashboard(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "app.quit"),
        Binding("slash", "search"),
        Binding("right,l", "app.focus_next"),
        Binding("left,h", "app.focus_previous"),
    ]

    def __init__(self, lookups: Lookups) -> None:
        super().__init__()
        self._archive = lookups
        self._board: Board | None = None
        self._picked: str | None = None
        self._head, self._vitals = Lines(id="head"), Lines(id="vitals")
        self._notice = Lines(id="notice", classes="wraps")
        self._sessions = Picker("Sessions", "None yet. One appears here as soon as it starts.")
        self._sessions.add_class("choosing")
        self._feed = Picker("Feed", "No call yet.")
        self._signals = Picker("Signals", "No session yet.")

    def compose(self) -> ComposeResult:
        yield from (self._head, self._notice, self._sessions, self._vitals)
        yield Horizontal(self._feed, self._signals)
        yield key_line(pick="↑↓", pane="tab", open="enter", search="/", quit="q")

    def show(self, board: Board) -> None:
        self._board = board
        if self.is_current:
            self._draw()

    def on_resize(self) -> None:
        self._draw()

    def on_screen_resume(self) -> None:
        self._draw()

    def on_picker_moved(self) -> None:
        self._draw()

    def action_search(self) -> None:
        self.app.push_screen(Search(self._archive))

    def _draw(self) -> None:
        board, width = self._board, self.app.size.width - _MARGINS
        if board is None:
            return
        self._head.show([lines.headline(board, width), *lines.limits(board)])
        notice = board.problem or (None if board.connected else _AWAY)
        self._notice.show([Text(one_line(notice), "yellow")] if notice else [])
        self._sessions.show([self._session_row(each, board.now) for each in board.sessions])
        watched = next((w for w in board.sessions if w.id == self._sessions.picked), None)
        if self._picked != self._sessions.picked:
            self._picked = self._sessions.picked
            self._feed.show([])
        vitals = lines.vitals(watched, board.now, width) if watched else _welcome(board, width)
        self._vitals.show(vitals)
        self._feed.show(self._feed_rows(watched) if watched else [])
        self._signals.show(self._signal_rows(watched) if watched else [])

    def _session_row(self, watched: BoardSession, now: float) -> Row:
        draw = partial(lines.session_line, watched, now)
        write = partial(pages.session_page, watched)
        return Row(watched.id, draw, partial(self._open, "Session", write))

    def _feed_rows(self, watched: BoardSession) -> list[Row]:
        """The newest first."""
        timed: list[tuple[float, Row]] = []
        for call in watched.calls:
            write = partial(pages.call_page, self._archive, watched.id, call)
            draw = partial(lines.call_line, watched, call)
            timed.append((call.at, Row(call.id, draw, partial(self._open, "Call", write))))
        for seen in watched.findings:
            write = partial(pages.finding_page, self._archive, watched, seen.finding)
            draw = partial(lines.finding_row, seen)
            timed.append((seen.at, Row(seen.key, draw, partial(self._open, "Finding", write))))
        timed.sort(key=lambda pair: pair[0])
        return [row for _, row in reversed(timed)]

    def _signal_rows(self, watched: BoardSession) -> list[Row]:
        rows, absent = [], []
        for signal in _RUNTIME:
            reading = watched.report.signals.get(signal.id)
            if reading is None or reading.value is None:
                absent.append(signal)
                continue
            write = partial(pages.signal_page, self._archive, watched, signal)
            draw = partial(lines.signal_line, signal, reading)
            rows.append(Row(signal.id, draw, partial(self._open, "Signal", write)))
        if absent:
            draw = partial(lines.cell, f"{len(absent)} with no value: why?", style="dim")
            write = partial(pages.absent_page, watched, absent)
            rows.append(Row("absent", draw, partial(self._open, "Signals with no value", write)))
        return rows

    def _open(self, title: str, write: Write) -> None:
        self.app.push_screen(Reader(title, write))


def _welcome(board: Board, width: int) -> list[Text]:
    page = pages.Page(width)
    show_nothing(page, recording=board.recording)
    return page.lines[1:]
