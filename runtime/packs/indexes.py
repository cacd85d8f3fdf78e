"""Getting a project's index: the stored one, or one that lives only in memory."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ctxstats.core.errors import UserError
from ctxstats.runtime.database import in_memory
from ctxstats.runtime.index import Freshness, Tree, refresh, snapshot
from ctxstats.runtime.index.background import index_elsewhere
from ctxstats.runtime.index.history import History
from ctxstats.runtime.index.listing import list_files
from ctxstats.runtime.index.preparing import prepare
from ctxstats.runtime.index.refreshing import LIGHT, holds_home
from ctxstats.runtime.index.updating import Updater, batches
from ctxstats.runtime.site import Site

OnProgress = Callable[[int], None]
"""Told how many files are left."""

_LOOK_SECONDS = 0.5
_STALLED_SECONDS = 60
_MOST_MISSING = 0.1


class NoIndexError(UserError):
    """Why there can be no pack."""


class Index(NamedTuple):
    tree: Tree
    gaps: tuple[str, ...] = ()
    """Each reason why it may be partial, as a clause."""


def warm(site: Site) -> None:
    """Starts the work elsewhere, and returns."""
    if site.config.store.text and not holds_home(site):
        with site.db():
            index_elsewhere(site, 0)


@contextmanager
def at_once(site: Site) -> Iterator[Index]:
    """For a prompt, which never waits for it."""
    _check(site)
    if not site.config.store.text:
        with _unstored(site, lambda _: None, heaviest=LIGHT) as index:
            yield index
        return
    with site.db() as db:
        fresh = refresh(site, db, 0)
        with snapshot(db):
            tree = Tree(db, str(site.top), fresh.outdated)
            if fresh.outdated and len(fresh.outdated) > _MOST_MISSING * len(tree.sizes):
                raise NoIndexError("The index is not ready yet.")
            yield Index(tree, fresh.gaps)


@contextmanager
def complete(site: Site, on_progress: OnProgress) -> Iterator[Index]:
    """However long it takes."""
    _check(site)
    if site.config.store.text and (fresh := _stored(site, on_progress)):
        with site.db() as db, snapshot(db):
            yield Index(Tree(db, str(site.top), fresh.outdated), fresh.gaps)
    else:
        with _unstored(site, on_progress) as index:
            yield index


def _stored(site: Site, on_progress: OnProgress) -> Freshness | None:
    """None as in an agent's sandbox, where the state folder can't be written."""
    with suppress(OSError, UserError), site.db() as db:
        return _caught_up(site, db, on_progress)
    return None


def _caught_up(site: Site, db: sqlite3.Connection, on_progress: OnProgress) -> Freshness:
    fewest, since = None, time.monotonic()
    while (fresh := refresh(site, db, _LOOK_SECONDS)).outdated:
        left = len(fresh.outdated)
        on_progress(left)
        if fewest is None or left < fewest:
            fewest, since = left, time.monotonic()
        has_failed = any("indexing failed" in gap for gap in fresh.gaps)
        if has_failed or time.monotonic() - since > _STALLED_SECONDS:
            return fresh
    if History(db, str(site.top)).missing:
        index_elsewhere(site, _STALLED_SECONDS)
    return fresh


@contextmanager
def _unstored(site: Site, on_progress: OnProgress, heaviest: int | None = None) -> Iterator[Index]:
    listing = list_files(site)
    with in_memory() as db:
        updater = Updater(db, str(site.top))
        changes = updater.changes(listing)
        if heaviest is not None and changes.weight > heaviest:
            raise NoIndexError("store.text is off, and the project is too large to index at once.")
        left = len(changes.changed)
        for jobs in batches(updater.jobs(changes), lambda job: job.entry.size):
            updater.store([prepare(job) for job in jobs])
            if left := left - len(jobs):
                on_progress(left)
        if heaviest is None:
            list(History(db, str(site.top)).catch_up())
        yield Index(Tree(db, str(site.top)), listing.gaps)


def _check(site: Site) -> None:
    if holds_home(site):
        raise NoIndexError("A home folder, or one above it, is not indexed. Work in a project.")
