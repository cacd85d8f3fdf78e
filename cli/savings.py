"""The user's set-up as advice needs it: the changes in force, and the names that switches take."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from ..clients.registry import CLIENTS
from ..core.errors import UserError
from ..events.changes import Change, Lever

if TYPE_CHECKING:
    from ..bench.fixing.targets import Target
    from ..clients.claude.inventory import Setup
    from ..replay.scenarios import InForce

_MOST_PROJECTS = 5
_NAMED_BY_SETTINGS = (Lever.NO_PLUGIN, Lever.NO_SERVER)


class ThisMachine:
    """See `replay.levers.Setup`. The client's files are read only when they are asked about."""

    def in_force(self, projects: Collection[str]) -> "InForce":
        return {
            (client.id, project): changes
            for client in CLIENTS.values()
            if client.changes_in_force
            for project, changes in resolve_name(client.changes_in_force)(projects).items()
            if changes
        }

    def exact(self, change: Change, projects: Sequence[str]) -> Change | None:
        if change.lever not in _NAMED_BY_SETTINGS:
            return change
        return next((target.change for target in _targets(change, projects)), None)

    def overriding(self, change: Change, projects: Sequence[str]) -> list[str]:
        from ..bench.fixing import overrides, targets

        # The home would pass for a project, since it has a .claude folder.
        setup = next(_setups([*projects, os.sep] if len(projects) == 1 else [os.sep]))
        return list(overrides.overriding(targets.Target(change), setup, "local"))

    def can_do_without(self, change: Change, projects: Sequence[str]) -> bool:
        # Of another machine's sessions, only the logs can tell.
        if change.lever not in _NAMED_BY_SETTINGS or not any(map(os.path.isdir, projects)):
            return True
        target = next(_targets(change, projects), None)
        return target is not None and not (target.plugin and target.plugin.extension.hooks)


def _setups(projects: Sequence[str]) -> Iterator["Setup"]:
    from ..clients.claude.inventory import Setup
    from ..clients.claude.locations import claude_config_dirs

    folders = [*filter(os.path.isdir, projects)][:_MOST_PROJECTS] or [os.path.expanduser("~")]
    return (Setup(claude_config_dirs()[0], Path(folder)) for folder in folders)


def _targets(change: Change, projects: Sequence[str]) -> Iterator["Target"]:
    from ..bench.fixing import targets

    for setup in _setups(projects):
        with suppress(UserError):
            yield targets.find(change, setup, lambda _: [])
