"""The application of `watch`: the sessions, and the selected one's status, feed and signals."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import events, on
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Static

from ...core.sanitize import one_line
from ...queries.board import Board, BoardSession
from ...queries.lookups import Lookups
from ...signals.catalogue import SIGNALS
from ...signals.declare import Signal
from ...signals.reading import Reading
from ..listings import show_nothing
from . import lines, pages
from .detail_screens import DetailScreen, KeyLine, PageWriter, SearchScreen
from .picker import Picker, Row
from .session_rows import SessionRows

_RUNTIME_SIGNALS = [signal for signal in SIGNALS.values() if signal.id.startswith("runtime.")]
_DISCONNECTED = (
    "The daemon is not answering, so this may be behind. Nothing is lost: the next hook starts "
    "it, as does `ctx-stats daemon start`."
)
_MARGINS = 4
_OTHER_LINES = 10  # What the list of sessions leaves to the rest, unless it would then have
_LIST_LINES = 7  # fewer lines than this.
_SIGNALS_FROM = 72  # In a narrower terminal, the feed needs all the width.
# Every session has a value for these, but it says something only about a context plugin.
_ABOUT_A_PLUGIN = {
    "runtime.hook_availability",
    "runtime.tool_interception_rate",
    "runtime.call_wait_ms",
    "runtime.verbosity_ratio",
}


class Lines(Static):
    def show(self, texts: list[Text]) -> None:
        """Replace the text. Layout, which is most of the cost, is redone only if it must be."""
        self.display = bool(texts)
        text, old = Text("\n").join(texts), self.content
        if text != old:
            same_height = isinstance(old, Text) and old.plain.count("\n") == len(texts) - 1
            self.update(text, layout=not same_height or self.has_class("wraps"))


class Dashboard(Screen[None]):
    BINDINGS: ClassVar = [
        ("q", "app.quit"),
        ("slash", "search"),
        ("right,l", "app.focus_next"),
        ("left,h", "app.focus_previous"),
    ]

    def __init__(self, lookups: Lookups) -> None:
        super().__init__()
        self._lookups = lookups
        self._board: Board | None = None
        self._selected: str | None = None
        self._head, self._status = Lines(id="head"), Lines(id="status")
        self._notice = Lines(id="notice", classes="wraps")
        self._sessions = Picker("Sessions", "None yet. One appears here as soon as it starts.")
        self._sessions.add_class("choosing")
        self._feed = Picker("Feed", "No call yet.")
        self._signals = Picker("Signals", "")

    def compose(self) -> ComposeResult:
        yield from (self._head, self._notice, self._sessions, self._status)
        yield Horizontal(self._feed, self._signals)
        yield KeyLine(pick="↑↓", pane="tab", open="enter", search="/", quit="q")

    def show(self, board: Board) -> None:
        self._board = board
        if self.is_current:
            self._draw()

    def on_descendant_focus(self) -> None:
        # Another session must not take the place of the one whose feed the user has entered.
        self._sessions.is_chosen |= not self._sessions.has_focus

    def action_search(self) -> None:
        self.app.push_screen(SearchScreen(self._lookups))

    @on(events.Resize)
    @on(events.ScreenResume)
    @on(Picker.Moved)
    def _draw(self) -> None:
        board, width = self._board, self.app.size.width - _MARGINS
        if board is None:
            return
        self._head.show([lines.headline(board, width), *lines.limit_rows(board)])
        notice = board.problem or (None if board.connected else _DISCONNECTED)
        self._notice.show([Text(one_line(notice), "yellow")] if notice else [])
        table = SessionRows(board.sessions, board.now)
        height = self.app.size.height
        self._sessions.styles.max_height = max(height - _OTHER_LINES, min(height - 1, _LIST_LINES))
        self._sessions.show([self._session_row(each, table) for each in board.sessions])
        session = next((w for w in board.sessions if w.id == self._sessions.selected), None)
        if self._selected != self._sessions.selected:
            self._selected = self._sessions.selected
            self._feed.show([])
        status = session and lines.status_lines(session, board.now, width)
        self._status.show(status or _welcome(board, width))
        self._feed.show(self._feed_rows(session, board.now) if session else [])
        signals = self._signal_rows(session) if session and width >= _SIGNALS_FROM else []
        self._signals.show(signals)
        if self._signals.has_focus and not signals:
            self._feed.focus()
        self._signals.display = bool(signals)

    def _session_row(self, session: BoardSession, table: SessionRows) -> Row:
        draw = partial(table.line, session)
        write = partial(pages.session_page, session)
        return self._row(session.id, draw, "Session", write)

    def _feed_rows(self, session: BoardSession, now: float) -> list[Row]:
        """Return the session's calls and findings, the newest first."""
        timed: list[tuple[float, Row]] = []
        for call in session.calls:
            write = partial(pages.call_page, self._lookups, session.id, call)
            draw = partial(lines.call_line, session, call, now)
            timed.append((call.at, self._row(call.id, draw, "Call", write)))
        for seen in session.findings:
            write = partial(pages.finding_page, self._lookups, session, seen.finding)
            draw = partial(lines.finding_row, seen)
            timed.append((seen.at, self._row(seen.key, draw, "Finding", write)))
        timed.sort(key=lambda pair: pair[0])
        return [row for _, row in reversed(timed)]

    def _signal_rows(self, session: BoardSession) -> list[Row]:
        """Return the signals that apply to the session."""
        rows, has_plugin = [], bool(session.report.details.plugins)
        for signal in sorted(_RUNTIME_SIGNALS, key=lambda signal: not signal.primary):
            reading = session.report.signals.get(signal.id)
            if reading and _applies(signal, reading, has_plugin=has_plugin):
                write = partial(pages.signal_page, self._lookups, session, signal)
                draw = partial(lines.signal_line, signal, reading)
                rows.append(self._row(signal.id, draw, "Signal", write))
        return rows

    def _row(self, key: str, draw: Callable[[int], Text], title: str, write: PageWriter) -> Row:
        return Row(key, draw, lambda: self.app.push_screen(DetailScreen(title, write)))


