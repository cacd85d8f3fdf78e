"""The transitions of a session's life cycle."""

import anyio
import pytest
from ctxstats.core.stages import Stage
from ctxstats.signals.compute import compute_overview
from ctxstats.store import lifecycle
from ctxstats.store.connection import connect
from story import Story


@pytest.fixture
def run(tmp_path):
    """Run `steps(db, overview)` on a store whose one session has just ended."""

    async def in_store(steps):
        async with connect(tmp_path / "store.db") as db:
            await lifecycle.mark_appended(db, "s1", as_counted=False)
            await steps(db, compute_overview(Story("s1").prompt().reply().end().analysis()))

    return lambda steps: anyio.run(in_store, steps)


def test_a_result_from_an_older_revision_is_not_saved(run):
    async def steps(db, overview):
        [old] = await lifecycle.stale_sessions(db, Stage.SIGNALS)
        await lifecycle.mark_appended(db, "s1", as_counted=False)
        assert await lifecycle.save_recomputed(db, [(old, overview, True)]) == set()
        assert not await lifecycle.mark_failed(db, old)
        [new] = await lifecycle.stale_sessions(db, Stage.SIGNALS)
        assert await lifecycle.save_recomputed(db, [(new, overview, True)]) == {new}
        assert await lifecycle.stale_sessions(db, Stage.SIGNALS) == []

    run(steps)


@pytest.mark.parametrize(("is_recent", "idle"), [(True, ["s1"]), (False, [])])
def test_a_recent_session_goes_idle_once_and_only_when_recomputed(run, is_recent, idle):
    async def steps(db, overview):
        [session] = await lifecycle.stale_sessions(db, Stage.SIGNALS)
        await lifecycle.save_streamed(db, session.number, overview, {}, is_recent=is_recent)
        assert await lifecycle.newly_idle_sessions(db, 0) == []
        await lifecycle.save_recomputed(db, [(session, overview, True)])
        assert await lifecycle.newly_idle_sessions(db, 0) == idle
        await lifecycle.mark_idle(db, "s1")
        assert await lifecycle.newly_idle_sessions(db, 0) == []

    run(steps)
