"""Where this install keeps its files, and which build it is.

Every command imports this first, so it needs only what Python has already loaded: no `pathlib`.
"""

import os
import sys

from .. import __version__

HOOK_SCRIPT = "record.sh"
_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def own_folders(*, default: bool = False) -> tuple[str, str]:
    """Return the state folder and the config folder. With `default`, ignore CTX_STATS_HOME."""
    if not default and (moved := os.environ.get("CTX_STATS_HOME")):
        folder = os.path.abspath(os.path.expanduser(moved))
    elif sys.platform == "darwin":
        folder = _in_home("Library/Application Support/ctx-stats")
    else:
        data, config = xdg("XDG_DATA_HOME", ".local/share"), xdg("XDG_CONFIG_HOME", ".config")
        return f"{data}/ctx-stats", f"{config}/ctx-stats"
    return folder, folder


def xdg(variable: str, default: str) -> str:
    """Return the folder that an XDG variable names, or else `default` in the home folder."""
    value = os.environ.get(variable, "")
    return value if os.path.isabs(value) else _in_home(default)


def installed_at() -> float:
    """Return when this code was installed or last updated, or 0 once it has been removed."""
    written = _modified_at(__file__)
    # `git pull` writes only the files that changed, so the last move of HEAD counts too.
    git = os.path.join(_PACKAGE, ".git")
    if named := _read(git).removeprefix("gitdir: ").strip():  # A linked worktree.
        git = os.path.join(_PACKAGE, named)
    return written and max(written, _modified_at(f"{git}/logs/HEAD"))


def build_id() -> str:
    """Return a word that changes whenever this code or its Python is upgraded."""
    return f"{__version__}-{installed_at():.6f}-{sys.hexversion:x}"


def scripts_are_stale() -> bool:
    """Return whether another build wrote the installed scripts, and we may rewrite them."""
    try:
        state = own_folders()[0]
        script = f"{state}/{HOOK_SCRIPT}"
        # Under sudo we would write files that the user's hooks can't read.
        may_write = os.stat(script).st_uid == os.geteuid() and os.access(state, os.W_OK)
    except (OSError, RuntimeError):
        return False
    return may_write and f" {build_id()}\n" not in _read(script)


def _in_home(name: str) -> str:
    if (path := os.path.expanduser(f"~/{name}")).startswith("~"):
        raise RuntimeError("Could not determine home directory.")
    return path


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def _modified_at(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except OSError:
        return 0.0
