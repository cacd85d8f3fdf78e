"""A session's restrictions, for an answer that the daemon's process gives.

That process sees neither the client's command line nor its environment. The one that answers a
session's start does, and leaves a note.
"""

import json
import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from ctxstats.core.errors import UserError
from ctxstats.hooks.install import settings
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.permissions import Permissions, known
from ctxstats.runtime.permissions.callers import Caller
from ctxstats.runtime.permissions.guards import guards_in
from ctxstats.runtime.permissions.launch import Launch
from ctxstats.runtime.permissions.process import find_client
from ctxstats.runtime.permissions.sources import is_json
from ctxstats.runtime.site import Site
from msgspec.structs import replace

_KEPT_KEYS = (known.READ_SETTINGS | known.READ_DEFINITION_KEYS) - {"env", "hooks"}


def note_launch(occasion: Occasion, folder: Path) -> None:
    """Call it from a hook's own process."""
    _, launch = find_client(Path(os.path.realpath(folder)))
    launch = replace(
        launch,
        config_folder=str(settings.user_settings().parent),
        settings=tuple(_storable(given) for given in launch.settings),
        agents=tuple(_storable(given, is_agents=True) for given in launch.agents),
    )
    # Through json, since a folder's name need not be valid Unicode.
    text = json.dumps(msgspec.structs.asdict(launch), default=str)
    row = (occasion.question.session, occasion.now, text)
    with occasion.site.db() as db:
        db.execute("INSERT OR REPLACE INTO launches VALUES (?, ?, ?)", row)


def permissions_of(occasion: Occasion) -> Permissions | None:
    """None if its start was missed, since its command line may deny anything.

    Settings files are read afresh, so a new rule holds at once.
    """
    launch = _noted(occasion.site, "WHERE session = ?", occasion.question.session)
    return Permissions.load(occasion.site, launch, _caller(occasion)) if launch else None


def likely_permissions(occasion: Occasion) -> Permissions:
    """Return the session's permissions, or else those of its files. Good enough for advice."""
    return permissions_of(occasion) or Permissions.load(occasion.site, caller=_caller(occasion))


def latest_launch(site: Site) -> Launch | None:
    """Return how the project's latest session was started, if that is known."""
    with suppress(OSError, sqlite3.Error, UserError):
        if site.database.exists():
            return _noted(site, "ORDER BY at DESC LIMIT 1")
    return None


def _caller(occasion: Occasion) -> Caller:
    question = occasion.question
    return Caller(question.session, question.agent_type, question.mode, question.cwd)


def _noted(site: Site, clause: str, *values: str) -> Launch | None:
    with site.db() as db:
        row = db.execute(f"SELECT launch FROM launches {clause}", values).fetchone()
    noted = json.loads(row[0]) if row else {}
    # A note with other fields is another release's, and may lack a restriction.
    if noted.keys() != set(Launch.__struct_fields__):
        return None
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in noted.items()}
    return Launch(Path(fields.pop("folder")), **fields)


def _storable(given: str, is_agents: bool = False) -> str:
    """Return a flag's value without what we must not keep: JSON can hold keys and prompts."""
    if not is_json(given):
        return given
    try:
        values = settings.parse(given)
        if is_agents:
            return json.dumps({name: _restrictions(each) for name, each in values.items()})
        return json.dumps(_restrictions(values))
    except ValueError:
        return "{"  # As unreadable as they were.


def _restrictions(given: object) -> dict[str, object]:
    values = msgspec.convert(given, dict[str, object])
    guards = guards_in(values.get("hooks"))
    groups = [{"matcher": each.matcher, "hooks": [{"if": each.condition}]} for each in guards]
    kept = {key: value if key in _KEPT_KEYS else None for key, value in values.items()}
    return kept | {"hooks": {"PreToolUse": groups}}
