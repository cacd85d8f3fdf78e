"""A store of another format, a damaged one, and one with a reader in the way."""

import sqlite3
from contextlib import closing

import pytest
from ctxstats.daemon import backlog, tailer, workers
from ctxstats.store import database, space
from recording import ask, imported, stored, totals, write
from story import Story


def make_newer(file):
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA user_version = 999")


def damage(file):
    file.write_bytes(b"not a database" * 1000)


@pytest.mark.parametrize(("spoil", "fix"), [(make_newer, "Upgrade"), (damage, "Move it aside")])
def test_a_store_that_cannot_be_used_is_refused_and_left_as_it_is(quick, story, spoil, fix):
    imported(quick, story.reply())
    spoil(quick.paths.database)
    before = quick.paths.database.read_bytes()
    story.reply().spool(quick)
    for command in (["sessions"], ["import"], ["daemon", "start"], ["store", "rebuild"]):
        done = quick.run(*command, check=False)
        assert (done.returncode, fix in done.stderr) == (1, True), done
    assert fix in quick.run("doctor", check=False).stdout
    assert quick.paths.database.read_bytes() == before
    assert list(quick.paths.spool.iterdir())


@pytest.mark.parametrize("command", ["sessions", "import", "doctor"])
def test_an_older_store_is_migrated_before_any_query(quick, history, monkeypatch, command):
    imported(quick, history.reply())
    real, newest = database.migrate, database.FORMAT + 1

    def with_one_more(db, version):
        real(db, version)
        db.execute(f"PRAGMA user_version = {newest}")

    monkeypatch.setattr(database, "FORMAT", newest)
    monkeypatch.setattr(database, "migrate", with_one_more)
    quick.run(command, check=command != "doctor")
    assert stored(quick, "PRAGMA user_version") == [newest]
    assert totals(quick, "requests") == 1


def test_the_wal_stays_bounded_beside_a_reader(quick, monkeypatch):
    imported(quick, Story(live=False).reply())
    words = " ".join(f"word{number}" for number in range(700))
    write(quick, *(Story(live=False).prompt(words).reply(words) for _ in range(120)))
    monkeypatch.setattr(tailer, "_MOST_BYTES_IN_PASSING", 0)
    monkeypatch.setattr(workers, "_MOST_WORKERS", 1)
    monkeypatch.setattr(backlog, "_JOB_FILES", 2)
    monkeypatch.setattr(backlog, "_LARGEST_WAL", 300_000)
    with closing(sqlite3.connect(quick.paths.database)) as reader, monkeypatch.context() as patch:
        patch.setattr(backlog, "_READER_PATIENCE_SECONDS", 1)
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM events").fetchall()
        assert "kept a read" in quick.run("import", check=False).stderr
        assert space.wal_size(quick.paths.database) < 2_000_000
    quick.run("import")
    assert len(ask(quick, "sessions")["sessions"]) == 121
