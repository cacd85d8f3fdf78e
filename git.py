"""Asking git a question without taking a lock, using the network or running anyone's program."""

import os
import subprocess

_SECONDS = 3
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    # A partial clone would fetch what it lacks, through a helper that its config names.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
}
_NO_PROGRAMS = ("--no-pager", "-c", "core.fsmonitor=", "-c", "log.showSignature=false")


def ask_git(folder: str, *words: str) -> list[str] | None:
    """The NUL-separated parts of the answer, or None if git is missing, fails or takes too long."""
    # Inside a git hook, GIT_DIR and its kin would point at another repository.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", "-C", folder, *_NO_PROGRAMS, *words],
            env=inherited | _ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return [part for part in os.fsdecode(done.stdout).split("\0") if part]