def _applies(signal: Signal, reading: Reading, *, has_plugin: bool) -> bool:
    """Return whether a reading is worth room. Of a plugin, even a rate of zero says something."""
    if has_plugin and (signal.id in _ABOUT_A_PLUGIN or reading.denominator):
        return reading.value is not None
    return bool(reading.value) and signal.id not in _ABOUT_A_PLUGIN


def _welcome(board: Board, width: int) -> list[Text]:
    page = pages.Page(width)
    show_nothing(page, recording=board.recording)
    return page.lines[1:]


@dataclass
class BoardArrived(Message):
    board: Board | Exception


class WatchApp(App[Exception]):
    """Shows each of `boards`, which may block. Its result is the error that ended them, if any."""

    TITLE = "ctx-stats watch"
    CSS_PATH = "watch.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(self, boards: Iterable[Board], lookups: Lookups) -> None:
        # Use the terminal's own colours, to suit a light one as well as a dark one.
        # With the theme alone, NO_COLOR would turn them all black.
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"
        self.animation_level = "none"
        self._boards = boards
        self._dashboard = Dashboard(lookups)
        self._shown = threading.Semaphore(0)
        self._has_exited = False

    def get_default_screen(self) -> Dashboard:
        return self._dashboard

    def on_ready(self) -> None:
        # Use a plain thread: the exit would wait for a Textual worker.
        threading.Thread(target=self._fetch, daemon=True).start()

    def on_unmount(self) -> None:
        self._has_exited = True
        self._shown.release()

    @on(BoardArrived)
    def _show(self, message: BoardArrived) -> None:
        if isinstance(message.board, Exception):
            self.exit(message.board)
        else:
            self._dashboard.show(message.board)
            self._shown.release()

    def _fetch(self) -> None:
        """Hand over boards one at a time, so that they never pile up behind a slow terminal."""
        try:
            for board in self._boards:
                if self._has_exited or not self.post_message(BoardArrived(board)):
                    return
                self._shown.acquire()
        except Exception as error:  # noqa: BLE001 (raised again once the terminal is restored)
            self.post_message(BoardArrived(error))
