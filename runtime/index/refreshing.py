"""Bringing the index up to date: a few changes here and now, more in another process."""

import time
from pathlib import Path
from sqlite3 import Connection

from ctxstats.runtime.index import captured
from ctxstats.runtime.index.background import index_elsewhere
from ctxstats.runtime.index.history import History
from ctxstats.runtime.index.listing import list_files
from ctxstats.runtime.index.preparing import prepare
from ctxstats.runtime.index.updating import Changes, Updater, remove_files
from ctxstats.runtime.site import Site
from msgspec import Struct

# Under a tenth of a second's work.
LIGHT = 250_000

_FEW_COMMITS = 30
_SECONDS_FOR_CAPTURES = 0.3


class Freshness(Struct, frozen=True):
    reindexed: int = 0
    """Files whose text was new to this work tree's index."""
    outdated: frozenset[str] = frozenset()
    """Files that the index does not yet have as they are."""
    gaps: tuple[str, ...] = ()
    """Each reason why an answer may be partial, as a clause."""


def refresh(site: Site, db: Connection, seconds: float) -> Freshness:
    """Of the files. `seconds` is how long to wait for another process, if one is needed."""
    if reason := _why_not(site):
        return Freshness(gaps=(reason,))
    updater = Updater(db, str(site.top))
    listing = list_files(site)
    changes = left = updater.changes(listing)
    before = updater.digests(changes.changed)
    problem = ""
    if changes.weight > LIGHT:
        problem = index_elsewhere(site, seconds)
        left = updater.changes(listing)
    elif updater.abandoned():
        index_elsewhere(site, 0)
    if 0 < left.weight <= LIGHT:
        updater.store([prepare(job) for job in updater.jobs(left)])
        remove_files(db, left.gone)
        left = Changes({}, [])
    if not left.changed:
        _refresh_history(site, db, seconds if changes.weight <= LIGHT else 0)

    gaps = []
    if left.changed:
        failed = f" (indexing failed: {problem})" if problem else ""
        gaps.append(
            f"{len(left.changed)} of {len(listing.files)} files are not indexed yet{failed}"
        )
    gaps += listing.gaps
    after = updater.digests(changes.changed.keys() - left.changed.keys())
    outdated = frozenset(left.changed).union(file.path for file in left.gone)
    return Freshness(len(after.items() - before.items()), outdated, tuple(gaps))


def refresh_captures(site: Site, db: Connection) -> tuple[str, ...]:
    """Returns the gaps. The newest captures are taken first."""
    deadline = time.monotonic() + _SECONDS_FOR_CAPTURES
    for _ in captured.catch_up(db):
        if time.monotonic() > deadline and (left := captured.waiting(db)):
            index_elsewhere(site, 0)
            return (f"{len(left)} of the outputs and pages are not fully indexed yet",)
    return ()


def holds_home(site: Site) -> bool:
    return Path.home().resolve().is_relative_to(site.top)


def _refresh_history(site: Site, db: Connection, seconds: float) -> None:
    history = History(db, str(site.top))
    if len(history.missing) > _FEW_COMMITS:
        index_elsewhere(site, seconds)
    else:
        list(history.catch_up())


def _why_not(site: Site) -> str | None:
    if not site.config.store.text:
        return "files are not indexed while store.text is off"
    if holds_home(site):
        return "files are not indexed in a home folder, or above one"
    return None
