"""A session's permission rules, for an answer that the daemon's process gives.

That process sees neither the client's command line nor its environment. The one that answers a
session's start does, and leaves a note.
"""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ...hooks import settings
from ..occasion import Occasion
from . import Permissions
from .launch import Launch, arguments_of

_SHELLS = ("sh", "bash", "dash", "zsh")
_MOST_SHELLS = 5


def note_launch(occasion: Occasion, folder: Path) -> None:
    """Call it from a hook's own process."""
    launch = Launch.of(Path(os.path.realpath(folder)), _client_arguments())
    own = (str(settings.user_settings()),) if "user" in launch.sources else ()
    launch = replace(launch, settings=(*own, *map(_only_rules, launch.settings)))
    # Through json, since a folder's name need not be valid Unicode.
    text = json.dumps(msgspec.structs.asdict(launch), default=str)
    row = (occasion.question.session, occasion.now, text)
    with occasion.site.db() as db:
        db.execute("INSERT OR REPLACE INTO launches VALUES (?, ?, ?)", row)


def permissions_of(occasion: Occasion) -> Permissions | None:
    """None if its start was missed, since its command line may deny anything.

    Settings files are read afresh, so a new rule holds at once.
    """
    query = "SELECT launch FROM launches WHERE session = ?"
    with occasion.site.db() as db:
        row = db.execute(query, (occasion.question.session,)).fetchone()
    if row is None:
        return None
    noted = json.loads(row[0])
    folder = Path(noted.pop("folder"))
    launch = Launch(folder, **{name: tuple(words) for name, words in noted.items()})
    return Permissions.load(occasion.site, launch)


def _only_rules(given: str) -> str:
    """Settings on a command line can hold keys, which we must not keep."""
    if not given.lstrip().startswith("{"):
        return given
    try:
        return json.dumps({"permissions": settings.parse(given).get("permissions")})
    except settings.InvalidSettingsError:
        return "{"  # As unreadable as they were.


def _client_arguments() -> list[str]:
    """The client is the nearest process above us that is not a shell."""
    pid = os.getppid()
    for _ in range(_MOST_SHELLS):
        arguments = arguments_of(pid)
        program = "".join(arguments[:1]).partition(" ")[0]
        if os.path.basename(program) not in _SHELLS:
            return arguments
        pid = _parent_of(pid)
    return []


def _parent_of(pid: int) -> int:
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        ps = ["/bin/ps", "-o", "ppid=", "-p", str(pid)]
        return int(subprocess.check_output(ps, stdin=subprocess.DEVNULL, timeout=5))
    return 0
