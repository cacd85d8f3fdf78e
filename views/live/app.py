"""The Textual application of `watch`."""

import threading
from collections.abc import Iterable
from typing import ClassVar

from ctxstats.queries.board import Board
from ctxstats.queries.lookups import Lookups
from ctxstats.views.live.dashboard import Dashboard
from textual.app import App
from textual.binding import Binding, BindingType
from textual.message import Message


class Arrived(Message):
    def __init__(self, board: Board | Exception) -> None:
        super().__init__()
        self.board = board


class WatchApp(App[Exception]):
    """Shows each of `boards`, which may block. Its result is the fault that ended them, if any."""

    TITLE = "ctx-stats watch"
    CSS_PATH = "watch.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(self, boards: Iterable[Board], lookups: Lookups) -> None:
        # The terminal's own colours, so that it suits a light one as well as a dark one.
        # With the theme alone, NO_COLOR would turn them all black.
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"
        self.animation_level = "none"
        self._boards = boards
        self._dashboard = Dashboard(lookups)
        self._taken = threading.Semaphore(0)
        self._is_over = False

    def get_default_screen(self) -> Dashboard:
        return self._dashboard

    def on_ready(self) -> None:
        # Not a worker, which the exit would wait for.
        threading.Thread(target=self._fetch, daemon=True).start()

    def on_unmount(self) -> None:
        self._is_over = True
        self._taken.release()

    def on_arrived(self, message: Arrived) -> None:
        if isinstance(message.board, Exception):
            self.exit(message.board)
        else:
            self._dashboard.show(message.board)
            self._taken.release()

    def _fetch(self) -> None:
        """One at a time, so that boards never pile up behind a slow terminal."""
        try:
            for board in self._boards:
                if self._is_over or not self.post_message(Arrived(board)):
                    return
                self._taken.acquire()
        except Exception as error:  # noqa: BLE001 (raised again once the terminal is restored)
            self.post_message(Arrived(error))
