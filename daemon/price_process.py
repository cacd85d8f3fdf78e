"""Looking prices up in a short-lived process: the list would be a third of the daemon's memory."""

import gc
import subprocess
import sys
import threading
from contextlib import suppress

import msgspec
from ctxstats.signals import price_list
from ctxstats.signals.prices import RateCard

_LINGER_SECONDS = 1.0
"""Questions come in bursts, one for each model and day of a session."""


class PriceProcess:
    """Answers as `price_list.look_up` does, from any thread."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._timer: threading.Timer | None = None

    def look_up(self, model: str, day: str, mode: str, download: str) -> RateCard | None:
        with self._turn:
            try:
                answer = self._ask(msgspec.json.encode((model, day, mode, download)))
                return msgspec.json.decode(answer, type=RateCard | None)
            except (OSError, ValueError):
                # A price matters more than the memory, and a fault of the list shows here.
                return price_list.look_up(model, day, mode, download)
            finally:
                self._dismiss_later()

    def _ask(self, question: bytes) -> bytes:
        if self._process is None:
            command = [sys.executable, "-P", "-m", __name__]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(question + b"\n")
        self._process.stdin.flush()
        return self._process.stdout.readline()

    def _dismiss_later(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(_LINGER_SECONDS, self._dismiss)
        self._timer.daemon = True
        self._timer.start()

    def _dismiss(self) -> None:
        with self._turn:
            process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


def _answer_until_dismissed() -> None:
    gc.disable()  # It lives for seconds, and collecting only slows the loading of the list.
    for question in sys.stdin.buffer:
        card = price_list.look_up(*msgspec.json.decode(question))
        sys.stdout.buffer.write(msgspec.json.encode(card) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _answer_until_dismissed()
