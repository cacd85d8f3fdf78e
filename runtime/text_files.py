"""Open a project's file as text, refusing folders, devices, binaries and huge files."""

import io
import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from ..core.errors import UserError

_MAX_BYTES = 500_000_000
_SAMPLE_BYTES = 65_536


@contextmanager
def open_text(path: str, name: str) -> Iterator[TextIO]:
    """Open a file in its own encoding, or raise a UserError that calls it `name`."""
    try:
        found = os.stat(path)
        if stat.S_ISDIR(found.st_mode):
            raise UserError(f"{name} is a folder. Name a file in it.")
        if not stat.S_ISREG(found.st_mode):  # Opening a pipe would wait for ever.
            raise UserError(f"{name} is a pipe, a socket or a device. Name a regular file.")
        if found.st_size > _MAX_BYTES:
            raise UserError(f"{name} is over {_MAX_BYTES // 1_000_000} MB. Use head, tail or grep.")
        with open(path, "rb") as file:
            sample = file.read(_SAMPLE_BYTES)
            file.seek(0)
            encoding = json.detect_encoding(sample)
            # UTF-16 and UTF-32 hold NUL bytes, and are accepted only with a BOM.
            if b"\0" in sample and encoding not in ("utf-16", "utf-32"):
                raise UserError(f"{name} is binary. Use Read for a picture or a PDF.")
            # As in grep and the outline, a stray CR ends no line, unless the file has no LF.
            newline = "\n" if "\n" in sample.decode(encoding, "replace").rstrip() else None
            yield io.TextIOWrapper(file, encoding, errors="replace", newline=newline)
    except OSError as error:
        raise UserError(f"Can't read {name}: {error.strerror}.") from error
