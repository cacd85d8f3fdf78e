"""Reads the one setting of Codex that advice is given on: the size at which it compacts."""

from collections.abc import Collection
from contextlib import suppress

from msgspec import Struct, field

from ...core.errors import UserError
from ...core.userfiles import read_toml
from ...events.changes import CODEX_SETTING, MAX_TOKENS, Change
from .locations import CONFIG_FILE, codex_home


class _Profile(Struct):
    limit: int = field(default=0, name=CODEX_SETTING)


class _Config(_Profile):
    profile: str = ""
    profiles: dict[str, _Profile] = {}


def changes_in_force(_projects: Collection[str]) -> dict[str | None, list[Change]]:
    """Return the change that config.toml makes for all projects, if it is valid and makes one."""
    with suppress(UserError):
        config = read_toml(codex_home() / CONFIG_FILE, _Config)
        limit = config.profiles.get(config.profile, config).limit or config.limit
        if 0 < limit <= MAX_TOKENS:
            return {None: [Change.compacting_at(limit)]}
    return {}
