"""Reading a compressed or UTF-16 log as plain UTF-8, a little at a time."""

import codecs
import io
import json
from collections.abc import Iterator
from typing import BinaryIO

from ..events.jsonl import BOM
from .registry import host_apps

MAX_LINE_BYTES = 64_000_000
FILLER = b" \t\r\n\0\x1a"

_OPENING_LINES = 500
_OPENING_BYTES = 8_000_000
_ZSTD_MAGIC = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")
_BUFFER_BYTES = 65_536
_ARCHIVE_STEP = 256  # Four bytes can expand to 128 KB, so this is what bounds memory.
_MAX_RECORD_BYTES = 8_000_000  # A host app's file of one record is skipped if it is larger.
MAX_UNPACKED_BYTES = 1_000_000_000
_MAX_EXPANSION = 1_000
_ALWAYS_UNPACKED_BYTES = 128_000_000


class _ArchiveError(Exception):
    pass


class LogContent:
    """A log's text from `offset` on. A packed file is unpacked from its start to get there."""

    def __init__(self, file: BinaryIO, offset: int) -> None:
        file.seek(0)
        start = file.read(4)
        encoding = json.detect_encoding(start)
        # With no BOM it must begin as ASCII: a crash can leave a NUL before a plain file's text.
        is_ascii = start.decode(encoding, "replace").isascii()
        is_utf_16 = encoding == "utf-16" or (encoding.startswith("utf-16") and is_ascii)
        self.packed = is_utf_16 or start in _ZSTD_MAGIC
        file.seek(0 if self.packed else offset)
        self.text = file
        self._stream: _ChunkStream | None = None
        if self.packed:
            chunks = _transcode(file, encoding) if is_utf_16 else _decompress(file)
            self._stream = _ChunkStream(_skip(offset, chunks))
            self.text = io.BufferedReader(self._stream, _BUFFER_BYTES)
        elif any(app.is_single_record(str(getattr(file, "name", ""))) for app in host_apps()):
            self.text = io.BytesIO(file.read(_MAX_RECORD_BYTES).replace(b"\n", b" "))

    @property
    def damage(self) -> str:
        """Why the text ended early, or "" if it has not."""
        return self._stream.damage if self._stream else ""


def opening_lines(text: BinaryIO) -> Iterator[bytes]:
    """Yield the first lines that aren't blank. A long one is cut unless it begins like a record."""
    lines = size = 0
    while lines < _OPENING_LINES and size < _OPENING_BYTES:
        if not (line := text.readline(_BUFFER_BYTES)):
            return
        if opens_a_record(line) and not line.endswith(b"\n"):
            line += text.readline(MAX_LINE_BYTES)
        size += len(line)
        if line.removeprefix(BOM).strip(FILLER):
            lines += 1
            yield line


def opens_a_record(line: bytes) -> bool:
    return line.removeprefix(BOM).lstrip(FILLER).startswith(b"{")


def _decompress(file: BinaryIO) -> Iterator[bytes]:
    """Yield the text of each frame in turn. zstandard's `stream_reader` would hide a cut."""
    from zstandard import ZstdDecompressor, ZstdError

    decompressor = ZstdDecompressor()
    frame, unpacked = decompressor.decompressobj(), 0
    while data := (frame.eof and frame.unused_data) or file.read(_ARCHIVE_STEP):
        if frame.eof:
            frame = decompressor.decompressobj()
        try:
            chunk = frame.decompress(data)
        except ZstdError:
            raise _ArchiveError("the archive is corrupt from here on") from None
        yield chunk
        unpacked += len(chunk)
        _check_size(unpacked, file.tell())
    if not frame.eof:
        raise _ArchiveError("the archive is cut off here")


def _check_size(unpacked: int, packed: int) -> None:
    """Refuse a decompression bomb. Each read unpacks all before it, so one would take days."""
    if unpacked > MAX_UNPACKED_BYTES:
        raise _ArchiveError("the archive holds over 1 GB: unpack it to import the rest")
    if unpacked > max(_ALWAYS_UNPACKED_BYTES, _MAX_EXPANSION * packed):
        times = f"{_MAX_EXPANSION:,} times"
        raise _ArchiveError(f"the archive grows over {times}: unpack it to import the rest")


def _transcode(file: BinaryIO, encoding: str) -> Iterator[bytes]:
    # The decoder is never flushed, so it holds back half a character until the rest is written.
    decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
    while data := file.read(_BUFFER_BYTES):
        yield decoder.decode(data).encode()


def _skip(count: int, chunks: Iterator[bytes]) -> Iterator[memoryview]:
    """Yield the chunks without their first `count` bytes, and none that is empty."""
    for chunk in chunks:
        if len(chunk) > count:
            yield memoryview(chunk)[count:]
        count = max(count - len(chunk), 0)


class _ChunkStream(io.RawIOBase):
    """A readable file of chunks. Damage ends it as if the file ended there."""

    def __init__(self, chunks: Iterator[memoryview]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")
        self.damage = ""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        try:
            chunk = self._rest or next(self._chunks, self._rest)
        except _ArchiveError as error:
            self.damage = str(error)
            return 0
        size = min(len(buffer), len(chunk))
        buffer[:size], self._rest = chunk[:size], chunk[size:]
        return size
