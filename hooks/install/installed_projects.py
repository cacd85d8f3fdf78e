"""Finding the projects that have our hooks, where the record of them is lost or out of date."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from ...clients.claude import settings
from ...clients.claude.locations import claude_config_dirs
from ...core.paths import Paths
from . import mcp_entry, registration, scope
from .scope import Scope
from .script_files import hook_command

_TRANSCRIPTS_PER_FOLDER = 10
_OPENING_LINES = 20
_MAX_LINE_BYTES = 100_000
_CWD = re.compile(rb'"cwd": ?("(?:[^"\\]|\\.){1,4096}")')


def chosen_scope(paths: Paths) -> Scope:
    """Return the scope to report or repair, adding the projects whose settings have our hook."""
    found = scope.load(paths)
    if found.everywhere:
        return found
    if found.never_installed and scope.hooked_user_settings(paths):
        return replace(found, everywhere=True)
    # Where a scope is known, a cloned repository must not join it by bringing a hook like ours.
    is_lost = not (found.projects or found.narrowed)
    for project in hooked_projects(paths, of_any_install=is_lost):
        found = found.with_project(project)
    return found


def is_first_install(paths: Paths, found: Scope) -> bool:
    """Return whether there is no scope to keep.

    A script with a store is an install whose projects were not found, as when they were deleted.
    """
    return found.is_empty and not (found.installed and paths.database.exists())


def repair_command(found: Scope, project: Path | None = None) -> str:
    """Return an `install` command that repairs the scripts, or this project, and widens nothing."""
    if found.everywhere or not (found.projects or found.installed):
        return "ctx-stats install"
    folder = str(project) if project else next(filter(os.path.isdir, found.projects), None)
    return f"ctx-stats install --project {shlex.quote(folder) if folder else 'FOLDER'}"


def hooked_projects(paths: Paths, *, of_any_install: bool = False) -> list[Path]:
    """Return the projects whose local settings run our hook, among all that the client knows."""
    command = None if of_any_install else hook_command(paths)
    # Read the default state folder's list too, since CTX_STATS_HOME may be new.
    default = Paths.from_environment(default=True)
    files = [*registration.registered_files(paths), *registration.registered_files(default)]
    folders = [str(project) for file in files if (project := scope.project_of(file))]
    folders += [os.getcwd(), *mcp_entry.client_projects(), *_folders_in_transcripts()]
    above = dict.fromkeys(each for f in dict.fromkeys(folders) for each in scope.folders_above(f))
    return [p for p in above if registration.has_hook(settings.local_settings(p), command)]


def _folders_in_transcripts() -> Iterator[str]:
    """Yield the working folders of some sessions of each project, read from their transcripts."""
    for folder in claude_config_dirs()[0].glob("projects/*/"):
        transcripts = islice(folder.glob("*.jsonl"), _TRANSCRIPTS_PER_FOLDER)
        yield from filter(None, map(_working_folder, filter(os.path.isfile, transcripts)))


def _working_folder(transcript: Path) -> str | None:
    with suppress(OSError, ValueError), transcript.open("rb") as file:
        for _ in range(_OPENING_LINES):
            if found := _CWD.search(file.readline(_MAX_LINE_BYTES)):
                return os.fsdecode(os.fsencode(json.loads(found[1])))
    return None
