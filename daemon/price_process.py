"""Looking prices up in a short-lived process, since the list would be a third of our memory."""

import gc
import subprocess
import sys
import threading
from contextlib import suppress

import msgspec

from ..signals import price_list
from ..signals.prices import RateCard

_LINGER_SECONDS = 1.0  # The process waits for more: a session asks once per model and day.


class PriceProcess:
    """Runs `price_list.look_up` in a child process. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._timer: threading.Timer | None = None

    def look_up(self, model: str, day: str, mode: str, download: str) -> RateCard | None:
        with self._lock:
            try:
                response = self._send(msgspec.json.encode((model, day, mode, download)))
                return msgspec.json.decode(response, type=RateCard | None)
            except (OSError, ValueError):
                # A price matters more than the memory, and an error in the list is raised here.
                return price_list.look_up(model, day, mode, download)
            finally:
                if self._timer:
                    self._timer.cancel()
                self._timer = threading.Timer(_LINGER_SECONDS, self._stop)
                self._timer.daemon = True
                self._timer.start()

    def _send(self, request: bytes) -> bytes:
        if self._process is None:
            command = [sys.executable, "-P", "-m", __name__]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(request + b"\n")
        self._process.stdin.flush()
        return self._process.stdout.readline()

    def _stop(self) -> None:
        with self._lock:
            process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


if __name__ == "__main__":  # Answer one request per line, until the parent kills this process.
    gc.disable()  # It lives for seconds, and collecting only slows the loading of the list.
    for request in sys.stdin.buffer:
        card = price_list.look_up(*msgspec.json.decode(request))
        sys.stdout.buffer.write(msgspec.json.encode(card) + b"\n")
        sys.stdout.buffer.flush()
