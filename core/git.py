"""Running git without taking a lock, using the network or running anyone's program."""

import os
import subprocess
from collections.abc import Mapping

from .paths import absolute_folders

_QUERY_SECONDS = 3
_SAFE_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    # A partial clone would fetch what it lacks, through a helper that its config names.
    "GIT_NO_LAZY_FETCH": "1",
}
_NO_PROGRAMS = (
    *("--no-pager", "-c", "core.fsmonitor=", "-c", "log.showSignature=false"),
    *("-c", f"core.hooksPath={os.devnull}"),
)
# A clone brings no config of its own, but it can hold a bare repository that has one.
_NOT_BARE = ("-c", "safe.bareRepository=explicit")


def run_git(
    folder: str | os.PathLike[str],
    *words: str | os.PathLike[str],
    env: Mapping[str, str],
    protocols: str = "",
    timeout: float | None = None,
) -> str:
    """Run git in `folder` and return its output. Raises as `subprocess.run` does.

    For a command that reads the work tree, the caller must also turn git's filters off.
    """
    path = os.pathsep.join(absolute_folders(os.get_exec_path(env))) or os.defpath
    done = subprocess.run(
        ["git", "-C", folder, *_NO_PROGRAMS, *words],
        env={**env, **_SAFE_ENVIRONMENT, "PATH": path, "GIT_ALLOW_PROTOCOL": protocols},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=timeout,
        check=True,
    )
    return os.fsdecode(done.stdout)


def query_git(folder: str, *words: str) -> list[str] | None:
    """Return git's output split at NULs, or None if git is missing, fails or takes too long."""
    # Inside a git hook, GIT_DIR and similar variables would point at another repository.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        output = run_git(folder, *_NOT_BARE, *words, env=inherited, timeout=_QUERY_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return None
    return [part for part in output.split("\0") if part]


def list_files(folder: str) -> list[str] | None:
    """Return the tracked and the unignored files, relative to `folder`."""
    listed = query_git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    # Git checks a path only as it is added, so an index from an archive can name any file.
    return listed and [path for path in listed if path[0] != "/" and "/../" not in f"/{path}/"]


def origin_url(folder: str) -> str | None:
    """Return the address of the remote `origin` as it is written, which may hold a password."""
    found = query_git(folder, "config", "-z", "--get", "remote.origin.url")
    return found[0] if found else None


def first_commit(folder: str) -> str | None:
    found = query_git(folder, "rev-list", "--max-parents=0", "--first-parent", "HEAD")
    return found[0].strip() if found else None
