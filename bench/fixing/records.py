"""The record of each fix that was applied, with what it takes to undo it.

It holds the values that a fix replaced, and never a copy of the settings, which may hold keys.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from ...core.errors import UserError
from ...core.files import remove_with_drafts, sync_to_disk, write_private
from ...core.locks import FileLock
from ...core.paths import Paths, make_private_folder
from ...core.sanitize import sanitize
from ...core.userfiles import read_json
from ...hooks.install.registration import OriginalState

FORMAT = 1
MAX_UNDONE = 1_000
"""Of the fixes that were undone, only this many of the latest are kept."""

_Time = Annotated[float, Meta(ge=0, le=1e11)]
_PREDICTED = {"share", "low", "high"}


class AppliedFix(Struct, kw_only=True):
    id: str
    """With a plugin or server named as logs name it."""
    project: str | None
    """The main work tree, or None for all of the user's projects."""
    file: str
    applied_at: _Time
    undone_at: _Time | None = None
    """When it was undone, or replaced by another value of its setting."""
    tokens_removed: int | None = None
    """How much smaller the check found each request. None if it measured no size."""
    predicted: dict[str, float] | None = None
    """The `share` of the bill that it would have saved until then, from `low` to `high`."""
    finding: str | None = None
    """What the check found, in a sentence. None if it was not checked."""
    exact_id: str = ""
    """With a plugin or server named as the settings name it."""
    setting: dict[str, Any] = {}
    replaced: dict[str, str] = {}
    """The user's own value as it was written, by its keys joined with "/"."""
    original: OriginalState = OriginalState()
    """How the file was before the first of our changes that it had then."""

    def __post_init__(self) -> None:
        if "\0" in self.file:
            raise ValueError("`file` is not a path")
        if self.predicted and not self.predicted.keys() >= _PREDICTED:
            raise ValueError("`predicted` lacks `share`, `low` or `high`")

    @property
    def logged_project(self) -> str | None:
        """The project as the store spells it, where a name is always valid Unicode."""
        return self.project and sanitize(self.project)

    @property
    def is_applied(self) -> bool:
        return self.undone_at is None


class _Format(Struct):
    format: int


class _Records(_Format):
    fixes: list[AppliedFix]


def load(paths: Paths) -> list[AppliedFix]:
    """Return every fix, the oldest first. Raises UserError if the record can't be read."""
    if not paths.fixes.exists():
        return []
    advice = "Correct it, or delete it and take the fixes out of your settings by hand."
    try:
        # Through json, since a file's name need not be valid Unicode.
        content = read_json(paths.fixes)
        if msgspec.convert(content, _Format).format > FORMAT:
            raise UserError(f"{paths.fixes} is from a later ctx-stats.", "Upgrade this one.")
        return msgspec.convert(content, _Records).fixes
    except msgspec.ValidationError as error:
        raise UserError(f"{paths.fixes} is damaged: {error}.", advice) from error
    except UserError as error:
        raise UserError(error.problem, error.fix or advice) from error


@contextmanager
def locked(paths: Paths) -> Iterator[list[AppliedFix]]:
    """Yield the fixes, while no other process may `save`."""
    make_private_folder(paths.state)
    with FileLock(paths.fixes_lock) as lock:
        lock.acquire()
        yield load(paths)


def save(paths: Paths, fixes: Sequence[AppliedFix]) -> None:
    undone = [fix for fix in fixes if not fix.is_applied]
    dropped = set(map(id, undone[:-MAX_UNDONE]))
    if kept := [fix for fix in fixes if id(fix) not in dropped]:
        content = json.dumps(msgspec.to_builtins(_Records(FORMAT, kept)), indent=2)
        write_private(paths.fixes, content.encode() + b"\n")
        sync_to_disk(paths.state)
    else:
        remove_with_drafts(paths.fixes)
