"""Which files of a work tree belong in the index, told without opening them."""

import os
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from ctxstats import __version__
from ctxstats.core.git import list_files as files_in
from ctxstats.runtime.index.exclusions import LARGEST_FILE, is_left_out
from ctxstats.runtime.index.ignoring import IgnoreFile
from ctxstats.runtime.permissions import Permissions
from ctxstats.runtime.permissions.policy import settings_policy
from ctxstats.runtime.site import Site
from msgspec import Struct

MOST_FILES = 30_000
MOST_BYTES = 300_000_000

_MOST_NAMES = 100_000


class Entry(Struct, frozen=True, gc=False):
    size: int
    stamp: str
    modified: float


class Listing(NamedTuple):
    files: dict[str, Entry]
    """By their paths from the top."""
    gaps: tuple[str, ...] = ()
    """Each reason why it is partial, as a clause."""


class _TooManyError(Exception):
    pass


def list_files(site: Site) -> Listing:
    """Return the files that the settings let `Read` open; of too many, those nearest the top."""
    top, rules = str(site.top), Permissions(settings_policy(site), site.top)
    if refusal := rules.against_using("ctx_read"):
        return Listing({}, (f"files are withheld: {refusal.rstrip('.')}",))
    files: dict[str, Entry] = {}
    room, ours = MOST_BYTES, f"{os.path.realpath(site.paths.state)}/"
    try:
        for path in _paths(top, ""):
            whole = f"{top}/{path}"
            found = None if whole.startswith(ours) or rules.hides(whole) else _regular(whole)
            if found and 0 < found.st_size <= LARGEST_FILE:
                room -= found.st_size
                if room < 0 or len(files) == MOST_FILES:
                    raise _TooManyError
                files[path] = Entry(found.st_size, stamp_of(found), found.st_mtime)
    except _TooManyError:
        cut = f"the project is large: only {len(files)} files near its top are kept"
        return Listing(files, (cut,))
    return Listing(files)


def stamp_of(found: os.stat_result) -> str:
    """With our version, since another one may redact or cut otherwise."""
    return f"{__version__} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def has_stamp(path: str, stamp: str) -> bool:
    found = _regular(path)
    return found is not None and stamp_of(found) == stamp


def _regular(path: str) -> os.stat_result | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return found if stat.S_ISREG(found.st_mode) else None


def _paths(top: str, folder: str) -> Iterator[str]:
    """Git knows best: it also has the user's own ignore files, and what was added despite them."""
    here = f"{top}/{folder}"
    listed = files_in(here) if os.path.exists(f"{here}.git") else None
    return _walked(top, folder) if listed is None else _from_git(top, folder, listed)


def _from_git(top: str, folder: str, listed: list[str]) -> Iterator[str]:
    @cache
    def is_open(inner: str) -> bool:
        above, _, name = inner.rpartition("/")
        whole = f"{top}/{folder}{inner}"
        if not inner:
            return True
        if not is_open(above) or is_left_out("folders", name) or os.path.islink(whole):
            return False
        return not os.path.exists(f"{whole}/pyvenv.cfg")

    # Git lists a submodule as if it were a file.
    may_have_submodules = os.path.exists(f"{top}/{folder}.gitmodules")
    for path in sorted(dict.fromkeys(listed), key=lambda path: path.count("/")):
        above, _, name = path.rpartition("/")
        if may_have_submodules and name and os.path.exists(f"{top}/{folder}{path}/.git"):
            if is_open(path):
                yield from _paths(top, f"{folder}{path}/")
        elif name and is_open(above) and not is_left_out("files", name):
            yield folder + path


def _walked(top: str, start: str) -> Iterator[str]:
    excluded = f"{top}/{start}.git/info/exclude"
    rules = [IgnoreFile(excluded, start)] if os.path.exists(excluded) else []
    waiting, seen = deque([(start, rules)]), 0
    while waiting:
        folder, rules = waiting.popleft()
        entries = _entries(f"{top}/{folder}")
        if folder and "pyvenv.cfg" in entries:
            continue
        if ".gitignore" in entries:
            rules = [IgnoreFile(f"{top}/{folder}.gitignore", folder), *rules]
        for name, is_folder in entries.items():
            if (seen := seen + 1) > _MOST_NAMES:
                raise _TooManyError
            path = folder + name
            if is_left_out("folders" if is_folder else "files", name):
                continue
            if _is_ignored(rules, path, name, is_folder):
                continue
            if is_folder:
                waiting.append((f"{path}/", rules))
            else:
                yield path


def _entries(folder: str) -> dict[str, bool]:
    """Whether each is a folder. A link to one is not, so no loop is ever entered."""
    with suppress(OSError), os.scandir(folder) as found:
        return dict(sorted((entry.name, entry.is_dir(follow_symlinks=False)) for entry in found))
    return {}


def _is_ignored(rules: list[IgnoreFile], path: str, name: str, is_folder: bool) -> bool:
    for nearest in rules:
        if (verdict := nearest.ignores(path, name, is_folder)) is not None:
            return verdict
    return False
