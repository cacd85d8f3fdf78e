"""Find out which agent makes a call, and in which mode. The client tells only hooks that.

So answer.sh writes a note before each call of our tools, and for each skill that is used. The notes
hold a session id, a mode, a folder and names, and are deleted within 30 days.
"""

import json
import re
import time
from collections.abc import Collection
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...core.files import write_private
from ...core.paths import Paths
from ...events.measures import content_hash

_ID = re.compile(r"[\w-]{1,200}", re.ASCII)
_SESSION = re.compile(r'"session": ?"([^"]*)"')
_RETENTION_SECONDS = 30 * 24 * 3600
_UNSEEN = (
    "the runtime's hook did not see this call, so the agent's restrictions and mode are unknown "
    "(`ctx-stats doctor` tells if hooks are off or out of date)"
)


class Caller(Struct, frozen=True):
    session: str = ""
    agent: str = ""  # The name of the agent's definition, if it has one.
    mode: str = ""  # The current permission mode. Empty if only the one at the start is known.
    cwd: str = ""
    problem: str = ""  # Why the caller is unknown.


def take_caller(paths: Paths, call: str) -> Caller:
    """Return the caller that the hook noted for a call's id, and delete the note."""
    with suppress(OSError, ValueError):
        if _ID.fullmatch(call):
            note = paths.runtime / f"call-{call}"
            text = note.read_bytes().decode(errors="surrogateescape")
            note.unlink(missing_ok=True)
            caller = msgspec.convert(json.loads(text.rstrip().rpartition("\n")[2]), Caller)
            return caller if caller.mode else replace(caller, problem=_UNSEEN)
    return Caller(problem=_UNSEEN)


def skills_of(paths: Paths, session: str) -> list[str]:
    """Return the skills that a session has used. Their restrictions last until it ends."""
    if not _ID.fullmatch(session):
        return []
    text = ""
    for note in (f"skills-{session}", _forgotten_skills_file(session)):
        with suppress(FileNotFoundError):
            text += (paths.runtime / note).read_text("utf-8", "replace")
    return [name or "unnamed" for name in dict.fromkeys(text.splitlines())]


def forget_notes(paths: Paths, sessions: Collection[str]) -> None:
    for session in filter(_ID.fullmatch, sessions):
        if (note := paths.runtime / f"skills-{session}").exists():
            # It may still be running, and forgetting it must not lift a skill's restrictions.
            write_private(paths.runtime / _forgotten_skills_file(session), b"(forgotten)\n")
            note.unlink(missing_ok=True)
    for note in paths.runtime.glob("call-*"):
        with suppress(FileNotFoundError):
            if any(name in sessions for name in _SESSION.findall(note.read_text("latin-1"))):
                note.unlink()


def _forgotten_skills_file(session: str) -> str:
    return f"skills-{content_hash(session)}"


def remove_old_notes(paths: Paths) -> None:
    """Delete the notes of calls that the client refused, and of sessions that are long over."""
    for note in (*paths.runtime.glob("call-*"), *paths.runtime.glob("skills-*")):
        with suppress(OSError):
            if time.time() - note.stat().st_mtime > _RETENTION_SECONDS:
                note.unlink()
