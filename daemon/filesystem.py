"""Telling whether the state folder is on a network file system, where SQLite's WAL corrupts."""

import os
import re
import subprocess
from pathlib import Path

from ctxstats.core.errors import UserError

_NETWORK_TYPES = ("nfs", "cifs", "smb", "afpfs", "9p", "fuse.sshfs", "ceph", "lustre")


def network_warning(folder: Path) -> UserError | None:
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
    """The type of each mount point."""
    try:
        if os.path.exists("/proc/mounts"):
            rows = [
                line.split() for line in os.fsdecode(Path("/proc/mounts").read_bytes()).splitlines()
            ]
            return {row[1].replace("\\040", " "): row[2] for row in rows if len(row) > 2}
        listing = subprocess.run(["/sbin/mount"], capture_output=True, timeout=5, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return {}
    return dict(re.findall(r"(?m)^(?>.*? on (?=/))(.*) \((\w+)", os.fsdecode(listing.stdout)))
