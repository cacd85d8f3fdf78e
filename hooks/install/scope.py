"""What the user chose to record: every project, some projects, or nothing.

Only `install`, `uninstall` and `runtime enable` change it. All that reads a log or takes a hook's
event without being asked to goes by it, so that recording never widens by itself.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from ctxstats.core.checkout import find_checkout
from ctxstats.core.paths import SETTINGS_BACKUPS, Paths
from msgspec import Struct
from msgspec.structs import asdict, replace

# Each question with no daemon loads the scope, so what edits settings is imported only when needed.


class Scope(Struct, frozen=True):
    everywhere: bool = False
    projects: tuple[str, ...] = ()
    """The folders that were given to `install --project`."""
    narrowed: bool = False
    """More was recorded before an `uninstall`, and sessions from then may still run our hook."""
    left: tuple[str, ...] = ()
    """Digests of the folders that were given to `uninstall --project`, which name no project."""
    stopped: bool = False
    """From `uninstall` until the next install. A script that merely went missing stops nothing."""
    installed: bool = False
    """Whether the hook's script is there. It is looked up, and not saved."""

    @property
    def never_installed(self) -> bool:
        return self == Scope()

    @property
    def is_limited(self) -> bool:
        """Whether some project is not to be recorded."""
        return self.stopped or not (self.never_installed or self.everywhere)

    @property
    def follows_folders(self) -> bool:
        """Whether logs that no hook has named are read, in the folders of a plain `import`."""
        return not (self.is_limited or self.narrowed)

    def covers(self, folder: str) -> bool:
        """Return whether sessions in this folder are to be recorded."""
        if not self.is_limited:
            return True
        return not self.stopped and bool(self._verdict(folder))

    def admits(self, folder: str, transcript: str) -> bool:
        """Return whether a session whose hook ran in this folder is to be recorded."""
        if not (self.is_limited and self.narrowed):
            return True
        if (verdict := self._verdict(folder)) is not None:
            return verdict
        # The agent may have changed to a folder outside the project in which it was started.
        return Path(transcript).parent.name in map(transcripts_folder, self.projects)

    def with_project(self, project: Path) -> "Scope":
        if os.path.realpath(project) in map(os.path.realpath, self.projects):
            return self
        left = tuple(each for each in self.left if each != _digest(project))
        return replace(self, projects=(*self.projects, str(project)), left=left)

    def without_project(self, project: Path) -> "Scope":
        real = os.path.realpath(project)
        projects = tuple(each for each in self.projects if os.path.realpath(each) != real)
        if self.everywhere:
            return replace(self, projects=projects)
        left = tuple(dict.fromkeys([*self.left, _digest(project)]))
        return replace(self, projects=projects, narrowed=True, left=left)

    def _verdict(self, folder: str) -> bool | None:
        """Go by the nearest folder that was chosen or left. None if there is no such folder."""
        chosen = set(map(os.path.realpath, self.projects))
        for each in folders_above(folder):
            # Hooks move with a project that is moved, and can be added by hand.
            if str(each) in chosen or _has_own_hooks(each):
                return True
            if _digest(each) in self.left:
                return False
        return None


UNINSTALLED = Scope(narrowed=True, stopped=True)


def load(paths: Paths) -> Scope:
    """Return the scope in force: the saved one, unless the user's own hooks were edited by hand."""
    scope = replace(_saved(paths) or _inferred(paths), installed=paths.hook_script.exists())
    is_plain = scope.everywhere and not scope.projects
    if is_plain or not scope.installed or (scope.narrowed and not scope.everywhere):
        return scope
    return replace(scope, everywhere=bool(hooked_user_settings(paths)))


def save(paths: Paths, scope: Scope) -> None:
    """Write it only if it has changed, since the file's time says from when it holds."""
    from ctxstats.core.files import write_private

    if (scope := replace(scope, installed=False)) != _saved(paths):
        fields = {name: value for name, value in asdict(scope).items() if value}
        write_private(paths.scope, json.dumps(fields, indent=2).encode() + b"\n")


def hooked_user_settings(paths: Paths) -> list[Path]:
    """Return the settings files that run our hook in every project."""
    from ctxstats.clients.claude import managed_settings
    from ctxstats.hooks.install import registration

    files = [*registration.known_files(paths), *managed_settings.managed_files()]
    return [file for file in files if not project_of(file) and registration.has_hook(file)]


def project_of(file: Path) -> Path | None:
    """Return the project whose local settings these are."""
    from ctxstats.clients.claude import settings

    project = file.parent.parent
    return project if file == settings.local_settings(project) else None


def transcripts_folder(project: str) -> str:
    """Return the name of the folder in which the client keeps a project's transcripts."""
    return re.sub(r"[^A-Za-z0-9]", "-", os.path.realpath(project))


def folders_above(folder: str) -> Iterator[Path]:
    """Yield the folder and those above it in its repository, then the main work tree."""
    if not os.path.isabs(folder) or "\0" in folder:
        return
    real = Path(os.path.realpath(folder))
    checkout = find_checkout(str(real))
    for each in (real, *real.parents):
        yield each
        if checkout and str(each) == checkout.top:
            yield Path(checkout.project)
            return


def _has_own_hooks(folder: Path) -> bool:
    """In the home folder, the project's shared settings are the user's."""
    from ctxstats.clients.claude import settings
    from ctxstats.hooks.install import registration

    shared = [] if folder == Path.home().resolve() else [folder / ".claude/settings.json"]
    return any(map(registration.has_hook, [settings.local_settings(folder), *shared]))


def _digest(folder: Path) -> str:
    return hashlib.sha256(os.fsencode(os.path.realpath(folder))).hexdigest()[:16]


def _saved(paths: Paths) -> Scope | None:
    with suppress(OSError, ValueError, msgspec.ValidationError):
        # Through json, since a folder's name need not be valid Unicode.
        return msgspec.convert(json.loads(paths.scope.read_bytes()), Scope)
    return None


def _inferred(paths: Paths) -> Scope:
    """Tell the scope from the other files, where none was saved, as by version 0.1."""
    from ctxstats.hooks.install import registration

    files = registration.registered_files(paths)
    # The runtime's hooks alone don't make a project one that was chosen.
    recording = [
        f for f in files if registration.has_hook(f) or not registration.has_runtime_hook(f)
    ]
    projects = tuple(str(project) for file in recording if (project := project_of(file)))
    everywhere = len(projects) < len(recording)
    is_wide = everywhere or (paths.hook_script.exists() and hooked_user_settings(paths))
    # Each `uninstall` of that version left a backup, or a ledger if a file was read-only.
    has_backups = any(paths.backups.glob(SETTINGS_BACKUPS))
    stopped = not paths.hook_script.exists() and bool(has_backups or files)
    return Scope(everywhere, projects, narrowed=has_backups and not is_wide, stopped=stopped)
