"""A new reader replaces what an earlier one took from the same lines, and nothing else."""

import sqlite3
from contextlib import closing

import pytest
from ctxstats.daemon import tailer
from recording import stored, totals
from story import Story


def as_if_read_by_an_earlier_reader(home):
    """That one gave the replies other ids."""
    with closing(sqlite3.connect(home.paths.database)) as db, db:
        db.execute(
            "UPDATE events SET id = 'old' || id, line = NULL, identity = NULL,"
            " facts = json_set(facts, '$.request', 'old' || id) WHERE kind = 'reply'"
        )
        db.execute("UPDATE events SET reader = 1")
        db.execute("UPDATE sources SET reader = 'earlier'")
        db.execute(
            "UPDATE notes SET value = 'earlier' WHERE name IN ('reread_by', 'settings_stamp')"
        )


def old_replies(home):
    return len(stored(home, "SELECT id FROM events WHERE id LIKE 'old%'"))


@pytest.fixture
def log(quick):
    story = Story(live=False)
    for _ in range(3):
        story.prompt().reply()
    with story.subagent():
        story.reply()
    file = story.write(quick.path / "backup")
    quick.run("import", quick.path / "backup")
    as_if_read_by_an_earlier_reader(quick)
    return file


@pytest.mark.parametrize("chunk_bytes", [1, 500_000])
def test_a_log_imported_by_its_path_is_read_again_unasked(quick, log, chunk_bytes, monkeypatch):
    monkeypatch.setattr(tailer, "_CHUNK_BYTES", chunk_bytes)
    assert (totals(quick, "requests"), old_replies(quick)) == (4, 0)


def test_one_that_has_grown_since_waits_for_an_import(quick, log):
    with log.open("ab") as file:
        file.write(b'{"type": "summary", "summary": "More"}\n')
    assert (totals(quick, "requests"), old_replies(quick)) == (4, 3)
    quick.run("import", log)
    assert (totals(quick, "requests"), old_replies(quick)) == (4, 0)


def test_what_a_log_no_longer_holds_is_kept(quick, log):
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:2]))
    next(log.parent.rglob("agent-*.jsonl")).unlink()
    quick.run("import", quick.path / "backup")
    assert (totals(quick, "requests"), old_replies(quick)) == (4, 3)


def test_another_log_under_the_same_name_replaces_nothing(quick, log):
    later = Story(log.stem, live=False).wait(3600).prompt().reply()
    log.unlink()
    quick.run("import", later.write(quick.path / "backup"))
    assert (totals(quick, "requests"), old_replies(quick)) == (5, 3)
