"""Replacing a file so that a reader, or a crash, sees all of the old one or all of the new."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import UserError


@contextmanager
def staged(target: Path, content: bytes) -> Iterator[Path]:
    """A private file beside `target` that holds `content`, ready to be renamed over it."""
    descriptor, name = tempfile.mkstemp(prefix=f".{target.name}.", dir=target.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def write_private(target: Path, content: bytes) -> None:
    """Write one of our own files, readable by its owner alone."""
    try:
        with staged(target, content) as draft:
            draft.replace(target)
    except OSError as error:
        raise UserError(
            f"Can't write {target}: {error.strerror}. Make room or fix the folder's "
            "permissions, then run this again."
        ) from error
