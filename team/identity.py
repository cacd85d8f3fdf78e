"""The hashes and labels that stand for a session, a machine and a project on a team's server."""

import hmac
import os
from collections.abc import Iterable
from hashlib import blake2b

from ..core.config import TeamSettings
from ..core.errors import UserError
from ..core.git import first_commit, origin_url
from ..events.remotes import normalize_remote
from ..signals.projects import Project, is_on_windows_drive, is_windows_path, path_key
from ..store.bookkeeping import name_hash
from ..store.projects import has_git
from .sent_ledger import Ledger

SALT_VARIABLE = "CTX_STATS_TEAM_SALT"
_MIN_SALT_CHARS = 16


def session_key(session: str) -> str:
    """Return the session's key. It has no salt, so a new salt does not add a second row."""
    return key_of_hash(name_hash(session))


def key_of_hash(hashed: bytes) -> str:
    """Return the key from the hash of an id, which is all that a forgotten session leaves."""
    return blake2b(hashed, digest_size=16, person=b"ctx-stats team").hexdigest()


def team_salt(settings: TeamSettings) -> str | None:
    given = os.environ.get(SALT_VARIABLE, "").strip()
    if 0 < len(given) < _MIN_SALT_CHARS:
        raise UserError(
            f"{SALT_VARIABLE} needs {_MIN_SALT_CHARS} characters or more. "
            "`openssl rand -hex 16` makes a salt."
        )
    return given or settings.salt


class Identity:
    """Names this machine and its projects. A `label` stands for every project."""

    def __init__(
        self, settings: TeamSettings, ledger: Ledger, label: str | None, projects: Iterable[Project]
    ) -> None:
        self._ledger, self._settings, self._label = ledger, settings, label
        self._names = {each.folder: project_names(each) for each in projects}
        self._salt = team_salt(settings) or ledger.secret
        self._projects: dict[str, str] = {}
        self.machine = settings.machine_label or self._hash("machine", ledger.secret)

    def project(self, folder: str | None) -> str | None:
        if self._label or folder is None:
            return self._label
        if folder not in self._projects:
            label = team_label(self._settings, self._names.get(folder, [folder]))
            self._projects[folder] = label or self._hash("project", self._fingerprint(folder))
        return self._projects[folder]

    def _fingerprint(self, folder: str) -> str:
        """Return a hash of the folder's repository, or else of its path."""
        own = name_hash(folder)
        if repository := _repository(folder):
            # Remember it, since the folder may be deleted before its last session is sent.
            self._ledger.remember_repository(own, name_hash(repository))
        return (self._ledger.repository(own) or own).hex()

    def _hash(self, kind: str, name: str) -> str:
        return hmac.digest(os.fsencode(self._salt), f"{kind} {name}".encode(), "sha256").hex()[:16]


def project_names(project: Project) -> list[str]:
    """Return each name that `project_labels` may use for it: its folders, then its label."""
    return [*project.folders, f"/{project.label}"]


def team_label(settings: TeamSettings, folders: Iterable[str]) -> str | None:
    """Return the label of the first folder that has one. The longest name that fits wins."""
    labels = settings.project_labels
    for folder in map(path_key, folders if labels else ()):
        for name in sorted(labels, key=len, reverse=True):
            path = path_key(os.path.expanduser(name))
            if os.path.isabs(path) or is_windows_path(path):
                if folder in (path, os.path.realpath(path)):
                    return labels[name]
            elif folder.endswith(f"/{path.lower() if is_on_windows_drive(folder) else path}"):
                return labels[name]
    return None


def _repository(folder: str) -> str | None:
    """Return the repository's origin, or else its first commit (a shallow clone lacks that)."""
    if not has_git(folder):
        return None
    return normalize_remote(origin_url(folder) or "") or first_commit(folder)
