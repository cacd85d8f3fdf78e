"""The Textual application of `watch`."""

import threading
from collections.abc import Iterable
from typing import ClassVar

from ctxstats.queries.board import Board
from ctxstats.queries.lookups import Lookups
from ctxstats.views.watch.dashboard import Dashboard
from textual.app import App
from textual.binding import Binding, BindingType
from textual.message import Message


class BoardArrived(Message):
    def __init__(self, board: Board | Exception) -> None:
        super().__init__()
        self.board = board


class WatchApp(App[Exception]):
    """Shows each of `boards`, which may block. Its result is the error that ended them, if any."""

    TITLE = "ctx-stats watch"
    CSS_PATH = "watch.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True)]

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

    def on_board_arrived(self, message: BoardArrived) -> None:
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
