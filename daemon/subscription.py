"""Telling subscribers that the store has changed.

They are told only that, and read the store themselves. Each asks again when it is ready, so
nothing is queued for one that is slow or stuck, and the writer never waits for it.
"""

import anyio
from anyio.abc import ByteSendStream
from anyio.streams.buffered import BufferedByteReceiveStream
from ctxstats.core.protocol import AWAIT_CHANGE, Changed, encode

_HEARTBEAT_SECONDS = 1


class Commits:
    def __init__(self) -> None:
        self._next: anyio.Event | None = None

    def next(self) -> anyio.Event:
        """Set by the first commit from now on."""
        self._next = self._next or anyio.Event()
        return self._next

    def announce(self) -> None:
        if self._next:
            self._next.set()
            self._next = None


async def serve_subscriber(
    commits: Commits, requests: BufferedByteReceiveStream, answers: ByteSendStream
) -> None:
    """Until it hangs up, which raises. Its first request has been read."""
    while True:
        # Before the answer, so that a commit during the subscriber's reading is not missed.
        commit = commits.next()
        await answers.send(encode(Changed()))
        if await requests.receive_exactly(len(AWAIT_CHANGE) + 1) != AWAIT_CHANGE + b"\n":
            return
        with anyio.move_on_after(_HEARTBEAT_SECONDS):
            await commit.wait()
