"""A compressed or UTF-16 log as the UTF-8 that it stands for, a little at a time."""

import codecs
import io
from collections.abc import Iterator
from typing import BinaryIO

_ZSTD_FRAMES = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")
_UTF_16 = {b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16", b"{\0": "utf-16-le", b"\0{": "utf-16-be"}
_BUFFER_BYTES = 65_536
_ARCHIVE_STEP = 512
"""Four bytes can stand for 128 KB, so this is what bounds memory."""


class Content:
    """A log's text from `offset` on. Only a plain file can be entered halfway."""

    def __init__(self, file: BinaryIO, offset: int) -> None:
        self.damage = ""
        """Why the text ends early, once it has."""
        file.seek(0)
        start = file.read(4)
        is_archive = start in _ZSTD_FRAMES
        # A cut record and the next one can begin a plain file with `\0{` too.
        encoding = None if start[1:3] == b'{"' else _UTF_16.get(start[:2])
        self.packed = is_archive or encoding is not None
        file.seek(0 if self.packed else offset)
        self.text = file
        if self.packed:
            pieces = _transcoded(file, encoding) if encoding else self._decompressed(file)
            self.text = io.BufferedReader(_Pieces(_after(offset, pieces)), _BUFFER_BYTES)

    def _decompressed(self, file: BinaryIO) -> Iterator[bytes]:
        import zstandard

        decompressor = zstandard.ZstdDecompressor()
        frame, data = decompressor.decompressobj(), b""
        try:
            while data := data or file.read(_ARCHIVE_STEP):
                if frame.eof:
                    frame = decompressor.decompressobj()
                yield frame.decompress(data)
                data = frame.unused_data if frame.eof else b""
        except zstandard.ZstdError:
            self.damage = "the archive is corrupt from here on"
        else:
            self.damage = "" if frame.eof else "the archive is cut off here"


def _transcoded(file: BinaryIO, encoding: str) -> Iterator[bytes]:
    # Never told that the input is final, it holds back half a character until the rest is written.
    decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
    while data := file.read(_BUFFER_BYTES):
        yield decoder.decode(data).encode()


def _after(offset: int, pieces: Iterator[bytes]) -> Iterator[memoryview]:
    for piece in pieces:
        if len(piece) > offset:
            yield memoryview(piece)[offset:]
        offset = max(offset - len(piece), 0)


class _Pieces(io.RawIOBase):
    def __init__(self, pieces: Iterator[memoryview]) -> None:
        self._pieces = pieces
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        piece = self._rest or next(self._pieces, self._rest)
        size = min(len(buffer), len(piece))
        buffer[:size], self._rest = piece[:size], piece[size:]
        return size
