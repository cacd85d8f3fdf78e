"""A git remote's address, in one spelling and without credentials."""

import re

from .redaction import redact

_MAX_LENGTH = 1_000  # A longer remote is not stored, so it names no project.
_WITH_SCHEME = re.compile(r"[a-z][\w+.-]*://(?:[^/]*@)?+([^/:]+)(?::\d*)?/(.+)", re.I)
_LIKE_SCP = re.compile(r"(?:[^/]*@(?=[^/:@]+:))?+([^/:]+):(?!//)(.+)")


def normalize_remote(remote: str) -> str | None:
    """Return `host/path`, the same over SSH and HTTPS, or None for a folder on this machine."""
    found = _WITH_SCHEME.fullmatch(remote) or _LIKE_SCP.fullmatch(remote)
    return found and f"{found[1]}/{found[2].strip('/')}".lower().removesuffix(".git")


def stored_remote(remote: str) -> str:
    """Return what the store keeps of a remote, or "" where a password could be left in it."""
    remote = re.split(r"[?#]", remote.strip(), maxsplit=1)[0]
    if len(remote) > _MAX_LENGTH:
        return ""
    local = remote.removeprefix("file://")
    plain = local.rstrip("/").removesuffix(".git") if local[:1] == "/" else normalize_remote(remote)
    is_safe = plain and plain.isprintable() and "@" not in plain and redact(plain) == plain
    return plain if plain and is_safe else ""
