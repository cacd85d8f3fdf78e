"""Text that has left the store leaves every file that was made of it."""

import sqlite3
import time
from contextlib import closing

import pytest
from ctxstats.core.config import Config
from ctxstats.daemon import recompute, text_cleanup
from ctxstats.daemon.listeners.summaries import Summaries
from ctxstats.daemon.retention import apply_limits
from ctxstats.daemon.text_cleanup import clear_old_text, redact_next_session
from ctxstats.runtime.storage import captures
from ctxstats.runtime.workspace import Workspace
from ctxstats.store import cleanup, pruning
from recorders import with_recorder
from recording import ask, configure, eventually, files_holding, imported, stored
from story import Story


def summarised(home, word, days=40):
    """A hooked session that has ended, whose summary quotes the word."""
    story = Story(at=time.time() - days * 86_400).prompt("Begin").reply().prompt(f"Find the {word}")
    for _ in range(4):
        story.bash(f"pytest -k {word}", f"{word} failed", exit_code=1)
    story.reply(word).end().spool(home)
    ask(home, "sessions")
    return story


def quoting(folder, word):
    return sorted(file.suffix for file in folder.iterdir() if word in file.read_text())


@pytest.fixture
def lax_sqlite(monkeypatch):
    """Some builds of SQLite zero what is deleted, which would hide a page that was left."""
    real = sqlite3.connect

    def connect(*args, **options):
        db = real(*args, **options)
        db.execute("PRAGMA secure_delete = OFF")
        return db

    monkeypatch.setattr(sqlite3, "connect", connect)


@pytest.mark.usefixtures("lax_sqlite")
@pytest.mark.parametrize("by", ["command", "command beside a daemon", "daemon"])
def test_pruned_text_is_in_no_byte_of_the_state_folder(quick, by):
    old, _ = summarised(quick, "zebra"), summarised(quick, "okapi", days=1)
    old.line("assistant", message={"usage": {"input_tokens": "zebra"}}).spool(quick)
    with Workspace.at(quick.project, quick.paths, Config()).db() as db:
        captures.save(
            db, old.id, captures.CaptureKind.OUTPUT, "make", "zebra", time.time() - 40 * 86_400
        )
    quick.run("export", old.id, "--open", env={"BROWSER": "true"})
    for file in ("status.json", f"summaries/.{old.id}.md.x.ctx-stats-draft"):
        (quick.paths.state / file).write_text("zebra")
    assert len(files_holding(quick, "zebra")) == 7
    assert "zebra" in stored(quick, "SELECT sample FROM problems")[0]

    if by == "daemon":
        configure(quick, "[store]\nmax_text_days = 30")
    if "daemon" in by:
        quick.run("daemon", "start")
    if by == "daemon":
        assert eventually(lambda: not files_holding(quick, "zebra"))
    else:
        quick.run("store", "prune", "--older-than", "30d")

    assert files_holding(quick, "zebra") == []
    assert "zebra" not in str(ask(quick, "show", old.id))
    assert len(list(quick.paths.summaries.iterdir())) == 4
    assert quoting(quick.paths.summaries, "okapi") == [".json", ".md"]


def test_summaries_are_rewritten_in_both_folders_though_disabled_and_none_is_made(quick):
    summarised(quick, "zebra")
    configure(quick, "[summaries]\nfolder = 'notes'")
    second, notes = summarised(quick, "zebra"), quick.paths.config_dir / "notes"
    (notes / f"{second.id}.json").unlink()
    (notes / "mine.txt").write_text("zebra")
    configure(quick, "[summaries]\nfolder = 'notes'\nenabled = false")
    assert quoting(notes, "zebra") == [".md", ".txt"]
    quick.run("store", "prune", "--older-than", "0d")
    assert (files_holding(quick, "zebra"), quoting(notes, "zebra")) == ([], [".txt"])
    assert sorted(file.name for file in notes.iterdir()) == [f"{second.id}.md", "mine.txt"]


