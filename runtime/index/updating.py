"""What differs between a work tree and its index, and writing that in short transactions."""

import os
from collections.abc import Callable, Iterable, Iterator
from sqlite3 import Connection
from typing import NamedTuple, TypeVar

from ctxstats.runtime.database import transaction
from ctxstats.runtime.index.listing import Entry, Listing, has_stamp
from ctxstats.runtime.index.preparing import Content, Job, Prepared

# A hook that keeps a capture may have to wait for one such transaction.
_BYTES_AT_ONCE = 400_000
_LEAST_WEIGHT = 2_000
_KEEP_FILE = """
INSERT OR REPLACE INTO tree_files SELECT ?1, ?2, ?3, ?4, ?5, min(id), max(id)
FROM chunks WHERE version = ?5
"""
_DROP_UNUSED = """
DELETE FROM versions WHERE path = ? AND NOT EXISTS (SELECT 1 FROM tree_files WHERE version = id)
"""

_T = TypeVar("_T")


class Gone(NamedTuple):
    tree: int
    path: str
    size: int


class Changes(NamedTuple):
    changed: dict[str, Entry]
    """New ones too."""
    gone: list[Gone]

    @property
    def weight(self) -> int:
        """About as many bytes as there are to work through."""
        sizes = [entry.size for entry in self.changed.values()] + [file.size for file in self.gone]
        return sum(max(size, _LEAST_WEIGHT) for size in sizes)


class Updater:
    def __init__(self, db: Connection, top: str) -> None:
        self._db, self._top = db, top
        if (tree := tree_number(db, top)) is None:
            db.execute("INSERT OR IGNORE INTO trees (top) VALUES (?)", (os.fsencode(top),))
            tree = tree_number(db, top)
        self._tree = tree or 0

    def changes(self, listing: Listing) -> Changes:
        query = "SELECT path, size, stamp FROM tree_files WHERE tree = ?"
        changed, gone = dict(listing.files), []
        for path, size, stamp in self._db.execute(query, (self._tree,)):
            if path not in changed:
                gone.append(Gone(self._tree, path, size))
            elif changed[path].stamp == stamp:
                del changed[path]
        return Changes(changed, gone)

    def abandoned(self) -> list[Gone]:
        """The files of work trees that have been removed."""
        files: list[Gone] = []
        for tree, top in self._db.execute("SELECT id, top FROM trees").fetchall():
            if not os.path.isdir(top):
                query = "SELECT tree, path, size FROM tree_files WHERE tree = ?"
                found = [Gone(*row) for row in self._db.execute(query, (tree,))]
                if not found:
                    self._db.execute("DELETE FROM trees WHERE id = ?", (tree,))
                files += found
        return files

    def digests(self, paths: Iterable[str]) -> dict[str, str]:
        """Of those that this tree has in the index."""
        query = """
            SELECT digest FROM tree_files f JOIN versions ON id = version
            WHERE tree = ? AND f.path = ?
        """
        return {
            path: digest
            for path in paths
            for (digest,) in self._db.execute(query, (self._tree, path))
        }

    def jobs(self, changes: Changes) -> list[Job]:
        """The newest first, as the likeliest to be asked about."""
        query = "SELECT digest FROM versions WHERE path = ?"
        return [
            Job(self._top, path, entry, tuple(row[0] for row in self._db.execute(query, (path,))))
            for path, entry in sorted(changes.changed.items(), key=lambda item: -item[1].modified)
        ]

    def store(self, files: list[Prepared]) -> None:
        with transaction(self._db):
            for file in files:
                version = self._version(file)
                # The tree that shared it has just let it go: it stays a change, for next time.
                if file.digest and version is None:
                    continue
                row = (self._tree, file.path, file.size, file.stamp, version)
                self._db.execute(_KEEP_FILE, row)
                self._db.execute(_DROP_UNUSED, (file.path,))

    def _version(self, file: Prepared) -> int | None:
        query = "SELECT id FROM versions WHERE path = ? AND digest = ?"
        if found := self._db.execute(query, (file.path, file.digest)).fetchone():
            return int(found[0])
        return self._insert(file, file.content) if file.content else None

    def _insert(self, file: Prepared, content: Content) -> int | None:
        row = (file.path, file.digest, content.imports, content.symbols)
        version = self._db.execute("INSERT INTO versions VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
        [(first,)] = self._db.execute("SELECT coalesce(max(id), 0) + 1 FROM chunks")
        self._db.executemany(
            "INSERT INTO chunks VALUES (?, ?, ?, ?, ?)",
            [(number, version, *place) for number, place in enumerate(content.places, first)],
        )
        self._db.executemany(
            "INSERT INTO chunk_words (rowid, place, names, body, parts) VALUES (?, ?, ?, ?, ?)",
            [(number, *words) for number, words in enumerate(content.words, first)],
        )
        return version


def drop_outdated(db: Connection) -> None:
    """Remove the files that were deleted or changed since they were indexed, in any work tree."""
    query = "SELECT top, tree, path, size, stamp FROM tree_files JOIN trees ON id = tree"
    outdated = [
        Gone(tree, path, size)
        for top, tree, path, size, stamp in db.execute(query).fetchall()
        if not has_stamp(f"{os.fsdecode(top)}/{path}", stamp)
    ]
    for files in batches(outdated, lambda file: file.size):
        remove_files(db, files)


def remove_files(db: Connection, files: list[Gone]) -> None:
    with transaction(db):
        for tree, path, _ in files:
            db.execute("DELETE FROM tree_files WHERE tree = ? AND path = ?", (tree, path))
            db.execute(_DROP_UNUSED, (path,))


def tree_number(db: Connection, top: str) -> int | None:
    row = db.execute("SELECT id FROM trees WHERE top = ?", (os.fsencode(top),)).fetchone()
    return int(row[0]) if row else None


def batches(items: Iterable[_T], size: Callable[[_T], int]) -> Iterator[list[_T]]:
    """Each fit for one transaction."""
    batch: list[_T] = []
    weight = 0
    for item in items:
        batch.append(item)
        weight += max(size(item), _LEAST_WEIGHT)
        if weight >= _BYTES_AT_ONCE:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch
