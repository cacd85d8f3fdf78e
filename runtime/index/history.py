"""Keeping which files changed together, in the latest commits that lead to a work tree's HEAD."""

import os
from collections.abc import Iterator
from sqlite3 import Connection

from ctxstats.core.git import query_git
from ctxstats.runtime.database import transaction
from ctxstats.runtime.index.updating import tree_number

_MOST_COMMITS = 2_000
_AT_ONCE = 200
# A larger commit is a reformatting or an import, and its files have nothing in common.
_MOST_FILES = 20
_CHANGED = ("log", "-z", "--no-walk", "--name-only", "--no-renames", "--format=%x00/%H")


class History:
    """How far the index is behind git. Without git, there is no history to keep."""

    def __init__(self, db: Connection, top: str) -> None:
        self._db, self._top, self._tree = db, top, tree_number(db, top)
        self._head = self._commits(1)
        self._left: set[str] = set()
        self.missing: list[str] = []
        row = db.execute("SELECT head FROM trees WHERE id = ?", (self._tree,)).fetchone()
        self._has_moved = row is not None and row[0] != "".join(self._head)
        if self._has_moved:
            query = "SELECT DISTINCT hash FROM commit_files WHERE tree = ?"
            kept = {name for (name,) in db.execute(query, (self._tree,))}
            wanted = self._commits(_MOST_COMMITS, "--no-merges") if self._head else []
            self.missing = [name for name in wanted if name not in kept]
            self._left = kept.difference(wanted)

    def catch_up(self) -> Iterator[None]:
        """Yields after each transaction."""
        if not self._has_moved:
            return
        for start in range(0, len(self.missing), _AT_ONCE):
            changes = self._changes(self.missing[start : start + _AT_ONCE])
            rows = [(self._tree, name, path) for name, paths in changes.items() for path in paths]
            with transaction(self._db):
                self._db.executemany("INSERT OR IGNORE INTO commit_files VALUES (?, ?, ?)", rows)
            yield
        with transaction(self._db):
            left = [(self._tree, name) for name in self._left]
            self._db.executemany("DELETE FROM commit_files WHERE tree = ? AND hash = ?", left)
            row = ("".join(self._head), self._tree)
            self._db.execute("UPDATE trees SET head = ? WHERE id = ?", row)
        yield

    def _commits(self, most: int, *options: str) -> list[str]:
        if not os.path.exists(f"{self._top}/.git"):
            return []
        listed = query_git(self._top, "rev-list", f"--max-count={most}", *options, "HEAD", "--")
        return "".join(listed or []).split()

    def _changes(self, commits: list[str]) -> dict[str, list[str]]:
        changes: dict[str, list[str]] = {}
        paths: list[str] = []
        for part in query_git(self._top, *_CHANGED, *commits, "--") or []:
            if part.startswith("/"):
                paths = changes[part[1:].strip()] = []
            elif (path := part.removeprefix("\n")).isprintable():
                paths.append(path)
        return {
            name: paths if 0 < len(paths) <= _MOST_FILES else [""]
            for name, paths in changes.items()
        }
