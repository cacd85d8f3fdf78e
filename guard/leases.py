"""Leases, which let the hook pass a call without asking while no cap can be overshot.

The client writes its log up to a tenth of a second late, or later on a busy machine, so the latest
replies' costs are unknown. The hook counts each agent's replies in `<session>.<agent>.count`. The
server writes the highest count that may pass to `<session>.<agent>.lease`, with its own pid:

    the replies that it has priced + 1 + the agent's part of the spare requests

A request is spare if the cap has room for it at the most that a request can cost. So only an
agent's last two requests can end past the cap: the one unpriced reply, and the request that the
hook then lets through. That holds however late the server is, since it only ever issues a lease
too low. With no lease the hook asks, and the server waits for the log until it can issue one.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from ..core.files import write_private

_ACTIVE_SECONDS = 60


class Lease:
    """One agent's count and lease."""

    def __init__(self, folder: Path, session: str, agent: str) -> None:
        name = f"{session}.{agent or 'main'}"
        self._count_file, self._file = folder / f"{name}.count", folder / f"{name}.lease"
        self._uncounted = 0  # The logged replies that the hook did not count, as before a resume.
        self._issued: int | None = None
        self._counted = 0
        self._active_at = 0.0
        self.may_be_issued = False
        self.silent_at: int | None = None
        """How many replies the log had when it stopped growing, if it has."""

    @property
    def is_active(self) -> bool:
        return time.monotonic() - self._active_at < _ACTIVE_SECONDS

    def unlogged(self, logged: int, *, is_asking: bool = False) -> int:
        """Return how many counted replies the log lacks. Read the log first."""
        counted = self._read_count()
        if is_asking or counted != self._counted:
            self._counted, self._active_at = counted, time.monotonic()
        # A reply is logged before it is counted, but only one, and none while its hook is asking.
        self._uncounted = max(self._uncounted, logged - counted - (not is_asking))
        if self.silent_at is not None and logged > self.silent_at:
            self.silent_at = None
        return counted - (logged - self._uncounted)

    def write_off(self, logged: int) -> None:
        """Stop waiting for the replies that the log lacks, until it grows again."""
        self._uncounted, self.silent_at = logged - self._counted, logged

    def issue(self, logged: int, spare: int) -> None:
        if (last := logged - self._uncounted + 1 + spare) != self._issued:
            write_private(self._file, f"{last} {os.getpid()}\n".encode(), sync=False)
            self._issued = last

    def revoke(self) -> None:
        if self._issued is not None:
            self._file.unlink(missing_ok=True)
            self._issued = None

    def _read_count(self) -> int:
        with suppress(OSError, ValueError), self._count_file.open("rb") as file:
            return int(file.readline(12))
        return 0


def revoke_all(folder: Path) -> None:
    for file in folder.glob("*.lease"):
        file.unlink(missing_ok=True)
