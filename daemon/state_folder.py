"""Looking after the state folder: deleting leftover private data, and checking its file system."""

import os
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection

from ..core.errors import UserError
from ..core.files import DRAFT_SUFFIX, remove_matching
from ..core.paths import DAMAGED_STORES, RECOVERY_FILES, SETTINGS_BACKUPS, Paths
from ..hooks.install import scope
from ..store import bookkeeping

_NETWORK_TYPES = ("nfs", "cifs", "smb", "afpfs", "9p", "fuse.sshfs", "ceph", "lustre")
_DRAFT_SECONDS = 3600  # A younger draft of a report may still be in use.


def remove_leftovers(paths: Paths) -> None:
    """Delete what a killed recovery or a killed `emit` left. The caller holds the writer's lock."""
    with suppress(OSError):
        remove_matching(paths.recovering, RECOVERY_FILES)
    remove_report_drafts(paths, older_than=_DRAFT_SECONDS)


def remove_report_drafts(paths: Paths, older_than: float) -> None:
    for draft in paths.state.glob(f".report-*{DRAFT_SUFFIX}"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime >= older_than:
                draft.unlink()


def save_initial_scope(paths: Paths, db: Connection) -> None:
    """Save the scope if none is saved, then delete the backups from which it was inferred."""
    if not paths.scope.exists():
        found = scope.load(paths)
        # A hooked session with no hook script means that there was an `uninstall`.
        if found.never_installed and bookkeeping.hooked_transcripts(db):
            found = scope.UNINSTALLED
        scope.save(paths, found)
    remove_backups(paths)


def remove_backups(paths: Paths) -> None:
    """Delete the copies of the settings that version 0.1 kept, with any key in them."""
    with suppress(OSError):
        remove_matching(paths.backups, [SETTINGS_BACKUPS])


def damaged_stores(paths: Paths) -> list[Path]:
    return sorted(paths.state.glob(DAMAGED_STORES))


def network_warning(folder: Path) -> UserError | None:
    """Return a warning if the folder is on a network file system, where SQLite's WAL corrupts."""
    mounts = _mounts()
    real = Path(os.path.realpath(folder))
    kind = next((mounts[str(p)] for p in (real, *real.parents) if str(p) in mounts), "")
    if not kind.startswith(_NETWORK_TYPES):
        return None
    return UserError(
        f"{folder} is on a network file system ({kind}), where the store can be corrupted.",
        "Set CTX_STATS_HOME to a folder on a local disk, and run `ctx-stats install` again.",
    )


def _mounts() -> dict[str, str]:
    """Return the file system type of each mount point."""
    try:
        if os.path.exists("/proc/mounts"):
            rows = map(str.split, os.fsdecode(Path("/proc/mounts").read_bytes()).splitlines())
            return {row[1].replace("\\040", " "): row[2] for row in rows if len(row) > 2}
        listing = subprocess.run(["/sbin/mount"], capture_output=True, timeout=5, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return {}
    return dict(re.findall(r"(?m)^(?>.*? on (?=/))(.*) \((\w+)", os.fsdecode(listing.stdout)))
