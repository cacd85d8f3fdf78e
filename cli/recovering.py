"""What `store rebuild` does first with a damaged store, and what it says of that."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from ctxstats.cli.progress import perform_with_progress
from ctxstats.core.formatting import counted
from ctxstats.core.paths import Paths
from ctxstats.core.protocol import Import, Rebuild
from ctxstats.daemon import control
from ctxstats.daemon.ingest.discovery import LogFile, files_of
from ctxstats.daemon.ingest.sweep import hooked_logs, is_below, unchanged_logs
from ctxstats.daemon.recovery import Recovery, recover
from ctxstats.hooks.install import scope
from ctxstats.queries.sessions import count_sessions
from ctxstats.store import bookkeeping
from ctxstats.store.database import open_for_reading
from ctxstats.store.filters import Filters

_PLACES_A_REQUEST = 5_000


def recover_store(paths: Paths) -> None:
    was_running = control.status(paths) is not None
    recovery = recover(paths)
    # At once, since what follows may be interrupted.
    print("\n".join(_account(recovery)), flush=True)
    perform_with_progress(paths, Rebuild())
    places = _known_logs(paths, recovery.kept_as)
    for start in range(0, len(places), _PLACES_A_REQUEST):
        perform_with_progress(
            paths, Import(places[start : start + _PLACES_A_REQUEST], follow=False)
        )
    with closing(open_for_reading(paths.database)) as db:
        sessions = counted(count_sessions(db, Filters()), "session")
    print(f"With the known logs read again, the store holds {sessions}.")
    if not scope.load(paths).follows_folders:
        print("Logs of projects that are not recorded are left to `ctx-stats import`.")
    if was_running:
        control.start(paths)


def _account(recovery: Recovery) -> list[str]:
    kept, lost = recovery.salvaged
    nouns = {"sessions": "session", "events": "event", "texts": "text"}
    lines = [
        f"The store was damaged. It is kept as {recovery.kept_as}; delete that when you like.",
        f"Recovered {', '.join(counted(kept[table], noun) for table, noun in nouns.items())}.",
    ]
    if losses := [_amount(lost[table], noun) for table, noun in nouns.items() if lost[table] != 0]:
        lines += [
            f"Could not read {', '.join(losses)}.",
            "Of those, what is in a log comes back. Hook timings, reports, annotations and "
            "judgements don't, nor do sessions whose logs are deleted.",
        ]
    else:
        lines.append("None of them was lost.")
    if lost["forgotten"] != 0:
        lines.append(
            "The list of forgotten sessions is lost, or a part of it. `ctx-stats import` reads "
            "the remaining logs, and brings back any that you forgot: forget those again."
        )
    elif lost["roots"] != 0:
        lines.append("The list of log folders is lost. Run `ctx-stats import` to find them again.")
    return lines


def _amount(count: int | None, noun: str) -> str:
    return f"an unknown number of {noun}s" if count is None else counted(count, noun)


def _known_logs(paths: Paths, damaged: Path) -> list[bytes]:
    """Return the folders that are followed, and the logs of recovered sessions elsewhere."""
    chosen = scope.load(paths)
    with closing(open_for_reading(paths.database)) as db:
        roots = [root for root, since in bookkeeping.roots(db).items() if not since]
        logs = [each for log in bookkeeping.session_logs(db) for each in files_of(log)]
        if not chosen.follows_folders:
            roots, logs = [], [*hooked_logs(db, chosen), *_not_grown(logs, damaged)]
    others = dict.fromkeys(log.path for log in logs if not is_below(log.path, roots))
    return [os.fsencode(place) for place in (*roots, *others)]


def _not_grown(logs: list[LogFile], damaged: Path) -> list[LogFile]:
    """Return those that the damaged store shows to hold only what was read before."""
    uri = f"{damaged.as_uri()}?immutable=1"
    with suppress(sqlite3.DatabaseError, ValueError), closing(sqlite3.connect(uri, uri=True)) as db:
        return unchanged_logs(db, logs)
    return []
