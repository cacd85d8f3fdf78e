"""Find what differs between a work tree and its index, and write that in short transactions.

`prepare_files` does the slow work and needs no database, so it can run in other processes. Work
trees share the stored version of a file that is the same in both.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from sqlite3 import Connection
from typing import NamedTuple, TypeVar

from msgspec import json

from ... import __version__
from ...core.errors import UserError
from ...core.git import query_git
from ...events.measures import content_hash
from ...events.redaction import redact
from ...events.redaction.tokens import find_private_keys
from ...events.redaction.values import MARK
from ...store.cjk import for_index
from ..outline.outliner import outline
from ..storage.transactions import transaction
from ..text_files import open_text
from .chunking import chunk_by_symbol
from .file_listing import MAX_FILE_BYTES, FileEntry, Listing, has_stamp, is_generated
from .terms import camel_case_parts, exact_name_token, with_parts

_BYTES_PER_BATCH = 400_000  # A hook that saves a capture may have to wait for one such transaction.
_MIN_FILE_WEIGHT = 2_000
_SAVE_FILE = """
INSERT OR REPLACE INTO tree_files SELECT ?1, ?2, ?3, ?4, ?5, min(id), max(id)
FROM chunks WHERE version = ?5
"""
_DROP_UNUSED = """
DELETE FROM versions WHERE path = ? AND NOT EXISTS (SELECT 1 FROM tree_files WHERE version = id)
"""

VERSION_OF_FILE = "FROM tree_files f JOIN versions ON id = version WHERE tree = ? AND f.path = ?"

_T = TypeVar("_T")

_CLOCK_TICK = 0.02
_WHOLE_SECONDS_TICK = 2

_MAX_COMMITS = 2_000
_COMMITS_PER_BATCH = 200
# A larger commit is a reformatting or an import, and its files have nothing in common.
_MAX_FILES_PER_COMMIT = 20
_GIT_CHANGED_FILES = ("log", "-z", "--no-walk", "--name-only", "--no-renames", "--format=%x00/%H")


class RemovedFile(NamedTuple):
    tree: int
    path: str
    size: int


class Changes(NamedTuple):
    changed: dict[str, FileEntry]  # Including the new ones.
    gone: list[RemovedFile]

    @property
    def weight(self) -> int:
        """Roughly how many bytes of work the changes are."""
        sizes = [entry.size for entry in self.changed.values()] + [file.size for file in self.gone]
        return sum(max(size, _MIN_FILE_WEIGHT) for size in sizes)


class FileJob(NamedTuple):
    top: str
    path: str
    entry: FileEntry
    known: tuple[str, ...]  # The hashes of the versions that are already stored for this path.


class FileContent(NamedTuple):
    imports: str
    symbols: str
    places: list[tuple[int, int, str]]  # Each chunk's first line, last line and symbol.
    words: list[tuple[str, str, str, str]]  # Each chunk's columns in `chunk_words`.


class PreparedFile(NamedTuple):
    path: str
    size: int
    stamp: str
    hash: str | None
    """None if the file turned out empty, binary, generated or unreadable."""
    content: FileContent | None
    """None if the file is left out, or if this version is already stored."""


class FileUpdater:
    def __init__(self, db: Connection, top: str) -> None:
        self._db, self._top = db, top
        if (tree := worktree_id(db, top)) is None:
            db.execute("INSERT OR IGNORE INTO trees (top) VALUES (?)", (os.fsencode(top),))
            tree = worktree_id(db, top)
        self._tree = tree or 0

    def changes(self, listing: Listing) -> Changes:
        query = "SELECT path, size, stamp FROM tree_files WHERE tree = ?"
        changed, gone = dict(listing.files), []
        for path, size, stamp in self._db.execute(query, (self._tree,)):
            if path not in changed:
                gone.append(RemovedFile(self._tree, path, size))
            elif changed[path].stamp == stamp:
                del changed[path]
        return Changes(changed, gone)

    def abandoned(self) -> list[RemovedFile]:
        """Return the indexed files of work trees that have been removed."""
        files: list[RemovedFile] = []
        for tree, top in self._db.execute("SELECT id, top FROM trees").fetchall():
            if not os.path.isdir(top):
                query = "SELECT tree, path, size FROM tree_files WHERE tree = ?"
                found = [RemovedFile(*row) for row in self._db.execute(query, (tree,))]
                if not found:
                    self._db.execute("DELETE FROM trees WHERE id = ?", (tree,))
                files += found
        return files

    def stored_hashes(self, paths: Iterable[str]) -> dict[str, str]:
        """Return the hashes of the given files that this work tree has in the index."""
        query = f"SELECT digest {VERSION_OF_FILE}"
        return {p: row[0] for p in paths for row in self._db.execute(query, (self._tree, p))}

    def jobs(self, changes: Changes) -> list[FileJob]:
        """Return a job for each change, newest first, as those are the likeliest to be searched."""
        query = "SELECT digest FROM versions WHERE path = ?"
        jobs = []
        for path, entry in sorted(changes.changed.items(), key=lambda item: -item[1].modified):
            known = tuple(row[0] for row in self._db.execute(query, (path,)))
            jobs.append(FileJob(self._top, path, entry, known))
        return jobs

    def store(self, files: list[PreparedFile]) -> None:
        with transaction(self._db):
            for file in files:
                version = self._version(file)
                # The work tree that shared this version just dropped it. The next refresh retries.
                if file.hash and version is None:
                    continue
                row = (self._tree, file.path, file.size, file.stamp, version)
                self._db.execute(_SAVE_FILE, row)
                self._db.execute(_DROP_UNUSED, (file.path,))

    def _version(self, file: PreparedFile) -> int | None:
        """Return the id of the file's version, storing it if it is new."""
        query = "SELECT id FROM versions WHERE path = ? AND digest = ?"
        if found := self._db.execute(query, (file.path, file.hash)).fetchone():
            return int(found[0])
        if not (content := file.content):
            return None
        row = (file.path, file.hash, content.imports, content.symbols)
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
        RemovedFile(tree, path, size)
        for top, tree, path, size, stamp in db.execute(query).fetchall()
        if not has_stamp(f"{os.fsdecode(top)}/{path}", stamp)
    ]
    for files in batches(outdated, lambda file: file.size):
        remove_files(db, files)


