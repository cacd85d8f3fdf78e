"""A store of another format, a damaged one, a full disk, and another program in the way."""

import json
import sqlite3
from contextlib import closing

import pytest
from ctxstats.daemon import backlog, writer
from ctxstats.queries.sessions import count_sessions
from ctxstats.store import connection, database
from ctxstats.store.filters import Filters
from forking import forker
from installing import CHECKOUT
from recording import ask, imported, stored, totals, write
from story import Story


def make_newer(file):
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA user_version = 999")


def damage(file):
    file.write_bytes(b"not a database" * 1000)


def empty(file):
    file.write_bytes(b"")


@pytest.mark.parametrize(
    ("spoil", "fix"), [(make_newer, "Upgrade"), (damage, "store rebuild"), (empty, "store rebuild")]
)
def test_a_store_that_cannot_be_used_is_refused_and_left_as_it_is(quick, story, spoil, fix):
    imported(quick, story.reply())
    spoil(quick.paths.database)
    before = quick.paths.database.read_bytes()
    story.reply().spool(quick)
    writing = ["store", "rebuild" if spoil is make_newer else "prune"]
    for command in (["sessions"], ["import"], ["daemon", "start"], writing):
        done = quick.run(*command, check=False)
        assert (done.returncode, fix in done.stderr) == (1, True), done
    assert fix in quick.run("doctor", check=False).stdout
    assert quick.paths.database.read_bytes() == before
    assert list(quick.paths.spool.iterdir())


@pytest.mark.parametrize("command", ["sessions", "import", "doctor"])
def test_an_older_store_is_migrated_before_any_query(quick, history, monkeypatch, command):
    imported(quick, history.reply())
    scripts, newest = [*database.migrations(), "SELECT 1;"], database.FORMAT + 1
    monkeypatch.setattr(database, "FORMAT", newest)
    monkeypatch.setattr(database, "migrations", lambda: scripts)
    quick.run(command, check=command != "doctor")
    assert stored(quick, "PRAGMA user_version") == [newest]
    assert totals(quick, "requests") == 1


def test_the_format_counts_the_migrations():
    assert len(database.migrations()) == database.FORMAT


@pytest.mark.parametrize(
    ("hold", "advice"), [("BEGIN IMMEDIATE", "locked"), ("BEGIN", "Another program")]
)
def test_beside_another_program_events_wait_and_a_question_says_why(
    quick, story, monkeypatch, hold, advice
):
    imported(quick, Story(live=False).reply())
    monkeypatch.setattr(connection, "_BUSY_MS", 10)
    monkeypatch.setattr(writer, "_MAX_WAL_BYTES", 0)
    with closing(sqlite3.connect(quick.paths.database, isolation_level=None)) as other:
        other.execute(hold)
        other.execute("SELECT * FROM events").fetchall()
        story.bash("ls").spool(quick)
        done = quick.run("usage", "--json")
        assert (advice in done.stderr, json.loads(done.stdout)["partial"]) == (True, True)
    assert totals(quick, "requests", "tool_calls") == (2, 1)


def test_a_disk_that_fills_in_a_commit_loses_nothing(quick, story, monkeypatch):
    imported(quick, Story(live=False).reply())
    for number in range(40):
        story.bash(f"cat {number}", f"zebra{number} " * 100)
    story.spool(quick)
    [pages] = stored(quick, "PRAGMA page_count")
    with monkeypatch.context() as patch:
        patch.setattr(connection, "_PRAGMAS", f"PRAGMA max_page_count = {pages + 3}")
        assert "Make room" in quick.run("sessions").stderr
        assert "Make room" in quick.run("import", check=False).stderr
    assert totals(quick, "requests", "tool_calls") == (41, 40)
    assert stored(quick, "SELECT count(*) FROM events WHERE kind LIKE 'call_%'") == [80]


def test_a_filter_takes_more_names_than_sqlite_takes_variables(quick):
    imported(quick, Story("7", live=False).reply())
    with closing(database.open_for_reading(quick.paths.database)) as db:
        db.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 5)
        assert count_sessions(db, Filters(sessions=tuple("0123456789"))) == 1


def test_killed_daemons_lose_and_double_nothing(quick, monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT / "perf")
    from kills import kill_daemons

    with forker(quick) as commands:
        faults, _ = kill_daemons(quick, commands, 4)
    assert faults == []


def test_the_wal_stays_bounded_beside_a_reader(quick, monkeypatch):
    imported(quick, Story(live=False).reply())
    words = " ".join(f"word{number}" for number in range(700))
    write(quick, *(Story(live=False).prompt(words).reply(words) for _ in range(120)))
    monkeypatch.setattr("ctxstats.daemon.ingest.discovery.MAX_INLINE_BYTES", 0)
    monkeypatch.setattr("ctxstats.daemon.pool.Pool.size", 1)
    monkeypatch.setattr(backlog, "_JOB_FILES", 2)
    monkeypatch.setattr(backlog, "_MAX_WAL_BYTES", 300_000)
    with closing(sqlite3.connect(quick.paths.database)) as reader, monkeypatch.context() as patch:
        patch.setattr(backlog, "_READER_TIMEOUT_SECONDS", 1)
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM events").fetchall()
        assert "Another program" in quick.run("import", check=False).stderr
        assert database.wal_size(quick.paths.database) < 2_000_000
    quick.run("import")
    assert len(ask(quick, "sessions")["sessions"]) == 121


def test_an_ended_session_leaves_the_writers_memory_and_a_running_one_stays(quick, monkeypatch):
    writers, recompute = set(), writer.Writer.recompute
    monkeypatch.setattr(writer.Writer, "recompute", lambda w, s: writers.add(w) or recompute(w, s))
    Story("ended").reply().end().spool(quick)
    Story("running").reply().spool(quick)
    ask(quick, "sessions")
    assert [list(each.running) for each in writers] == [["running"]]
