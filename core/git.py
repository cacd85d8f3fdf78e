"""Running git without taking a lock, using the network or running anyone's program."""

import os
import subprocess
from collections.abc import Mapping

from ctxstats.core.paths import absolute_folders

_SECONDS = 3
_GUARDS = {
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
    """Raises as `subprocess.run` does. One that reads the work tree also needs its filters off."""
    path = os.pathsep.join(absolute_folders(os.get_exec_path(env))) or os.defpath
    done = subprocess.run(
        ["git", "-C", folder, *_NO_PROGRAMS, *words],
        env={**env, **_GUARDS, "PATH": path, "GIT_ALLOW_PROTOCOL": protocols},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=timeout,
        check=True,
    )
    return os.fsdecode(done.stdout)


def query_git(folder: str, *words: str) -> list[str] | None:
    """The NUL-separated parts of the answer, or None if git is missing, fails or takes too long."""
    # Inside a git hook, GIT_DIR and its kin would point at another repository.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        answer = run_git(folder, *_NOT_BARE, *words, env=inherited, timeout=_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return None
    return [part for part in answer.split("\0") if part]


def list_files(folder: str) -> list[str] | None:
    """Those that git tracks or would, by their paths from `folder`."""
    listed = query_git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    # Git checks a path as it is added, so an index that came in an archive can name any file.
    return listed and [path for path in listed if path[0] != "/" and "/../" not in f"/{path}/"]


def origin_url(folder: str) -> str | None:
    """Return the address of the remote `origin` as it is written, which may hold a password."""
    found = query_git(folder, "config", "-z", "--get", "remote.origin.url")
    return found[0] if found else None


def first_commit(folder: str) -> str | None:
    found = query_git(folder, "rev-list", "--max-parents=0", "--first-parent", "HEAD")
    return found[0].strip() if found else None
