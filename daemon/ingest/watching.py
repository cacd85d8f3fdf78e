"""Waking up when the spool or a log changes. A watcher can fail, so its owner also polls."""

import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio
import watchfiles

from ...core.errors import first_cause

logger = logging.getLogger(__name__)

OnChange = Callable[[set[str]], Awaitable[None]]

_RETRY_SECONDS = 600
_WATCH_ERRORS = (OSError, RuntimeError, ValueError)
# By default it would poll on all of WSL, and hide every error, even that no watches are left.
_OPTIONS: dict[str, Any] = {"force_polling": False, "ignore_permission_denied": False}


def why_unwatchable(folder: Path) -> str | None:
    try:
        next(watchfiles.watch(folder, step=1, rust_timeout=1, yield_on_timeout=True, **_OPTIONS))
    except _WATCH_ERRORS as error:
        return str(error).partition(" about ")[0].rstrip(".")
    return None


class Watcher:
    """Watches a changing set of folders, and starts over when one appears or is recreated."""

    def __init__(self, on_change: OnChange, *, step_ms: int, debounce_ms: int) -> None:
        self._on_change = on_change
        self._step_ms = step_ms
        self._debounce_ms = debounce_ms
        self._folders: dict[str, int] = {}
        self._outdated = anyio.Event()
        self.failed = False  # As when the system has no watches left.

    def watch(self, places: list[str]) -> bool:
        """Set the folders to watch. Return whether they differ, so changes may have been missed."""
        folders = {}
        for place in filter(os.path.isdir, places):
            with suppress(OSError):
                folders[place] = os.stat(place).st_ino
        if folders == self._folders:
            return False
        self._folders = folders
        self._outdated.set()
        return True

    def stop(self) -> None:
        """Stop watching. Call this before cancelling `run`, or its thread delays the exit."""
        self._folders = {}
        self._outdated.set()

    async def run(self) -> None:
        while True:
            self._outdated = anyio.Event()
            try:
                if self._folders:
                    await self._watch_until_outdated()
            except* _WATCH_ERRORS as errors:  # Once it has begun, `awatch` raises in a task group.
                folders = ", ".join(self._folders)
                logger.warning("Can't watch %s (%s); polling.", folders, first_cause(errors))
                self.failed = True
            with anyio.move_on_after(_RETRY_SECONDS):
                await self._outdated.wait()

    async def _watch_until_outdated(self) -> None:
        self.failed = False
        async for changes in watchfiles.awatch(
            *self._folders,
            watch_filter=lambda change, _: change is not watchfiles.Change.deleted,
            step=self._step_ms,
            debounce=self._debounce_ms,
            stop_event=self._outdated,
            **_OPTIONS,
        ):
            await self._on_change({path for _, path in changes})
