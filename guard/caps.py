"""The caps that the user has set. They are in the state folder, out of any repository's reach."""

import json
import os
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ..core.errors import UserError
from ..core.files import write_private
from ..core.paths import Paths
from ..core.userfiles import parse_json, read_settings_text
from ..hooks.install.scope import folders_above

OFF_VARIABLE = "CTX_STATS_GUARD"
"""Setting this variable to `off` leaves one session unguarded."""
EVERYWHERE = ""
"""In place of a project's folder, for the caps of every project that has none of its own."""
DEFAULT_WARN_TOKENS = 100_000


class Caps(Struct, frozen=True, forbid_unknown_fields=True):
    max_cost_usd: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    max_limit_share: Annotated[float, Meta(gt=0, le=1)] | None = None
    max_subagents: Annotated[int, Meta(ge=0)] | None = None
    warn_tokens: Annotated[int, Meta(ge=0)] = DEFAULT_WARN_TOKENS
    """The smallest cold cache to warn of. 0 turns the warning off."""


def load(paths: Paths) -> dict[str, Caps]:
    """Return the caps by project."""
    if not os.path.exists(paths.guard_caps):
        return {}
    fix = "Correct it, or run `ctx-stats guard disable` and enable the guard again."
    try:
        # Not with msgspec's decoder, since a folder's name need not be valid Unicode.
        caps = msgspec.convert(parse_json(read_settings_text(paths.guard_caps)), dict[str, Caps])
    except ValueError as error:
        raise UserError(f"{paths.guard_caps} can't be read ({error}).", fix) from error
    for project in caps:
        if project not in (EVERYWHERE, os.path.abspath(project)):
            raise UserError(f"{paths.guard_caps}: {project!r} is not a plain, full path.", fix)
    return caps


def save(paths: Paths, caps: dict[str, Caps]) -> None:
    if caps:
        text = json.dumps(msgspec.to_builtins(caps), indent=2)
        write_private(paths.guard_caps, text.encode() + b"\n")
    else:
        paths.guard_caps.unlink(missing_ok=True)


def of_project(caps: dict[str, Caps], project: str) -> Caps:
    """Return a project's own caps or, if it has none, the user's."""
    return caps.get(project) or caps.get(EVERYWHERE) or Caps()


def project_for(caps: dict[str, Caps], folder: str) -> str | None:
    """Return the project whose caps apply in a folder, or None if it is not guarded."""
    candidates = [*map(str, folders_above(folder)), EVERYWHERE]
    return next((each for each in candidates if each in caps), None)
