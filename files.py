"""Replacing a file so that a reader, or a crash, sees all of the old one or all of the new."""

import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import UserError

DRAFT_SUFFIX = ".ctx-stats-draft"


@contextmanager
def staged(target: Path, content: bytes, *, sync: bool = True) -> Iterator[Path]:
    """A private file beside `target` that holds `content`, ready to be renamed over it."""
    descriptor, name = tempfile.mkstemp(DRAFT_SUFFIX, f".{target.name}.", target.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            if sync:
                file.flush()
                os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def write_private(target: Path, content: bytes, *, sync: bool = True) -> None:
    """Write one of our own files, readable by its owner alone.

    Without `sync` it is quicker, but a power cut may leave the file empty.
    """
    try:
        with staged(target, content, sync=sync) as draft:
            draft.replace(target)
    except OSError as error:
        raise unwritable(target, error) from error


def unwritable(target: Path, error: OSError) -> UserError:
    fix = "Make room or fix the folder's permissions, then run this again."
    return UserError(f"Can't write {target}: {error.strerror}.", fix)


def remove_drafts(target: Path) -> None:
    """Those that a killed process left."""
    for draft in target.parent.glob(f".{glob.escape(target.name)}.*{DRAFT_SUFFIX}"):
        draft.unlink(missing_ok=True)


def remove_with_drafts(target: Path) -> None:
    remove_drafts(target)
    target.unlink(missing_ok=True)
