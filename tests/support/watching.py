"""Driving the live screen without a terminal."""

import asyncio
import time
from contextlib import asynccontextmanager

from ctxstats.queries.board import BoardReader
from ctxstats.queries.lookups import Lookups
from ctxstats.views.watch.app import WatchApp

_PATIENCE_SECONDS = 60


class Viewer:
    """Someone in front of the screen."""

    def __init__(self, pilot):
        self.app = pilot.app
        self.press = pilot.press
        self.pause = pilot.pause

    @property
    def text(self):
        # Textual has no public way to the characters on a screen.
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def sees(self, *words):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not all(word in self.text for word in words):
            assert time.monotonic() < deadline, f"{words} never showed on\n{self.text}"
            await asyncio.sleep(0.01)
        return self.text


@asynccontextmanager
async def watching(paths, boards, size=(80, 24)):
    async with WatchApp(boards, Lookups(paths)).run_test(size=size) as pilot:
        viewer = Viewer(pilot)
        await viewer.sees("ctx-stats  ")
        yield viewer


def screenshot(paths, size=(100, 28), now=None, keys=()):
    """An SVG of the screen on that store, as at `now`, after those keys. It needs no daemon."""

    async def take():
        board = BoardReader(paths).read(now or time.time())
        async with watching(paths, [board], size) as viewer:
            await viewer.press(*keys)
            await viewer.app.workers.wait_for_complete()
            await viewer.pause()
            return viewer.app.export_screenshot()

    return asyncio.run(take())
