"""What stands for a session, a machine and a project once they leave this machine."""

import hmac
import os
import re
from hashlib import blake2b

from ..config import TeamSettings
from ..errors import UserError
from ..git import ask_git
from ..store.bookkeeping import name_hash
from .ledger import Ledger

SALT_VARIABLE = "CTX_STATS_TEAM_SALT"
_SHORTEST_SALT = 16

_WITH_SCHEME = re.compile(r"[a-z][\w+.-]*://(?:[^/]*@)?+([^/:]+)(?::\d*)?/(.+)", re.I)
_LIKE_SCP = re.compile(r"(?:[^/]*@(?=[^/:@]+:))?+([^/:]+):(?!//)(.+)")


def session_key(session: str) -> str:
    """With no salt, so that a new salt replaces a session's row and does not add one."""
    return key_of_hash(name_hash(session))


def key_of_hash(hashed: bytes) -> str:
    """A hash is all that the store keeps of a forgotten session."""
    return blake2b(hashed, digest_size=16, person=b"ctx-stats team").hexdigest()


def team_salt(settings: TeamSettings) -> str | None:
    given = os.environ.get(SALT_VARIABLE, "").strip()
    if 0 < len(given) < _SHORTEST_SALT:
        raise UserError(
            f"{SALT_VARIABLE} needs {_SHORTEST_SALT} characters or more. "
            "`openssl rand -hex 16` makes a salt."
        )
    return given or settings.salt


class Identity:
    def __init__(self, settings: TeamSettings, ledger: Ledger, project_label: str | None) -> None:
        """`project_label` stands for every project."""
        self._ledger, self._labels, self._label = ledger, settings.project_labels, project_label
        self._salt = team_salt(settings) or ledger.secret
        self._projects: dict[str, str] = {}
        self.machine = settings.machine_label or self._hash("machine", ledger.secret)

    def project(self, folder: str | None) -> str | None:
        if self._label or folder is None:
            return self._label
        if folder not in self._projects:
            label = self._label_of(folder)
            self._projects[folder] = label or self._hash("project", self._fingerprint(folder))
        return self._projects[folder]

    def _label_of(self, folder: str) -> str | None:
        """The longest name that fits wins."""
        for name in sorted(self._labels, key=len, reverse=True):
            path = os.path.expanduser(name).rstrip("/")
            if os.path.isabs(path):
                if folder in (path, os.path.realpath(path)):
                    return self._labels[name]
            elif folder.endswith(f"/{path}"):
                return self._labels[name]
        return None

    def _fingerprint(self, folder: str) -> str:
        """Remembered, since the folder may be deleted before its last session is sent."""
        own = name_hash(folder)
        if repository := _repository(folder):
            self._ledger.remember_repository(own, name_hash(repository))
        return (self._ledger.repository(own) or own).hex()

    def _hash(self, kind: str, name: str) -> str:
        return hmac.digest(os.fsencode(self._salt), f"{kind} {name}".encode(), "sha256").hex()[:16]


def _repository(folder: str) -> str | None:
    """Its origin comes before its first commit, which a shallow clone lacks."""
    if not os.path.exists(os.path.join(folder, ".git")):
        return None
    origin = ask_git(folder, "config", "-z", "--get", "remote.origin.url")
    if address := origin and plain_address(origin[0]):
        return address
    roots = ask_git(folder, "rev-list", "--max-parents=0", "--first-parent", "HEAD")
    return roots[0].strip() if roots else None


def plain_address(remote: str) -> str | None:
    """The same over SSH and HTTPS, whoever logs in. None for a folder on this machine."""
    found = _WITH_SCHEME.fullmatch(remote) or _LIKE_SCP.fullmatch(remote)
    return found and f"{found[1]}/{found[2].strip('/')}".lower().removesuffix(".git")
