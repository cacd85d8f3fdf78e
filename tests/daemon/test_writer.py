"""When the writer loads a running session, and when it recomputes one."""

from unittest.mock import Mock

import pytest
from ctxstats.daemon import tailer, writer
from recorders import with_recorder
from recording import stored


def test_history_is_added_to_a_running_session_without_loading_it_again(quick, story, monkeypatch):
    monkeypatch.setattr(writer, "build_session", load := Mock(wraps=writer.build_session))

    async def work(recorder):
        await recorder.catch_up(sweep=False)
        for _ in range(3):
            await recorder.tailer.read_history([str(story.reply().write(quick.path / ".claude"))])
            await recorder.catch_up(sweep=False)

    story.prompt().spool(quick)
    with_recorder(quick, work)
    assert (load.call_count, stored(quick, "SELECT requests FROM sessions")) == (1, [3])


@pytest.mark.parametrize("keeps_snapshots", [True, False])
def test_a_compaction_is_recomputed_at_once_only_for_a_plugins_snapshot(
    quick, story, monkeypatch, keeps_snapshots
):
    monkeypatch.setattr(writer, "_RECOMPUTE_SECONDS", 3600)
    monkeypatch.setattr(writer, "recompute", recompute := Mock(wraps=writer.recompute))

    async def work(recorder):
        await recorder.ingest_spool()
        await recorder.tailer.read_new()
        await recorder.recompute_stale(everything=False)

    (story.with_context_mode() if keeps_snapshots else story).prompt().compact().spool(quick)
    with_recorder(quick, work)
    assert recompute.call_count == keeps_snapshots


def test_a_slow_listing_of_subagents_waits_for_a_question(quick, story, monkeypatch):
    monkeypatch.setattr(tailer, "_LISTING_SHARE", 1e-12)

    async def work(recorder):
        await recorder.catch_up(sweep=False)
        with story.reply().subagent():
            story.reply()
        story.write(quick.path / ".claude")
        for asked, requests in ((False, 1), (True, 2)):
            await recorder.tailer.read_new(asked=asked)
            assert stored(quick, "SELECT requests FROM sessions") == [requests]

    story.prompt().spool(quick)
    with_recorder(quick, work)
