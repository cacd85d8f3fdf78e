"""Telling one install of ctx-stats from another, even if their version numbers are equal.

Every command imports this, so it stays light.
"""

import os
import sys

from ctxstats import __version__

_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def installed_at() -> float:
    """Return when this code was installed or last updated, or 0 once it has been removed.

    An installer writes every file anew, but `git pull` writes only those that changed. So in a
    checkout, the last time that HEAD moved counts too.
    """
    written = _modified_at(__file__)
    git = os.path.join(_PACKAGE, ".git")
    if os.path.isfile(git):  # A linked worktree.
        from ctxstats.core.checkout import git_dir

        git = git_dir(_PACKAGE)
    return written and max(written, _modified_at(os.path.join(git, "logs", "HEAD")))


def build_id() -> str:
    """Return a word that changes whenever this code or its Python is upgraded."""
    return f"{__version__}-{installed_at():.6f}-{sys.hexversion:x}"


def version_numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdigit()]


def _modified_at(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except OSError:
        return 0.0
