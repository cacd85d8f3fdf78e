"""A compressed or UTF-16 log as the UTF-8 that it stands for, a little at a time."""

import codecs
import io
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from ctxstats.clients.claude.desktop_files import is_session_record

_ZSTD_FRAMES = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")
_UTF_16 = {b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16", b"{\0": "utf-16-le", b"\0{": "utf-16-be"}
_BUFFER_BYTES = 65_536
_ARCHIVE_STEP = 256
"""Four bytes can stand for 128 KB, so this is what bounds memory."""

_LARGEST_RECORD = 8_000_000
LARGEST_UNPACKED = 1_000_000_000
_MOST_EXPANSION = 1_000
_UNPACKED_IN_ANY_CASE = 128_000_000


class _DamageError(Exception):
    pass


class Content:
    """A log's text from `offset` on. Only a plain file can be entered halfway."""

    def __init__(self, file: BinaryIO, offset: int) -> None:
        file.seek(0)
        start = file.read(4)
        # A crash can leave NUL bytes before a plain file's first record.
        encoding = None if start[1:3] == b'{"' else _UTF_16.get(start[:2])
        self.packed = encoding is not None or start in _ZSTD_FRAMES
        file.seek(0 if self.packed else offset)
        self.text = file
        self._pieces: _Pieces | None = None
        if not self.packed and is_session_record(os.path.basename(str(getattr(file, "name", "")))):
            # One JSON object, which may be indented over many lines.
            self.text = io.BytesIO(file.read(_LARGEST_RECORD).replace(b"\n", b" "))
        if self.packed:
            pieces = _transcoded(file, encoding) if encoding else _decompressed(file)
            self._pieces = _Pieces(_after(offset, pieces))
            self.text = io.BufferedReader(self._pieces, _BUFFER_BYTES)

    @property
    def damage(self) -> str:
        """Why the text ends early, once it has."""
        return self._pieces.damage if self._pieces else ""


def _decompressed(file: BinaryIO) -> Iterator[bytes | memoryview]:
    from zstandard import ZstdError

    given = 0
    try:
        for piece in _frames(file):
            given += len(piece)
            yield piece
            _check_size(given, file.tell())
    except ZstdError:
        # The step that failed took its sound output with it. Go over that again, byte by byte.
        careful_from = file.tell() - _ARCHIVE_STEP
        file.seek(0)
        with suppress(ZstdError):
            yield from _after(given, _frames(file, careful_from))
        raise _DamageError("the archive is corrupt from here on") from None


def _check_size(unpacked: int, packed: int) -> None:
    """Each chunk unpacks all that is before it, so a bomb would take days."""
    if unpacked > LARGEST_UNPACKED:
        raise _DamageError("the archive holds over 1 GB: unpack it to import the rest")
    if unpacked > max(_UNPACKED_IN_ANY_CASE, _MOST_EXPANSION * packed):
        raise _DamageError(
            f"the archive grows over {_MOST_EXPANSION:,} times: unpack it to import the rest"
        )


def _frames(file: BinaryIO, careful_from: int | None = None) -> Iterator[bytes]:
    from zstandard import ZstdDecompressor

    decompressor = ZstdDecompressor()
    frame, data = decompressor.decompressobj(), b""
    while data := data or file.read(_ARCHIVE_STEP):
        if frame.eof:
            frame = decompressor.decompressobj()
        careful = careful_from is not None and file.tell() >= careful_from
        size = 1 if careful else len(data)
        yield frame.decompress(data[:size])
        data = (frame.unused_data if frame.eof else b"") + data[size:]
    if not frame.eof:
        raise _DamageError("the archive is cut off here")


def _transcoded(file: BinaryIO, encoding: str) -> Iterator[bytes]:
    # Never told that the input is final, it holds back half a character until the rest is written.
    decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
    while data := file.read(_BUFFER_BYTES):
        yield decoder.decode(data).encode()


def _after(offset: int, pieces: Iterator[bytes | memoryview]) -> Iterator[memoryview]:
    for piece in pieces:
        if len(piece) > offset:
            yield memoryview(piece)[offset:]
        offset = max(offset - len(piece), 0)


class _Pieces(io.RawIOBase):
    def __init__(self, pieces: Iterator[memoryview]) -> None:
        self._pieces = pieces
        self._rest = memoryview(b"")
        self.damage = ""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        try:
            piece = self._rest or next(self._pieces, self._rest)
        except _DamageError as damage:
            self.damage = str(damage)
            return 0
        size = min(len(buffer), len(piece))
        buffer[:size], self._rest = piece[:size], piece[size:]
        return size
