"""The user's set-up as advice needs it: the fixes in force, and the names that switches take."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import UserError
from ..core.paths import Paths
from ..events.changes import Change, Lever
from .console import warn

if TYPE_CHECKING:
    from ..bench.fixing.targets import Target

_MOST_PROJECTS = 5
_NAMED_BY_SETTINGS = (Lever.NO_PLUGIN, Lever.NO_SERVER)


class ThisMachine:
    """See `replay.levers.Setup`. The client's files are read only when they are asked about."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths

    @cached_property
    def fixes(self) -> dict[str | None, list[Change]]:
        found: dict[str | None, list[Change]] = defaultdict(list)
        if self._paths.fixes.exists():
            from ..bench.fixing import applying, records

            try:
                for fix in records.load(self._paths):
                    if fix.is_applied and applying.is_in_force(fix):
                        found[fix.logged_project].append(Change.parse(fix.id))
            except UserError as error:
                warn(str(error))
        return dict(found)

    def exact(self, change: Change, projects: Sequence[str]) -> Change:
        if change.lever not in _NAMED_BY_SETTINGS:
            return change
        if target := next(_targets(change, projects), None):
            return target.change
        is_plugin = change.lever is Lever.NO_PLUGIN
        return change._replace(value=f"{change.value}@MARKETPLACE") if is_plugin else change

    def can_do_without(self, change: Change, projects: Sequence[str]) -> bool:
        # Of another machine's sessions, only the logs can tell.
        if change.lever not in _NAMED_BY_SETTINGS or not any(map(os.path.isdir, projects)):
            return True
        target = next(_targets(change, projects), None)
        return target is not None and not (target.plugin and target.plugin.extension.hooks)


def _targets(change: Change, projects: Sequence[str]) -> Iterator["Target"]:
    from ..bench.fixing import targets
    from ..clients.claude.inventory import Setup
    from ..clients.claude.locations import claude_config_dirs

    folders = [*filter(os.path.isdir, projects)][:_MOST_PROJECTS] or [os.path.expanduser("~")]
    for folder in folders:
        with suppress(UserError):
            yield targets.find(change, Setup(claude_config_dirs()[0], Path(folder)), lambda _: [])
