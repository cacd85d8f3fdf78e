"""What `uninstall --purge` deletes. It goes by name: CTX_STATS_HOME may hold other things too."""

import glob
import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from ctxstats.core.errors import UserError
from ctxstats.core.files import matching_files, remove_matching
from ctxstats.core.formatting import counted
from ctxstats.core.paths import DAMAGED_STORES, RECOVERY_FILES, SETTINGS_BACKUPS, Paths
from ctxstats.hooks.scripts import statusline
from ctxstats.settings.stamp import download_file


def describe(paths: Paths) -> str:
    """Return a line on what would go. Nothing is changed."""
    sizes = []
    for folder, patterns in _data(paths):
        for file in matching_files(folder, patterns):
            with suppress(OSError):
                sizes.append(file.lstat().st_size)
    amount = f"{counted(len(sizes), 'file')}, {sum(sizes) / 1e6:,.1f} MB"
    return f"all that was recorded in {paths.state}: {_sessions(paths)}, {amount}"


def purge(paths: Paths) -> None:
    try:
        for folder, patterns in _data(paths):
            remove_matching(folder, patterns)
    except OSError as error:
        raise undeletable(error) from error


def undeletable(error: OSError) -> UserError:
    return UserError(f"Can't delete {error.filename}: {error.strerror}. Delete it by hand.")


def _data(paths: Paths) -> list[tuple[Path, list[str]]]:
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
    names += [
        paths.sent_alerts.name,
        paths.opened_page.name,
        statusline.SEEN_FILE,
        statusline.STATUS_FILE,
    ]
    names.append(download_file(paths).name)
    return [*ours, (paths.state, [*names, paths.scope.name, paths.project_choices.name])]


def _sessions(paths: Paths) -> str:
    """Count in a store of any format, which a dry run must not migrate."""
    if not paths.database.exists():
        return "no session"
    try:
        with closing(sqlite3.connect(f"{paths.database.as_uri()}?mode=ro", uri=True)) as db:
            query = "SELECT count(*) FROM sessions WHERE started_at OR requests OR tool_calls"
            return counted(db.execute(query).fetchone()[0], "session")
    except sqlite3.DatabaseError:
        return "a store that can't be read"


def _summary_patterns(folder: Path) -> list[str]:
    """A summary is known by its JSON half: `summaries` is a name that anyone might use."""
    patterns = []
    for file in folder.glob("*.json"):
        with suppress(OSError, ValueError):
            content = json.loads(file.read_bytes())
            if isinstance(content, dict) and content.keys() >= {"schema", "session", "signals"}:
                patterns += [glob.escape(file.name), glob.escape(file.stem) + ".md"]
    return patterns
