"""The projects that are never sent. In doubt, a session stays at home."""

import os
from collections.abc import Iterable, Sequence
from functools import cache

from ..store.outgoing import Listed


def sendable(sessions: Iterable[Listed], excluded: Sequence[str]) -> list[Listed]:
    """A name or a folder also covers all below it, in any letter case."""
    starts, parts = [], []
    for name in excluded:
        path = os.path.expanduser(name.strip())
        if os.path.isabs(path):
            starts += [_enclosed(path), _enclosed(os.path.realpath(path))]
        else:
            parts.append(_enclosed(path))

    @cache
    def is_excluded(project: str) -> bool:
        folder = _enclosed(project)
        return folder.startswith(tuple(starts)) or any(part in folder for part in parts)

    return [each for each in sessions if not (each.project and is_excluded(each.project))]


def _enclosed(path: str) -> str:
    plain = os.path.normpath(path.replace("\\", "/"))
    return f"/{plain.strip('/')}/".casefold()
