"""Reading the spool: the folder in which hooks, the status line and `emit` leave their events."""

import os
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from ...clients.claude.hook_payloads import STATUS_PREFIX, read_payload, read_status
from ...clients.registry import CLIENTS
from ...events.collector import Collector, Rules
from ...events.jsonl import BOM, is_complete_json, repair_json
from ...events.report_reader import read_report
from ...events.types import SessionMetadata
from ...hooks.install.scope import Scope
from ...hooks.send_reports import UNSYNCED_SUFFIX
from ...store.rows import Batch
from ..client_processes import add_process
from .inventories import add_inventory, split_launch

CHECK_PREFIX = b'{"ctx_stats_check":'  # The start of the test event that `doctor` sends.
MAX_PAYLOAD_BYTES = 64_000_000
_TOO_LARGE = f"larger than {MAX_PAYLOAD_BYTES // 1_000_000} MB"
_GRACE_SECONDS = 5
_GRACE_SECONDS_IF_EMPTY = 120  # Its hook may still be waiting for a busy client.
_BATCH_FILES = 200
_BATCH_BYTES = 2_000_000
_SAMPLE_CHARACTERS = 64_000


class HookReader(Protocol):
    """The `hook_reader` of a client whose hooks run in every project, whichever were chosen."""

    def is_own(self, data: bytes) -> bool: ...

    def working_folder(self, data: bytes) -> str: ...

    def read_payload(self, data: bytes, at: float, collector: Collector) -> None: ...


def pending_files(spool: Path) -> list[str]:
    try:
        return [entry.path for entry in os.scandir(spool) if entry.is_file()]
    except FileNotFoundError:
        return []


def read_batch(files: list[str], rules: Rules, now: float, scope: Scope) -> tuple[Batch, list[str]]:
    """Take one batch off `files`. Return it, and the files to delete once it is committed."""
    batch, size = Batch(), 0
    taken: list[str] = []
    while files and len(taken) < _BATCH_FILES and size < _BATCH_BYTES:
        path = files.pop()
        # One that can't be read stays, and holds up no other.
        with suppress(OSError), open(path, "rb") as file:
            # `read` allocates as much as it is allowed to read, so allow no more than the size.
            room = min(os.fstat(file.fileno()).st_size, MAX_PAYLOAD_BYTES) + 1
            data = file.read(room).removeprefix(BOM)
            at = os.fstat(file.fileno()).st_mtime
            launch, data = split_launch(data)
            if _is_complete(data, abs(now - at)):
                _add_file(data, at, os.path.basename(path), rules, scope, batch, launch)
                taken.append(path)
                size += len(data)
    return batch, taken


def remove(files: list[str]) -> None:
    for path in files:
        with suppress(FileNotFoundError):
            os.unlink(path)


def discard_events(spool: Path) -> tuple[int, int]:
    """Delete all but the reports. Return the numbers of hook events deleted and reports left."""
    events = reports = 0
    for path in pending_files(spool):
        with suppress(OSError):
            _, data = split_launch(Path(path).read_bytes().removeprefix(BOM))
            if _is_report(data) and is_complete_json(data):
                reports += 1
            else:
                os.unlink(path)
                events += not data.startswith((STATUS_PREFIX, CHECK_PREFIX))
    return events, reports


def _is_complete(data: bytes, age: float) -> bool:
    """Return whether a file parses, or is too old to be unfinished. Hooks write in place."""
    start = data.lstrip()[:1]
    if not start:
        return age > _GRACE_SECONDS_IF_EMPTY
    return start != b"{" or age > _GRACE_SECONDS or is_complete_json(data)


def _add_file(
    data: bytes, at: float, name: str, rules: Rules, scope: Scope, batch: Batch, launch: list[str]
) -> None:
    if not data.strip():
        # The client killed its hook as it exited, or the power went.
        batch.empty_payloads += not name.startswith("status-")
        return
    if data.startswith(CHECK_PREFIX):
        batch.rows.notes["last_check"] = data[:200].decode(errors="replace").strip()
        return
    collector = Collector(rules)
    try:
        # This comes first, since a sample is kept of a payload that can't be read.
        if _is_of_unchosen_project(data, scope):
            return
        if len(data) > MAX_PAYLOAD_BYTES:
            collector.add_problem(0, _TOO_LARGE, data, _SAMPLE_CHARACTERS)
        elif not _parse_or_repair(data, at, collector, scope):
            return
        else:
            add_inventory(collector, launch)
            add_process(collector, name)
    except Exception as error:  # noqa: BLE001 (one bad event must not stop the others)
        collector = Collector(rules)
        collector.add_problem(0, f"{type(error).__name__}: {error}", data, _SAMPLE_CHARACTERS)
    batch.must_sync |= _is_report(data) and not name.endswith(UNSYNCED_SUFFIX)
    batch.add(collector, f"spool/{name}@{at:.3f}")


def _is_report(data: bytes) -> bool:
    return not (data.startswith((STATUS_PREFIX, CHECK_PREFIX)) or b'"hook_event_name"' in data)


def _parse_or_repair(data: bytes, at: float, collector: Collector, scope: Scope) -> bool:
    """Read one file's events, and return whether they are to be recorded."""
    try:
        return _parse(data, at, collector, scope)
    except ValueError:
        return _parse(repair_json(data) or data, at, collector, scope)


def _parse(data: bytes, at: float, collector: Collector, scope: Scope) -> bool:
    if _is_report(data):
        read_report(data, at, collector)
        return True
    if data.startswith(STATUS_PREFIX):
        folder = read_status(data, at, collector)
        return scope.covers(folder) if folder else scope.admits("", "")
    if reader := _reader_of(data):
        reader.read_payload(data, at, collector)
        return True
    read_payload(data, at, collector)
    places = (event for _, event in collector.events if isinstance(event, SessionMetadata))
    # After `uninstall` no hook runs, so a payload is from the time when it was wanted.
    return scope.stopped or all(scope.admits(place.cwd, place.log) for place in places)


def _reader_of(data: bytes) -> HookReader | None:
    """Return the reader that recognises a payload, or None if it is Claude Code's."""
    names = (client.hook_reader for client in CLIENTS.values() if client.hook_reader)
    readers = (cast("HookReader", import_module(name)) for name in names)
    return next((reader for reader in readers if reader.is_own(data)), None)


def _is_of_unchosen_project(data: bytes, scope: Scope) -> bool:
    """Return whether a payload came only because its client runs our hook in every project."""
    reader = _reader_of(data) if scope.is_limited else None
    if reader is None or (_is_report(data) and is_complete_json(data)):
        return False
    return not scope.covers(reader.working_folder(data))
