"""What a process prints, taken through a pipe: none reaches the disk, and memory is capped."""

import os
import select
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

MOST_BYTES = 64_000_000
KEPT_OF_EACH_END = 4_000_000

_CHUNK = 1 << 16
_BINARY_SHARE = 0.1


class Printed:
    def __init__(self) -> None:
        self._start, self._end = bytearray(), bytearray()
        self._size = 0

    @property
    def is_over_the_cap(self) -> bool:
        return self._size > MOST_BYTES

    @contextmanager
    def pipe(self) -> Iterator[IO[bytes]]:
        """The end to write to. The text is whole once the block is left."""
        with _pipe() as (source, sink), _pipe() as (stopped, stop):
            reader = threading.Thread(target=self._take, args=(source, stopped), daemon=True)
            reader.start()
            try:
                yield sink
            finally:
                # Not at the pipe's end: a process that we can't end, such as sudo's, may hold it.
                stop.close()
                reader.join()

    def _take(self, source: IO[bytes], stopped: IO[bytes]) -> None:
        while not self.is_over_the_cap and source in select.select([source, stopped], [], [])[0]:
            chunk = os.read(source.fileno(), _CHUNK)
            self._size += len(chunk)
            room = KEPT_OF_EACH_END - len(self._start)
            self._start += chunk[:room]
            self._end += chunk[room:]
            del self._end[:-KEPT_OF_EACH_END]

    @property
    def text(self) -> str:
        lost = self._size - len(self._start) - len(self._end)
        # Worded as an error, so that a digest keeps it.
        gap = f"\n[Error: the output is over the cap; {lost:,} bytes are lost]\n" if lost else ""
        text = (self._start + gap.encode() + self._end).decode(errors="replace").rstrip("\n")
        # Either alone can be text: `find -print0`, or an older encoding.
        if "\0" in text and text.count("\ufffd") > len(text) * _BINARY_SHARE:
            return f"[{self._size:,} bytes of binary output, not shown. Send it to a file.]"
        return text


@contextmanager
def _pipe() -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb") as sink:
        yield source, sink
