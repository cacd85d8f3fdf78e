"""Deleting all recorded data, for `uninstall --purge`.

Files are deleted by name, since CTX_STATS_HOME may be a folder that holds other things too.
"""

import glob
import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from ..bench.fixing import records
from ..core.errors import UserError
from ..core.files import matching_files, remove_matching
from ..core.formatting import counted
from ..core.paths import DAMAGED_STORES, RECOVERY_FILES, SETTINGS_BACKUPS, Paths
from ..hooks.scripts import statusline
from ..settings.stamp import download_file
from ..store.filters import IS_SESSION


def describe_data(paths: Paths) -> str:
    """Return a phrase on what `delete_data` would delete."""
    sizes = []
    for folder, patterns in _file_patterns(paths):
        for file in matching_files(folder, patterns):
            with suppress(OSError):
                sizes.append(file.lstat().st_size)
    amount = f"{counted(len(sizes), 'file')}, {sum(sizes) / 1e6:,.1f} MB"
    return f"all that was recorded in {paths.state}: {_count_sessions(paths)}, {amount}"


def delete_data(paths: Paths) -> None:
    try:
        for folder, patterns in _file_patterns(paths):
            remove_matching(folder, patterns)
    except OSError as error:
        raise delete_error(error) from error


def keep_only_way_back(paths: Paths) -> None:
    """Drop the records of the fixes that were undone. The others are needed to undo theirs."""
    if paths.fixes.exists():
        with suppress(UserError), records.locked(paths) as fixes:
            records.save(paths, [fix for fix in fixes if fix.is_applied])


def delete_error(error: OSError) -> UserError:
    return UserError(f"Can't delete {error.filename}: {error.strerror}. Delete it by hand.")


def _file_patterns(paths: Paths) -> list[tuple[Path, list[str]]]:
    """Return the patterns of our files in each folder, the state folder last."""
    team = [f"{paths.team_ledger.name}*", paths.team_tombstones_pending.name]
    ours = [
        (paths.spool, ["*.json"]),
        (paths.recovering, [*RECOVERY_FILES]),
        (paths.summaries, _summary_patterns(paths.summaries)),
        (paths.trial_settings, ["*.json"]),
        (paths.backups, [SETTINGS_BACKUPS]),
        (paths.runtime, [f"{'[0-9a-f]' * 12}.*", "routing.last-good", "call-*", "skills-*"]),
        (paths.team, [*team, "otlp-*.db*", "otlp.lock", "clickhouse.lock"]),
    ]
    if paths.socket_folder_is_ours():
        ours.append((paths.socket.parent, [paths.socket.name, paths.runtime_socket.name]))
    stores = (paths.database.name, f"{paths.database.name}.new", DAMAGED_STORES)
    names = [name + suffix for name in stores for suffix in ("", "-wal", "-shm", "-journal")]
    names += [paths.log.name, f"{paths.log.name}.[0-9]", f"{paths.launch_stamp.name}.[0-9]*"]
    names += [paths.lock.name, paths.lease.name, paths.spool_full.name, paths.dropped.name]
    names += [paths.sent_alerts.name, paths.opened_page.name, download_file(paths).name]
    names += [statusline.SEEN_FILE, statusline.STATUS_FILE]
    names += [paths.best_change.name, paths.fixes_lock.name]
    return [*ours, (paths.state, [*names, paths.scope.name, paths.project_choices.name])]


def _count_sessions(paths: Paths) -> str:
    """Return the number of sessions as a phrase. A dry run must not migrate the store."""
    if not paths.database.exists():
        return "no session"
    try:
        with closing(sqlite3.connect(f"{paths.database.as_uri()}?mode=ro", uri=True)) as db:
            query = f"SELECT count(*) FROM sessions s WHERE {IS_SESSION}"
            return counted(db.execute(query).fetchone()[0], "session")
    except sqlite3.DatabaseError:
        return "a store that can't be read"


def _summary_patterns(folder: Path) -> list[str]:
    """Return the names of our summaries, recognised by their JSON: others may use the folder."""
    patterns = []
    for file in folder.glob("*.json"):
        with suppress(OSError, ValueError):
            content = json.loads(file.read_bytes())
            if isinstance(content, dict) and content.keys() >= {"schema", "session", "signals"}:
                patterns += [glob.escape(file.name), glob.escape(file.stem) + ".md"]
    return patterns
