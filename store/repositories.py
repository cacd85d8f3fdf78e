"""Looking at the git repositories on this machine that sessions ran in."""

import os
from collections.abc import Iterable
from functools import lru_cache

from msgspec.structs import replace

from ..core.checkout import find_checkout, git_dir, nearest_checkout
from ..core.git import first_commit, origin_url
from ..events.remotes import stored_remote
from ..events.types import RepositoryFound
from ..signals.projects import Place
from ..signals.session_info import SessionInfo


def find_repository(cwd: str, main: str | None = None) -> RepositoryFound | None:
    """Return the repository that `cwd` is or was in. `main` is its folder, if that is known."""
    checkout = find_checkout(main) if main else nearest_checkout(cwd)
    if not checkout or (main and checkout.project != main):
        return None
    remote = remote_at(checkout.top)
    commit = "" if remote else first_commit_at(checkout.top)
    top = checkout.top if checkout.top != checkout.project else ""
    return RepositoryFound(
        id=cwd,
        folder=checkout.project,
        top=top,
        remote=remote,
        first_commit=commit,
        is_above=not main and not os.path.isdir(cwd),
    )


def new_repository(info: SessionInfo) -> RepositoryFound | None:
    """Return what the disk adds to a session's repository, such as a remote that came later."""
    known = info.repository
    if not info.cwd or (known and known.remote):
        return None
    main = known.folder if known else info.main_found
    found = find_repository(info.cwd)
    if main and (not found or found.folder != main or found.is_above):
        found = find_repository(info.cwd, main)
    if known and found:
        if not (found.remote or (found.first_commit and not known.first_commit)):
            return None
        commit = known.first_commit or found.first_commit
        return replace(known, remote=found.remote, first_commit=commit)
    return found


def place_at(folder: str) -> Place | None:
    """Return the place of a session that would start in `folder`, if that is in a repository."""
    if not (os.path.isdir(folder) and (found := find_repository(folder))):
        return None
    return Place(
        folder=found.folder,
        top=found.top,
        cwd=folder,
        remote=found.remote,
        first_commit=found.first_commit,
        in_repository=True,
        probed=True,
    )


def existing_repositories(places: Iterable[Place]) -> dict[str, str]:
    """Return each of these places' folders that is a repository's top now, with its real path."""
    existing = {}
    for folder in {place.folder for place in places if os.path.isabs(place.folder)}:
        if os.path.isdir(folder) and (main := _main_at(folder)):
            existing[folder] = os.path.realpath(main)
    return existing


def remote_at(top: str) -> str:
    return _remote(top, _version(top))


def first_commit_at(top: str) -> str:
    return _first_commit(top, _version(top))


def _main_at(folder: str) -> str | None:
    """Return the main checkout of the repository whose top is `folder`, if it is one."""
    if all(os.path.exists(os.path.join(folder, name)) for name in ("HEAD", "objects", "refs")):
        return folder  # A bare repository.
    checkout = find_checkout(folder)
    return checkout.project if checkout and checkout.top == folder else None


def _version(top: str) -> tuple[int, int] | None:
    """Return a value that changes with each commit or new remote, as a key for caching git."""
    try:
        found = os.stat(git_dir(top))
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns


@lru_cache(maxsize=4096)
def _remote(top: str, version: object) -> str:
    return stored_remote(origin_url(top) or "") if version else ""


@lru_cache(maxsize=4096)
def _first_commit(top: str, version: object) -> str:
    return first_commit(top) or "" if version else ""
