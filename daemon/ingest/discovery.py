"""Finding the clients' logs, and telling which of them have changed. It opens none of them."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from sqlite3 import Connection
from typing import NamedTuple

from ctxstats.clients.claude import desktop_files
from ctxstats.store.bookkeeping import FORGOTTEN, source_states

LOG_SUFFIXES = (".jsonl", ".jsonl.zst", ".jsonl.record", ".meta.json")


class LogFile(NamedTuple):
    path: str
    size: int
    mtime_ns: int
    unread: int = 0


def find_logs(place: str) -> Iterator[LogFile]:
    """The file at `place`, whatever its name, or the logs anywhere below that folder."""
    try:
        found = os.stat(place)
    except (OSError, ValueError):
        return
    if stat.S_ISREG(found.st_mode):
        yield LogFile(place, found.st_size, found.st_mtime_ns)
    elif stat.S_ISDIR(found.st_mode):
        yield from _walk(place)


def _walk(top: str) -> Iterator[LogFile]:
    folders = [top]
    followed_links: set[str] = set()
    # A folder of the user's own files is read only if it is the one that was named.
    is_selective = desktop_files.can_hold_logs(desktop_files.parts_inside(top) or [])
    while folders:
        folder = folders.pop()
        inside = desktop_files.parts_inside(folder) if is_selective else None
        for entry in _entries(folder):
            try:
                if entry.is_dir():
                    if inside is not None and not desktop_files.can_hold_logs(
                        [*inside, entry.name]
                    ):
                        continue
                    target = os.path.realpath(entry.path) if entry.is_symlink() else None
                    if target not in followed_links:
                        folders.append(target or entry.path)
                    followed_links.update(filter(None, [target]))
                elif _is_log(entry.name, inside) and entry.is_file():
                    found = entry.stat()
                    yield LogFile(entry.path, found.st_size, found.st_mtime_ns)
            except OSError:
                continue


def _is_log(name: str, inside: list[str] | None) -> bool:
    if inside is None or ".claude" in inside[:-1]:
        return name.lower().endswith(LOG_SUFFIXES)
    return desktop_files.is_app_log(name)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        # "._name" is the resource fork that macOS leaves beside a copied file.
        return [entry for entry in os.scandir(folder) if not entry.name.startswith("._")]
    except OSError:
        return []


def is_transcript(path: str) -> bool:
    """A payload can name anything."""
    return path.endswith(".jsonl") and os.path.isabs(path) and "\0" not in path


def session_logs(transcript: str) -> Iterator[LogFile]:
    """A session's transcript, and those of its subagents."""
    if is_transcript(transcript):
        transcript = os.path.realpath(transcript)
        yield from find_logs(transcript)
        yield from find_logs(os.path.join(transcript.removesuffix(".jsonl"), "subagents"))


def files_of(log: str) -> Iterable[LogFile]:
    """Return a stored session's logs. One that was imported by its path may have any name."""
    if not os.path.isfile(log):
        return ()
    return session_logs(log) if is_transcript(log) else find_logs(os.path.realpath(log))


def folder_of_subagents(log: str) -> str | None:
    """Return the client's folder in which a session's subagents may have logs of their own."""
    folder = PurePath(log).parent
    if PurePath(log).name.startswith("rollout-"):
        codex = (each for each in (folder, *folder.parents[:3]) if each.name.endswith("sessions"))
        return str(next(codex, "")) or None
    return str(folder) if folder.parent.name == "projects" else None


def root_of(transcript: str) -> str:
    """What to remember for this transcript: the client's `projects` folder, or the file alone."""
    projects = os.path.dirname(os.path.dirname(transcript))
    return os.path.realpath(projects) if os.path.basename(projects) == "projects" else transcript


def changed(
    db: Connection, logs: Iterable[LogFile], reader: str, since: float = 0
) -> list[LogFile]:
    """Those with something new to read. One never read before counts if written after `since`."""
    by_path = {log.path: log for log in logs}
    marks = source_states(db, list(by_path))
    result = []
    for path, log in by_path.items():
        if path not in marks:
            if not since or log.mtime_ns >= since * 1e9:
                result.append(log._replace(unread=log.size))
        elif marks[path] != (log.size, log.mtime_ns, reader) and marks[path][2] != FORGOTTEN:
            size, _, read_by = marks[path]
            grew = read_by == reader and log.size > size
            result.append(log._replace(unread=log.size - size if grew else log.size))
    return result
