"""Carrying out an operation, whether it came over the socket or from a lone command."""

from collections.abc import Awaitable, Callable

import anyio

from ..protocol import CatchUp, Done, Operation, Progress
from .recorder import Recorder

Tell = Callable[[Progress], Awaitable[None]]


async def carry_out(operation: Operation, recorder: Recorder, tell: Tell, *, sweep: bool) -> Done:
    """Somebody must be clearing the recorder's backlog meanwhile."""
    return await _catch_up(operation, recorder, sweep)


async def _catch_up(operation: CatchUp, recorder: Recorder, sweep: bool) -> Done:
    with anyio.move_on_after(operation.patience) as patience:
        await recorder.catch_up(sweep=sweep)
        if recorder.backlog.busy:
            await recorder.backlog.cleared()
            await recorder.catch_up(sweep=False)
    return Done(partial=patience.cancelled_caught, warning=recorder.warning)
