"""Finding the clients' logs and title indexes, and which have changed, without opening any."""

import os
import stat
from collections.abc import Iterable, Iterator
from pkgutil import resolve_name
from sqlite3 import Connection
from typing import NamedTuple

from ...clients.claude.locations import SUBAGENTS, subagent_folder
from ...clients.registry import CLIENTS, TitleIndex, host_app_at, log_suffixes
from ...store.bookkeeping import (
    FORGOTTEN,
    counted_logs,
    last_session_number,
    name_hash,
    read_note,
    source_states,
)

MAX_INLINE_BYTES = 4_000_000  # More than this is worth starting worker processes for.


class LogFile(NamedTuple):
    path: str
    size: int
    mtime_ns: int
    unread: int = 0  # In bytes.
    is_new: bool = False  # Whether none of it was ever read.
    is_counted: bool = False  # If so, what it has gained since is not read: it may be out of scope.


def find_logs(place: str) -> Iterator[LogFile]:
    """Yield the file at `place`, whatever its name, or the logs anywhere below that folder."""
    try:
        found = os.stat(place)
    except (OSError, ValueError):
        return
    if stat.S_ISREG(found.st_mode):
        yield LogFile(place, found.st_size, found.st_mtime_ns)
    elif stat.S_ISDIR(found.st_mode):
        yield from _walk(place)


def _walk(top: str) -> Iterator[LogFile]:
    folders, suffixes = [top], log_suffixes()
    followed_links: set[str] = set()
    # A folder of the user's own files inside an app's is read only if it is the one that was named.
    app = host_app_at(top)
    obeys_apps = app is None or app.can_hold_logs(top)
    while folders:
        folder = folders.pop()
        app = host_app_at(folder) if obeys_apps else None
        for entry in _entries(folder):
            try:
                if entry.is_dir():
                    if app and not app.can_hold_logs(entry.path):
                        continue
                    target = os.path.realpath(entry.path) if entry.is_symlink() else None
                    if target not in followed_links:
                        folders.append(target or entry.path)
                    followed_links.update(filter(None, [target]))
                    continue
                is_log = app.is_log(entry.path) if app else entry.name.lower().endswith(suffixes)
                if is_log and entry.is_file():
                    found = entry.stat()
                    yield LogFile(entry.path, found.st_size, found.st_mtime_ns)
            except OSError:
                continue


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        # "._name" is the resource fork that macOS leaves beside a copied file.
        return [entry for entry in os.scandir(folder) if not entry.name.startswith("._")]
    except OSError:
        return []


def is_transcript(path: str) -> bool:
    """Return whether a hook's payload, which can name anything, names a transcript."""
    return path.endswith(".jsonl") and os.path.isabs(path) and "\0" not in path


def is_below(path: str, folders: Iterable[str]) -> bool:
    return path.startswith(tuple(os.path.join(folder, "") for folder in folders))


def session_logs(transcript: str) -> Iterator[LogFile]:
    """Yield a session's transcript, and those of its subagents."""
    if is_transcript(transcript):
        transcript = os.path.realpath(transcript)
        yield from find_logs(transcript)
        yield from find_logs(subagent_folder(transcript))
        for client in CLIENTS.values():
            if client.related_logs and client.related_folder(transcript):
                for place in resolve_name(client.related_logs)(transcript):
                    yield from find_logs(place)


def by_session(logs: Iterable[LogFile]) -> list[list[LogFile]]:
    """Group each transcript with its subagents' logs, as far as their paths show."""
    groups: dict[str, list[LogFile]] = {}
    for log in logs:
        folder = log.path.partition(f"{os.sep}{SUBAGENTS}{os.sep}")[0].removesuffix(".jsonl")
        groups.setdefault(folder, []).append(log)
    return list(groups.values())


def log_root(transcript: str) -> str:
    """Return the client's log folder above a transcript, or the transcript if there is none."""
    roots = (client.log_root(transcript) for client in CLIENTS.values())
    return next((root for root in roots if root != transcript), transcript)


def files_of(log: str) -> Iterable[LogFile]:
    """Return a stored session's logs. One that was imported by its path may have any name."""
    if not os.path.isfile(log):
        return ()
    return session_logs(log) if is_transcript(log) else find_logs(os.path.realpath(log))


def related_folders(logs: Iterable[str]) -> set[str]:
    """Return the folders in which these sessions' subagents may have logs of their own."""
    found = (client.related_folder(log) for log in logs for client in CLIENTS.values())
    return set(filter(None, found))


def changed_logs(
    db: Connection, logs: Iterable[LogFile], reader: str, since: float = 0
) -> list[LogFile]:
    """Return the logs with something new. One never read counts if it was written after `since`.

    One that is as it was when it was counted is left to the backlog, which keeps a list of those.
    """
    by_path = {log.path: log for log in logs}
    for path, counted in counted_logs(db, by_path).items():
        if (by_path[path].size, by_path[path].mtime_ns) == (counted.size, counted.mtime_ns):
            del by_path[path]
    states = source_states(db, list(by_path))
    result = []
    for path, log in by_path.items():
        if path not in states:
            if not since or log.mtime_ns >= since * 1e9:
                result.append(log._replace(unread=log.size, is_new=True))
        elif states[path] != (log.size, log.mtime_ns, reader) and states[path][2] != FORGOTTEN:
            size, _, read_by = states[path]
            grew = read_by == reader and log.size > size
            result.append(log._replace(unread=log.size - size if grew else log.size))
    return result


def indexes_beside(paths: Iterable[str]) -> set[str]:
    indexes = indexes_by_name().values()
    candidates = {index.path_for(path) for path in paths for index in indexes}
    return {path for path in candidates if path and os.path.isfile(path)}


def unread_indexes(db: Connection, indexes: Iterable[str], reader: str) -> dict[str, str]:
    """Return the indexes that have changed or may name a new session, each with its new stamp."""
    unread = {}
    for index in indexes:
        states = [(file.size, file.mtime_ns) for file in find_logs(index)]
        stamp = f"{states} {last_session_number(db)} {reader}"
        if read_note(db, index_note(index)) != stamp:
            unread[index] = stamp
    return unread


def indexes_by_name() -> dict[str, TitleIndex]:
    return {index.file_name: index for c in CLIENTS.values() if (index := c.title_index)}


def index_note(index: str) -> str:
    """Return the name of the note that holds an index's stamp from when it was last read."""
    return f"names_read:{name_hash(index).hex()}"
