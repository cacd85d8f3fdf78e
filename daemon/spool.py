"""Taking the files that hooks leave in the spool."""

import os
from contextlib import suppress
from pathlib import Path

from ..events.claude.hook import read_payload
from ..events.claude.status import STATUS_PREFIX, read_status
from ..events.harvest import Harvest, Rules
from ..events.lines import BOM, is_whole, repaired
from ..events.reported import read_report
from .batch import Batch

CHECK_PREFIX = b'{"ctx_stats_check":'
"""How the test event of `doctor` begins."""

LARGEST_PAYLOAD = 64_000_000

_GRACE_SECONDS = 5
_GRACE_SECONDS_IF_EMPTY = 120
"""Its hook may still be waiting for a busy client, and would write into a deleted file."""

_BATCH_FILES = 200
_BATCH_BYTES = 2_000_000
_SET_ASIDE_CHARACTERS = 64_000


def waiting(spool: Path) -> list[str]:
    try:
        return [entry.path for entry in os.scandir(spool) if entry.is_file()]
    except FileNotFoundError:
        return []


def read_some(files: list[str], rules: Rules, now: float) -> tuple[Batch, list[str]]:
    """Read one transaction's worth, taking them off `files`. Returns those to delete after it."""
    batch = Batch()
    taken: list[str] = []
    size = 0
    while files and len(taken) < _BATCH_FILES and size < _BATCH_BYTES:
        path = files.pop()
        # One that can't be read stays, and holds up no other.
        with suppress(OSError), open(path, "rb") as file:
            # Python sets aside all the room that `read` is allowed, for each of these small files.
            room = min(os.fstat(file.fileno()).st_size, LARGEST_PAYLOAD) + 1
            data = file.read(room).removeprefix(BOM)
            at = os.fstat(file.fileno()).st_mtime
            if _is_final(data, abs(now - at)):
                _read(data, at, f"{os.path.basename(path)}@{at:.3f}", rules, batch)
                taken.append(path)
                size += len(data)
    return batch, taken


def remove(files: list[str]) -> None:
    for path in files:
        with suppress(FileNotFoundError):
            os.unlink(path)


def _is_final(data: bytes, age: float) -> bool:
    """There is no rename to wait for: a file is complete when it parses, or never will."""
    start = data.lstrip()[:1]
    if not start:
        return age > _GRACE_SECONDS_IF_EMPTY
    return start != b"{" or age > _GRACE_SECONDS or is_whole(data)


def _read(data: bytes, at: float, name: str, rules: Rules, batch: Batch) -> None:
    if not data.strip():
        # The client killed its hook as it exited. The transcript tells the same.
        return
    if data.startswith(CHECK_PREFIX):
        batch.rows.notes["last_check"] = data[:200].decode(errors="replace").strip()
        return
    harvest = Harvest(rules)
    if problem := _harvest(data, at, harvest):
        harvest = Harvest(rules)
        harvest.set_aside(0, problem, data, _SET_ASIDE_CHARACTERS)
    batch.add(harvest, f"spool/{name}")


def _harvest(data: bytes, at: float, harvest: Harvest) -> str | None:
    if len(data) > LARGEST_PAYLOAD:
        return f"larger than {LARGEST_PAYLOAD // 1_000_000} MB"
    read = read_payload if b'"hook_event_name"' in data else read_report
    if data.startswith(STATUS_PREFIX):
        read = read_status
    try:
        try:
            read(data, at, harvest)
        except ValueError:
            read(repaired(data) or data, at, harvest)
    except Exception as error:  # noqa: BLE001 (the border of one event: it costs only itself)
        return f"{type(error).__name__}: {error}"
    return None
