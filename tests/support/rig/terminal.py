"""A program in a pseudo-terminal, with the screen that its user would see."""

import os
import pty
import termios
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

import pyte

from .processes import running_client, wait_until

ENTER, ESCAPE, DOWN = "\r", "\x1b", "\x1b[B"

_PATIENCE_SECONDS = 60
_BETWEEN_KEYS_SECONDS = 0.15  # Keys that come faster are taken for a paste.
_BEFORE_AN_ANSWER_SECONDS = 0.5
_BEFORE_A_REPEAT_SECONDS = 5  # A key too many would act on whatever comes next.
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
        """Type a text, and press Enter once it shows: read together, they would be a paste."""
        earlier = self._lines_with(text)  # As in a tip, or a message that says what to type.
        self.press(text)
        self.sees(text)
        if earlier:
            is_typed = wait_until(lambda: self._lines_with(text) - earlier, _PATIENCE_SECONDS)
            assert is_typed, f"{text} was never typed on\n{self.text}"
        self.press(ENTER)

    def answer(self, question, key=ENTER):
        """Press a key until a dialog goes, since at first it ignores keys. Return when it took."""
        self.sees(question)
        time.sleep(_BEFORE_AN_ANSWER_SECONDS)
        for _ in range(_PATIENCE_SECONDS // _BEFORE_A_REPEAT_SECONDS):
            pressed_at = time.monotonic()
            self.press(key)
            if wait_until(lambda: question not in self.text, _BEFORE_A_REPEAT_SECONDS):
                return pressed_at
        raise AssertionError(f"{question} stayed on\n{self.text}")

    def choose(self, option):
        """Take the menu's next option, which shows as this when it is selected."""
        for _ in range(_PATIENCE_SECONDS // _BEFORE_A_REPEAT_SECONDS):
            time.sleep(_BEFORE_AN_ANSWER_SECONDS)  # A menu discards the keys of its first moments.
            if option not in self.text:
                self.press(DOWN)
            if wait_until(lambda: option in self.text, _BEFORE_A_REPEAT_SECONDS):
                return self.press(ENTER)
        raise AssertionError(f"{option} never showed on\n{self.text}")

    def draw(self):
        stream = pyte.ByteStream(self._screen)
        with suppress(OSError):
            while data := os.read(self._descriptor, 65_536):
                with self._lock:
                    stream.feed(data)

    def _lines_with(self, text):
        return Counter(line for line in self.text.split("\n") if text in line)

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
