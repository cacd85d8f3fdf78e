"""Opening a file as text, whatever it turns out to be."""

import codecs
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from ...errors import UserError

_LARGEST = 500_000_000
_SAMPLE = 65_536
_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


@contextmanager
def opened_text(path: str, name: str) -> Iterator[TextIO]:
    """`name` is what errors call it."""
    try:
        _check(os.stat(path), name)
        with open(path, "rb") as file:
            sample = file.read(_SAMPLE)
            file.seek(0)
            encoding = _encoding(sample, name)
            # As for grep and the outline, a stray CR ends no line, unless nothing else does.
            newline = "\n" if b"\n" in sample else None
            yield io.TextIOWrapper(file, encoding, errors="replace", newline=newline)
    except OSError as error:
        raise UserError(f"Can't read {name}: {error.strerror}.") from error


def _check(found: os.stat_result, name: str) -> None:
    if stat.S_ISDIR(found.st_mode):
        raise UserError(f"{name} is a folder. Name a file in it.")
    # Opening a pipe would wait for ever.
    if not stat.S_ISREG(found.st_mode):
        raise UserError(f"{name} is a pipe, a socket or a device. Name a regular file.")
    if found.st_size > _LARGEST:
        raise UserError(f"{name} is over {_LARGEST // 1_000_000} MB. Use head, tail or grep.")


def _encoding(sample: bytes, name: str) -> str:
    for marks, encoding in _MARKS:
        if sample.startswith(marks):
            return encoding
    if b"\0" in sample:
        raise UserError(f"{name} is binary. Use Read for a picture or a PDF.")
    decoded = codecs.getincrementaldecoder("utf-8")("replace").decode(sample)
    has_utf8 = not decoded.replace("\ufffd", "").isascii()
    return "cp1252" if "\ufffd" in decoded and not has_utf8 else "utf-8-sig"
