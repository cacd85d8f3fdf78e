"""Pruning and forgetting, in steps short enough for live events to pass between them."""

import time
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from anyio import to_thread

from ..errors import UserError
from ..protocol import Done, Forget, Prune
from ..store import forgetting, log, owed, pruning, space
from ..store.bookkeeping import read_note
from .old_text import clear_old_text
from .recorder import Recorder
from .recovery import damaged_stores
from .writer import Writer

_HEADROOM = 0.9
"""Pruning goes below the limit, so that it is not needed again at once."""

_DAY = 86_400

# Notes that outlive a crash or a full disk, so that the next prune finishes what was begun.
_PRUNING, _REWRITING = "pruning_before", owed.REWRITE


@runtime_checkable
class Keeper(Protocol):
    """A follower with sessions' text of its own. It is called in a thread."""

    def forget(self, sessions: Sequence[str], folders: Sequence[str]) -> list[str]:
        """Returns warnings of what may remain."""

    def prune(self, before: float | None) -> int:
        """Returns how many texts went."""


def _keepers(recorder: Recorder) -> list[Keeper]:
    return [each for each in recorder.followers if isinstance(each, Keeper)]


async def prune(recorder: Recorder, operation: Prune) -> int:
    """Returns how many texts went."""
    writer = recorder.writer
    pruned = await _finish_what_was_begun(recorder)
    before, megabytes = operation.before, operation.max_megabytes
    if before is None and megabytes is None:
        settings = writer.setup.config.store
        megabytes = settings.max_megabytes
        if settings.max_text_days:
            before = time.time() - settings.max_text_days * _DAY

    # A date still to come would also keep out text that is yet to be written.
    before = None if before is None else min(before, time.time())
    pruned += 0 if before is None else await _prune_before(writer, before)
    for keeper in _keepers(recorder):
        pruned += await to_thread.run_sync(keeper.prune, before)
    while megabytes is not None:
        async with writer.exclusively() as db:
            used = await space.used_bytes(db)
            if used <= megabytes * 1e6:
                break
            cutoff = await pruning.cutoff_to_free(db, used - megabytes * 1e6 * _HEADROOM)
        if not (count := await _prune_before(writer, cutoff)):
            break
        pruned += count
    # Last, since it needs room that only pruning may be able to make.
    if warnings := await clear_old_text(recorder):
        raise UserError(" ".join(warnings))
    return pruned


async def _finish_what_was_begun(recorder: Recorder) -> int:
    """Or room that is only waiting to be given back would be paid for with more text."""
    if before := read_note(recorder.reads, _PRUNING):
        return await _prune_before(recorder.writer, float(before), begun=True)
    if read_note(recorder.reads, _REWRITING):
        await _give_back_space(recorder.writer)
    return 0


async def _prune_before(writer: Writer, before: float, *, begun: bool = False) -> int:
    async with writer.transaction() as db:
        await pruning.prune_samples(db, before)
        sessions = await pruning.sessions_with_text_before(db, before)
        if sessions:
            await log.set_note(db, _PRUNING, repr(before))
    count = 0
    for session in sessions:
        async with writer.transaction() as db:
            count += await pruning.prune_session(db, session, before)
    if sessions or begun:
        await _give_back_space(writer)
        async with writer.transaction() as db:
            await log.drop_note(db, _PRUNING)
    return count


async def _give_back_space(writer: Writer) -> None:
    more = begin = True
    while more:
        async with writer.transaction() as db:
            more, begin = await space.merge_index(db, begin=begin), False
    more = True
    while more:
        async with writer.exclusively() as db:
            more = await space.release_pages(db)
    async with writer.exclusively() as db:
        await space.empty_wal(db, patience_ms=100)


async def forget(recorder: Recorder, operation: Forget) -> Done:
    writer, now = recorder.writer, time.time()
    # These go first: until the store has let go of a session, the command can be run again.
    warnings = []
    for keeper in _keepers(recorder):
        warnings += await to_thread.run_sync(keeper.forget, operation.sessions, operation.folders)
    holders: set[str] = set()
    async with writer.transaction() as db:
        await log.set_note(db, _REWRITING, "yes")
        for folder in operation.folders:
            await forgetting.remember_forgotten(db, folder, now)
        for session in operation.sessions:
            holders |= await forgetting.forget_session(db, session, now)
            for follower in recorder.followers:
                follower.session_forgotten(session, writer.setup.config)
        writer.unload([*operation.sessions, *holders])
    warnings += await clear_old_text(recorder)
    if others := sorted(holders - set(operation.sessions)):
        warnings.append(f"Copies of some messages remain in {', '.join(others)}: forget those too.")
    warnings += [f"{file} may hold them too: delete it." for file in damaged_stores(recorder.paths)]
    return Done(count=len(operation.sessions), warning=" ".join(warnings) or None)