def remove_files(db: Connection, files: list[RemovedFile]) -> None:
    with transaction(db):
        for tree, path, _ in files:
            db.execute("DELETE FROM tree_files WHERE tree = ? AND path = ?", (tree, path))
            db.execute(_DROP_UNUSED, (path,))


def worktree_id(db: Connection, top: str) -> int | None:
    row = db.execute("SELECT id FROM trees WHERE top = ?", (os.fsencode(top),)).fetchone()
    return int(row[0]) if row else None


def batches(items: Iterable[_T], size: Callable[[_T], int]) -> Iterator[list[_T]]:
    """Group items into batches that each fit one short transaction."""
    batch: list[_T] = []
    weight = 0
    for item in items:
        batch.append(item)
        weight += max(size(item), _MIN_FILE_WEIGHT)
        if weight >= _BYTES_PER_BATCH:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch


def prepare_files(jobs: list[FileJob]) -> list[PreparedFile]:
    return [_prepare_file(job) for job in jobs]


def _prepare_file(job: FileJob) -> PreparedFile:
    path, entry = job.path, job.entry
    # Within one clock tick, a second write could still leave the same stamp.
    tick = _CLOCK_TICK if entry.modified % 1 else _WHOLE_SECONDS_TICK
    stamp = "" if abs(time.time() - entry.modified) < tick else entry.stamp
    text = _read_text(os.path.join(job.top, path))
    if not text.strip() or is_generated(path, text):
        return PreparedFile(path, entry.size, stamp, None, None)
    name = content_hash(f"{__version__}\n{text}".encode(errors="replace"))
    content = None if name in job.known else _parse_content(path, _redact_keeping_lines(text))
    return PreparedFile(path, entry.size, stamp, name, content)


def _read_text(file: str) -> str:
    try:
        with open_text(file, file) as text:
            return text.read(MAX_FILE_BYTES).replace("\r\n", "\n").replace("\0", " ")
    except UserError:
        return ""


def _redact_keeping_lines(text: str) -> str:
    """Redact a text, keeping every line number, although a private key spans many lines."""
    for key in reversed(find_private_keys(text)):
        breaks = "\n" * text.count("\n", key.start, key.end)
        text = f"{text[: key.start]}{MARK}{key.kind}]{breaks}{text[key.end :]}"
    return redact(text)


def _parse_content(path: str, text: str) -> FileContent:
    found = outline(path, text)
    place = with_parts(path)
    places, words = [], []
    for chunk in chunk_by_symbol(text, found.symbols):
        body = text[chunk.start : chunk.stop]
        owner = chunk.symbol.rpartition(".")[0] if chunk.names else chunk.symbol
        where = f"{place} {with_parts(owner)}" if owner else place
        places.append((chunk.first_line, chunk.last_line, chunk.symbol))
        names = " ".join([with_parts(chunk.names), *map(exact_name_token, chunk.names.split())])
        words.append((where, names, for_index(body), camel_case_parts(body)))
    imports, symbols = (json.encode(part).decode() for part in (found.imports, found.symbols))
    return FileContent(imports, symbols, places, words)


class HistoryUpdater:
    """Stores which files changed together in the latest commits. It does nothing without git."""

    def __init__(self, db: Connection, top: str) -> None:
        self._db, self._top, self._tree = db, top, worktree_id(db, top)
        self._head = self._commits(1)
        self._left: set[str] = set()
        self.missing: list[str] = []
        row = db.execute("SELECT head FROM trees WHERE id = ?", (self._tree,)).fetchone()
        self._has_moved = row is not None and row[0] != "".join(self._head)
        if self._has_moved:
            query = "SELECT DISTINCT hash FROM commit_files WHERE tree = ?"
            kept = {name for (name,) in db.execute(query, (self._tree,))}
            wanted = self._commits(_MAX_COMMITS, "--no-merges") if self._head else []
            self.missing = [name for name in wanted if name not in kept]
            self._left = kept.difference(wanted)

    def catch_up(self) -> Iterator[None]:
        """Store the missing commits and drop old ones, yielding after each transaction."""
        if not self._has_moved:
            return
        for start in range(0, len(self.missing), _COMMITS_PER_BATCH):
            changes = self._changes(self.missing[start : start + _COMMITS_PER_BATCH])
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

    def _commits(self, limit: int, *options: str) -> list[str]:
        if not os.path.exists(f"{self._top}/.git"):
            return []
        listed = query_git(self._top, "rev-list", f"--max-count={limit}", *options, "HEAD", "--")
        return "".join(listed or []).split()

    def _changes(self, commits: list[str]) -> dict[str, list[str]]:
        changes: dict[str, list[str]] = {}
        paths: list[str] = []
        for part in query_git(self._top, *_GIT_CHANGED_FILES, *commits, "--") or []:
            if part.startswith("/"):
                paths = changes[part[1:].strip()] = []
            elif (path := part.removeprefix("\n")).isprintable():
                paths.append(path)
        return {
            name: paths if 0 < len(paths) <= _MAX_FILES_PER_COMMIT else [""]
            for name, paths in changes.items()
        }
