"""Running the backlog's jobs in worker processes. In a thread they would starve live commits."""

import asyncio
import multiprocessing
import os
import signal
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

from ..settings.loading import Settings
from .workers import start_worker

T = TypeVar("T")


class Pool:
    """Worker processes that all use the settings that they were started with."""

    def __init__(self, settings: Settings, database: Path) -> None:
        self.settings = settings
        self.size = os.cpu_count() or 1
        context = multiprocessing.get_context("spawn")
        arguments = (settings.config, settings.profiles, settings.price_sources, database)
        self._executor = ProcessPoolExecutor(self.size, context, start_worker, arguments)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    async def run(self, job: Callable[..., T], argument: object) -> T:
        # A worker that starts here inherits the mask, and so prints no traceback on a Ctrl-C.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            future = self._executor.submit(job, argument)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        return await asyncio.wrap_future(future)
