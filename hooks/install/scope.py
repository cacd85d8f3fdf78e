"""What the user chose to record: every project, some projects, or nothing.

Only `install`, `uninstall` and `runtime enable` change it. All automatic recording obeys it, so
that recording never widens by itself.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from ...core.checkout import find_checkout
from ...core.paths import SETTINGS_BACKUPS, Paths

# Every question with no daemon loads the scope, so the settings' modules are imported late.


class Scope(Struct, frozen=True):
    """The projects to record. The fields are the keys of `scope.json`."""

    everywhere: bool = False
    projects: tuple[str, ...] = ()  # The folders given to `install --project`.
    narrowed: bool = False  # More was recorded before, and those sessions may still run our hook.
    left: tuple[str, ...] = ()  # The folders given to `uninstall --project`, hashed for privacy.
    stopped: bool = False  # Set by `uninstall`, but not if the script merely went missing.
    installed: bool = False  # Whether the hook's script is there. It is looked up, and not saved.

    @property
    def never_installed(self) -> bool:
        return self == Scope()

    @property
    def is_empty(self) -> bool:
        return not (self.everywhere or self.projects)

    @property
    def is_limited(self) -> bool:
        """Whether some project is not to be recorded."""
        return self.stopped or not (self.never_installed or self.everywhere)

    @property
    def follows_folders(self) -> bool:
        """Whether the clients' log folders are read, including logs that no hook has named."""
        return not (self.is_limited or self.narrowed)

    def covers(self, folder: str) -> bool:
        """Return whether sessions in this folder are to be recorded."""
        if not self.is_limited:
            return True
        return not self.stopped and bool(self._nearest_choice(folder))

    def admits(self, folder: str, transcript: str) -> bool:
        """Return whether a session whose hook ran in this folder is to be recorded."""
        if not (self.is_limited and self.narrowed):
            return True
        if (choice := self._nearest_choice(folder)) is not None:
            return choice
        # The agent may have changed to a folder outside the project in which it was started.
        return Path(transcript).parent.name in map(transcripts_folder, self.projects)

    def with_project(self, project: Path) -> "Scope":
        if os.path.realpath(project) in map(os.path.realpath, self.projects):
            return self
        left = tuple(each for each in self.left if each != _folder_hash(project))
        return replace(self, projects=(*self.projects, str(project)), left=left)

    def without_project(self, project: Path) -> "Scope":
        real = os.path.realpath(project)
        projects = tuple(each for each in self.projects if os.path.realpath(each) != real)
        if self.everywhere:
            return replace(self, projects=projects)
        left = tuple(dict.fromkeys([*self.left, _folder_hash(project)]))
        return replace(self, projects=projects, narrowed=True, left=left)

    def _nearest_choice(self, folder: str) -> bool | None:
        """Return whether the nearest listed folder was chosen or left, or None if there is none."""
        chosen = set(map(os.path.realpath, self.projects))
        for each in folders_above(folder):
            # Hooks move with a project that is moved, and can be added by hand.
            if str(each) in chosen or _has_own_hooks(each):
                return True
            if _folder_hash(each) in self.left:
                return False
        return None


UNINSTALLED = Scope(narrowed=True, stopped=True)


def load(paths: Paths) -> Scope:
    """Return the scope in force: the saved one, unless the user's own hooks were edited by hand."""
    scope = replace(_read_saved(paths) or _infer(paths), installed=paths.hook_script.exists())
    is_plain = scope.everywhere and not scope.projects
    if is_plain or not scope.installed or (scope.narrowed and not scope.everywhere):
        return scope
    # Codex's hooks are in the user's file whatever was chosen, so they never widen the scope.
    is_kept = scope.everywhere and bool(hooked_codex_files(paths))
    return replace(scope, everywhere=is_kept or bool(hooked_user_settings(paths)))


def save(paths: Paths, scope: Scope) -> None:
    """Save the scope if it has changed. The file's mtime says since when it applies."""
    from ...core.files import write_private

    if (scope := replace(scope, installed=False)) != _read_saved(paths):
        fields = {name: value for name, value in asdict(scope).items() if value}
        write_private(paths.scope, json.dumps(fields, indent=2).encode() + b"\n")


def hooked_user_settings(paths: Paths) -> list[Path]:
    """Return the settings files that run our hook in every project."""
    from ...clients.claude import managed_settings
    from . import registration

    files = [*registration.known_files(paths), *managed_settings.managed_files()]
    return [file for file in files if not project_of(file) and registration.has_hook(file)]


def hooked_codex_files(paths: Paths) -> list[Path]:
    from . import registration

    return list(filter(registration.has_hook, registration.known_codex_files(paths)))


def project_of(file: Path) -> Path | None:
    """Return the project whose local settings these are."""
    from ...clients.claude import settings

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
    """Return whether the project's settings have our hook. The user's own file does not count."""
    from ...clients.claude import settings
    from . import registration

    shared = [] if folder == Path.home().resolve() else [folder / ".claude/settings.json"]
    return any(map(registration.has_hook, [settings.local_settings(folder), *shared]))


def _folder_hash(folder: Path) -> str:
    return hashlib.sha256(os.fsencode(os.path.realpath(folder))).hexdigest()[:16]


def _read_saved(paths: Paths) -> Scope | None:
    with suppress(OSError, ValueError, RecursionError):
        # Through json, since a folder's name need not be valid Unicode.
        return msgspec.convert(json.loads(paths.scope.read_bytes()), Scope)
    return None


def _infer(paths: Paths) -> Scope:
    """Infer the scope from the other files, for version 0.1, which saved none."""
    from . import registration

    files = registration.registered_files(paths)
    # The runtime's hooks alone don't make a project one that was chosen.
    recording = [
        f for f in files if registration.has_hook(f) or not registration.has_runtime_hook(f)
    ]
    projects = tuple(str(project) for file in recording if (project := project_of(file)))
    everywhere = len(projects) < len(recording)
    is_wide = everywhere or (paths.hook_script.exists() and hooked_user_settings(paths))
    # Each `uninstall` of that version left a backup, or `registered.json` if a file was read-only.
    has_backups = any(paths.backups.glob(SETTINGS_BACKUPS))
    stopped = not paths.hook_script.exists() and bool(has_backups or files)
    return Scope(everywhere, projects, narrowed=has_backups and not is_wide, stopped=stopped)
