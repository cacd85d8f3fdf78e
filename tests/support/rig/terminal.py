"""A program in a pseudo-terminal, with the screen that its user would see."""

import os
import pty
import termios
import threading
import time
from contextlib import contextmanager, suppress

import pyte

from .processes import running_client, wait_until

ENTER, ESCAPE, DOWN = "\r", "\x1b", "\x1b[B"

_PATIENCE_SECONDS = 60
_BETWEEN_KEYS_SECONDS = 0.15  # Keys that come faster are taken for a paste.
_BEFORE_AN_ANSWER_SECONDS = 0.5
# A session's leader that opens a terminal makes it the controlling one.
_IN_TERMINAL = ["/bin/sh", "-c", 'exec "$@" <>"$0" >&0 2>&0']


class _Screen(pyte.Screen):
    def select_graphic_rendition(self, *_, **__):
        """Colours are not kept."""

    def report_device_status(self, mode, **options):
        if not options:
            super().report_device_status(mode)


class Terminal:
    def __init__(self, descriptor, size):
        self.process = None
        self._descriptor = descriptor
        self._screen = _Screen(*size)
        self._screen.write_process_input = self._write
        self._lock = threading.Lock()

    @property
    def text(self):
        with self._lock:
            return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    def sees(self, *words):
        """Wait until the screen has all these words, wherever its lines break."""

        def shown():
            text = " ".join(self.text.split())
            return all(word in text for word in words)

        assert wait_until(shown, _PATIENCE_SECONDS), f"{words} never showed on\n{self.text}"
        return self.text

    def press(self, *keys):
        for key in keys:
            self._write(key)
            time.sleep(_BETWEEN_KEYS_SECONDS)

    def submit(self, text):
        self.press(text)
        self.sees(text)
        self.press(ENTER)

    def answer(self, question, key=ENTER):
        """Press a key until a dialog goes, since at first it ignores keys. Return when it took."""
        self.sees(question)
        for _ in range(_PATIENCE_SECONDS):
            time.sleep(_BEFORE_AN_ANSWER_SECONDS)
            pressed_at = time.monotonic()
            self.press(key)
            if wait_until(lambda: question not in self.text, 2):
                return pressed_at
        raise AssertionError(f"{question} stayed on\n{self.text}")

    def draw(self):
        stream = pyte.ByteStream(self._screen)
        with suppress(OSError):
            while data := os.read(self._descriptor, 65_536):
                with self._lock:
                    stream.feed(data)

    def _write(self, text):
        os.write(self._descriptor, text.encode())


@contextmanager
def in_terminal(command, servers, env, cwd, size=(100, 40)):
    """Run a command in a new terminal, and end it on leaving. See `running_client`."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, size[::-1])
    terminal = Terminal(ours, size)
    drawing = threading.Thread(target=terminal.draw, daemon=True)
    drawing.start()
    try:
        wrapped = [*_IN_TERMINAL, os.ttyname(theirs), *command]
        with running_client(wrapped, servers, env, cwd) as terminal.process:
            yield terminal
    finally:
        os.close(theirs)
        drawing.join(1)
        os.close(ours)