def test_a_session_that_cannot_be_recomputed_keeps_no_quotation(quick, monkeypatch):
    story = summarised(quick, "zebra")
    monkeypatch.setattr(recompute, "_recompute", lambda *_: 1 / 0)
    quick.run("store", "prune", "--older-than", "0d")
    assert files_holding(quick, "zebra") == []
    assert "zebra" not in str(ask(quick, "show", story.id))


def test_a_store_that_was_pruned_with_no_record_says_so_and_loses_its_old_quotations(quick):
    quick.env["TZ"] = "UTC"
    summarised(quick, "zebra")
    with closing(sqlite3.connect(quick.paths.database)) as db, db:
        db.execute("UPDATE sessions SET text_since = unixepoch()")
        db.execute("DELETE FROM texts")
        db.execute("INSERT INTO notes VALUES ('redaction_owed', '')")  # As the migration does.
        db.execute("INSERT INTO text_index (text_index) VALUES ('delete-all')")
    today = time.strftime("%Y-%m-%d", time.gmtime())
    for _ in ("before the first prune", "after it"):
        shown = " ".join(quick.run("search", "zebra").stdout.split())
        assert today in shown and "no record" in shown
        assert [each["texts"] for each in ask(quick)["store"]["pruned"]] == [None]
        with_recorder(quick, apply_limits)
    assert files_holding(quick, "zebra") == []


def test_text_that_changes_again_during_the_recomputing_is_cleared_too(quick, monkeypatch):
    async def change_and_recompute(recorder):
        async with recorder.writer.transaction() as db:
            await pruning.delete_texts(db, 1)
            await cleanup.mark_text_changed(db, [story.id])
        await real(recorder)

    async def clear(recorder):
        async with recorder.writer.transaction() as db:
            await cleanup.mark_text_changed(db, [story.id])
        await clear_old_text(recorder)
        assert cleanup.marked_sessions(recorder.read_db) == []

    story, real = summarised(quick, "zebra"), text_cleanup._recompute
    monkeypatch.setattr(text_cleanup, "_recompute", change_and_recompute)
    with_recorder(quick, clear)
    assert files_holding(quick, "zebra") == []


@pytest.mark.parametrize("fault", [ZeroDivisionError, PermissionError])
def test_files_that_were_not_rewritten_are_so_by_the_next_call(quick, monkeypatch, fault):
    def fail(*_):
        raise fault

    async def change_text(recorder):
        async with recorder.writer.transaction() as db:
            await pruning.delete_texts(db, 1)
            await cleanup.mark_text_changed(db, [story.id])
        return await clear_old_text(recorder)

    story = summarised(quick, "zebra")
    with monkeypatch.context() as patch:
        patch.setattr(Summaries, "on_text_changed", fail)
        if fault is PermissionError:
            assert "store prune" in with_recorder(quick, change_text)[0]
        else:
            with pytest.raises(ExceptionGroup):
                with_recorder(quick, change_text)
    assert quoting(quick.paths.summaries, "zebra") == [".json", ".md"]
    assert with_recorder(quick, clear_old_text) == []
    assert files_holding(quick, "zebra") == []
    assert stored(quick, "SELECT name FROM notes WHERE name LIKE '%owed%'") == []


def test_a_fork_is_redacted_again_together_with_the_parent_that_names_its_secret(quick):
    parent = Story("parent", live=False).prompt().reply()
    imported(
        quick, parent, parent.fork("fork").prompt().reply(), Story("other", live=False).reply()
    )
    with closing(sqlite3.connect(quick.paths.database)) as db, db:
        db.execute("UPDATE sessions SET unredacted = 1")
    with_recorder(quick, lambda recorder: redact_next_session(recorder, only="fork"))
    assert stored(quick, "SELECT id FROM sessions WHERE unredacted") == ["other"]
