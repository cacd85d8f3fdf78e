"""Text that has left the store leaves every file that was made of it."""

import time

import anyio
import pytest
from ctxstats.cli.followers import followers
from ctxstats.cli.summaries import Summaries
from ctxstats.daemon.old_text import clear_old_text
from ctxstats.daemon.recorder import open_recorder
from ctxstats.store import pruning
from recording import ask, files_holding, stored
from story import Story


def summarised(home, word, days=40):
    """A hooked session that has ended, whose summary quotes the word."""
    story = Story(at=time.time() - days * 86_400).prompt("Go").reply().prompt(f"Find the {word}")
    for _ in range(4):
        story.bash(f"pytest -k {word}", f"{word} failed", exit_code=1)
    story.reply(word).end().spool(home)
    ask(home, "sessions")
    return story


def test_a_crash_before_the_files_are_rewritten_is_made_good_by_the_next_call(quick, monkeypatch):
    async def clear(sessions):
        async with (
            open_recorder(quick.paths, followers(quick.paths)) as recorder,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(recorder.backlog.run)
            await recorder.reload_settings()
            async with recorder.writer.transaction() as db:
                await pruning.delete_texts(db, 1)
            assert await clear_old_text(recorder, sessions) == []
            tasks.cancel_scope.cancel()

    story = summarised(quick, "zebra")
    with monkeypatch.context() as patch, pytest.raises(ExceptionGroup):
        patch.setattr(Summaries, "rewrite_files", lambda *_: 1 / 0)
        anyio.run(clear, [story.id])
    assert {f"{story.id}.md", f"{story.id}.json"} <= set(files_holding(quick, "zebra"))
    anyio.run(clear, [])
    assert files_holding(quick, "zebra") == []
    assert len(list(quick.paths.summaries.iterdir())) == 2
    assert stored(quick, "SELECT name FROM notes WHERE name LIKE '%owed%'") == []
