"""Resolve any spelling of a path to the name that a session's own reads and edits use."""

import os
from collections.abc import Iterator

from ...core.checkout import nearest_checkout
from ...core.git import list_files
from ...signals.session_info import SessionInfo

_NOT_SOURCE = ("__pycache__", "node_modules")


class ProjectFiles:
    def __init__(self, info: SessionInfo) -> None:
        self._info = info
        self._tops = [top for top in (info.checkout, info.project) if top]
        self.top = next(filter(os.path.isdir, self._tops), None)
        """The checkout or, if that is gone, the project's folder. None if neither exists."""

    def typed(self, path: str) -> str:
        """Resolve a path that the user typed: from the working folder, or else from the project."""
        path = os.path.expanduser(path)
        if "\\" in path and not os.path.lexists(path):
            path = path.replace("\\", "/")
        if os.path.isabs(path):
            return self._inside(path) or os.path.normpath(path)
        try:
            from_here = self._inside(os.path.join(os.getcwd(), path))
        except OSError:  # The working folder was deleted.
            from_here = None
        if from_here and os.path.lexists(path):
            return from_here
        from_top = self._from_top(path)
        if self.exists(from_top):
            return from_top
        if from_here:
            return from_here
        return os.path.abspath(path) if self.top and os.path.lexists(path) else from_top

    def patched(self, path: str) -> str:
        """Resolve a path from a patch, which may start with an extra folder, as in `new/x.py`."""
        names = [self._from_top(path), self.typed(path)]
        if stripped := path.partition("/")[2]:
            names.append(self._from_top(stripped))
        return next(filter(self.exists, names), names[0])

    def on_disk(self, name: str) -> str | None:
        if os.path.isabs(name):
            return name
        return os.path.join(self.top, name) if self.top else None

    def exists(self, name: str) -> bool:
        return os.path.lexists(self.on_disk(name) or "")

    def expand(self, name: str) -> list[str] | None:
        """Return the files in a folder that git does not ignore, or None if it is not a folder."""
        folder = self.on_disk(name) or ""
        if not os.path.isdir(folder):
            return None
        listed = list_files(folder)
        inside = _walk(folder) if listed is None else listed
        return sorted({os.path.normpath(os.path.join(name, each)) for each in inside})

    def _from_top(self, path: str) -> str:
        whole = os.path.join(self.top or next(iter(self._tops), ""), path)
        return (os.path.isabs(whole) and self._inside(whole)) or os.path.normpath(whole)

    def _inside(self, path: str) -> str | None:
        """Return an absolute path relative to the project, or None if it is outside."""
        folder, name = os.path.split(path)
        # A link counts as its target, unless that lies outside the project.
        resolved = (os.path.realpath(path), os.path.join(os.path.realpath(folder), name))
        for spelling in map(os.path.normpath, (*resolved, path)):
            if found := self._below_a_top(spelling):
                return found
        return None

    def _below_a_top(self, path: str) -> str | None:
        tops = [*self._tops, *map(os.path.realpath, self._tops)]
        checkout = nearest_checkout(path)
        if checkout and self._is_our_project(checkout.project, tops):
            tops.insert(0, checkout.top)
        elif (relative := self._info.relative(path)) != path:
            return relative
        above = (top for top in tops if (path + "/").startswith(top.rstrip("/") + "/"))
        return next((os.path.relpath(path, top) for top in above), None)

    def _is_our_project(self, project: str, tops: list[str]) -> bool:
        if self.top is None:
            # A session from another machine can only be matched with a clone of the same name.
            return os.path.basename(project) in map(os.path.basename, tops)
        return os.path.realpath(project) in tops


def _walk(top: str) -> Iterator[str]:
    for folder, folders, files in os.walk(top):
        folders[:] = [f for f in folders if not f.startswith(".") and f not in _NOT_SOURCE]
        shown = (file for file in files if not file.startswith("."))
        yield from (os.path.relpath(os.path.join(folder, file), top) for file in shown)
