"""Importing the logs of past sessions, from the clients' own folders or from named paths."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext

from msgspec import Struct

from ..clients import registry
from ..core.errors import UserError
from ..core.paths import Paths
from ..core.protocol import Done, Import, Operation
from ..core.stages import Stage
from ..hooks.install import scope
from ..queries import spending
from ..queries.sessions import count_sessions
from ..signals.totals import Totals
from ..store import bookkeeping
from ..store.database import open_for_reading
from ..store.filters import Filters
from .ingest.discovery import MAX_INLINE_BYTES, find_logs
from .pool import starting_early


class ImportResult(Struct, kw_only=True):
    files: int
    files_read: int
    new_sessions: int
    sessions: int
    totals: Totals
    reached: Stage
    skipped: list[bookkeeping.SkippedLine]
    nothing_found: str | None  # A message that says where it looked, if no file was a log.
    followed: bool  # Whether new logs in the same folders are read from now on.
    hooks_installed: bool


def import_logs(
    paths: Paths,
    named: Sequence[str],
    perform: Callable[[Paths, Operation], Done],
    until: Stage = Stage.SIGNALS,
) -> ImportResult:
    """Import the named files and folders, or with none named, all the usual and known folders."""
    with closing(open_for_reading(paths.database)) as db:
        known_before = count_sessions(db)
        usual = [*map(str, registry.log_folders()), *bookkeeping.roots(db)]
    places = [_check_path(path) for path in named] or list(dict.fromkeys(usual))
    files = {log.path: log for place in places for log in find_logs(place)}
    is_large = not known_before and sum(log.size for log in files.values()) > MAX_INLINE_BYTES

    recorded = scope.load(paths)
    follow = not named and recorded.follows_folders
    with starting_early() if is_large and not paths.socket.exists() else nullcontext():
        done = perform(paths, Import(list(map(os.fsencode, places)), follow=follow, until=until))
    with closing(open_for_reading(paths.database)) as db:
        skipped = bookkeeping.skipped_lines_in(db, files)
        sessions, totals = count_sessions(db), spending.totals(db, Filters())
    has_logs = files.keys() - {each.source for each in skipped if not each.line}
    no_logs = f"No logs in {', '.join(named or places)}. {_looked_for()}"
    return ImportResult(
        files=len(files),
        files_read=done.count,
        new_sessions=sessions - known_before,
        sessions=sessions,
        totals=totals,
        reached=done.reached,
        skipped=skipped,
        nothing_found=None if has_logs else no_logs,
        followed=follow,
        hooks_installed=recorded.installed,
    )


def _check_path(path: str) -> str:
    place = os.path.realpath(os.path.expanduser(path))
    if not os.path.exists(place):
        raise UserError(f"{path} does not exist. {_looked_for()}")
    if not os.access(place, os.R_OK):
        raise UserError(f"Can't read {path}: permission denied.")
    if next(find_logs(place), None) is None:
        raise UserError(f"No logs in {path}. {_looked_for()}")
    return place


def _looked_for() -> str:
    kinds = ", ".join(client.log_description for client in registry.CLIENTS.values())
    suffixes = ", ".join(registry.log_suffixes()[:2])
    return f"Looked for {kinds}, in files at any depth that end in {suffixes}."
