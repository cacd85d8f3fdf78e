"""Reading the projects from the store, and the user's choices about them from their file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from sqlite3 import Connection

import msgspec

from ..core.errors import UserError
from ..core.paths import Paths
from ..signals.projects import Place, Project, ProjectChoices, last_name
from .bookkeeping import read_note
from .filters import IS_SESSION

# The note that holds the `GroupingInputs`. Dropping it has the sessions grouped again.
PROJECTS_GROUPED = "projects_identified"
ANY_NAME = "*"  # Every forgotten project has this name too, since no pattern can match a hash.

decode_place = msgspec.json.Decoder(Place).decode

# A session that has not been recomputed yet has no place, so its own folder is used meanwhile.
_PLACES = f"""
SELECT project, project_label, place FROM sessions
WHERE number IN (SELECT min(number) FROM sessions WHERE place NOTNULL GROUP BY place)
UNION ALL
SELECT DISTINCT project, NULL, json_object('folder', project, 'cwd', coalesce(cwd, ''))
FROM sessions s WHERE place ISNULL AND project NOTNULL AND {IS_SESSION}
"""


class GroupingInputs(msgspec.Struct):
    """What the projects depended on, besides the places, when they were last grouped."""

    choices: str  # The `choices_stamp`.
    exists: dict[str, bool]  # Whether each clone existed. One that goes is joined to another.


def known_projects(db: Connection) -> list[Project]:
    projects: dict[str, Project] = {}
    for folder, label, place in db.execute(_PLACES):
        if folder not in projects:
            projects[folder] = Project(folder, last_name(folder) or folder)
        projects[folder].label = label or projects[folder].label
        projects[folder].places.append(decode_place(place))
    return [projects[folder] for folder in sorted(projects)]


def project_labels(db: Connection) -> dict[str, str]:
    query = "SELECT DISTINCT project, project_label FROM sessions WHERE project_label NOTNULL"
    return dict(db.execute(query))


def is_grouping_current(db: Connection, paths: Paths) -> bool:
    if not (note := read_note(db, PROJECTS_GROUPED)):
        return False
    then = msgspec.json.decode(note, type=GroupingInputs)
    return then.choices == choices_stamp(paths) and all(
        has_git(folder) == existed for folder, existed in then.exists.items()
    )


def name_marker(name: str, mark: str = "") -> str:
    """Return what is hashed to say that a forgotten project had this name and remote or commit."""
    return f"named {name}/{mark}"


def has_git(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


def choices_stamp(paths: Paths) -> str:
    """Return a string that changes whenever the file of the user's choices does."""
    try:
        found = paths.project_choices.stat()
    except OSError:
        return ""
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns}"


def load_choices(paths: Paths) -> ProjectChoices:
    from ..core.userfiles import MAX_SETTINGS_BYTES, read_user_text

    file = paths.project_choices
    if not file.exists():
        return ProjectChoices()
    try:
        return msgspec.json.decode(read_user_text(file, MAX_SETTINGS_BYTES), type=ProjectChoices)
    except (msgspec.DecodeError, RecursionError) as error:
        fix = "Fix it, or delete it and join and rename your projects again."
        raise UserError(f"{file} is damaged ({error}).", fix) from error


@contextmanager
def changing_choices(paths: Paths) -> Iterator[ProjectChoices]:
    """Lock, yield and save the user's choices. Their own file keeps them safe from a bad store."""
    from ..core.files import remove_with_drafts, sync_to_disk, write_private
    from ..core.locks import FileLock
    from ..core.userfiles import MAX_SETTINGS_BYTES

    paths.create()
    with FileLock.on_folder(paths.state) as lock:
        lock.acquire()
        choices = load_choices(paths)
        yield choices
        content = msgspec.json.format(msgspec.json.encode(choices))
        if len(content) > MAX_SETTINGS_BYTES:
            raise UserError(f"{paths.project_choices} is full. Undo some joins or names first.")
        if choices == ProjectChoices():
            remove_with_drafts(paths.project_choices)
        else:
            write_private(paths.project_choices, content)
        sync_to_disk(paths.state)
