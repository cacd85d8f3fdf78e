"""`store rebuild` on a damaged store."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest
from ctxstats.daemon.recovery import recover
from recording import QuickHome, ask, imported, snippets, stored, totals
from story import Story

PAGE = 8192
CALLS = 60
NO_LOSS = "None"


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A session whose log is gone and that has a tag, one whose log stays, and a forgotten one."""
    with QuickHome(tmp_path_factory.mktemp("home")) as home:
        [log] = imported(home, Story("old", live=False).prompt("okapi").reply())
        home.run("annotate", "old", "--tag", "arm=blue")
        ask(home, "sessions")
        log.unlink()
        long = Story("long", live=False)
        for number in range(CALLS):
            long.bash(
                f"cat part{number}",
                f"zebra{number} {random.Random(number).randbytes(300).hex(' ')}",
            )
        imported(home, long, Story("secret", live=False).prompt("quagga").reply())
        home.run("store", "forget", "secret")
        shutil.copytree(home.paths.state, home.path / "sound")
        yield home


@pytest.fixture
def home(sound):
    shutil.rmtree(sound.paths.state, ignore_errors=True)
    shutil.copytree(sound.path / "sound", sound.paths.state)
    return sound


def overwrite(file, offset, size):
    with file.open("r+b") as opened:
        opened.seek(offset)
        opened.write(b"\xa5" * size)


def root_of(name):
    def spoil(file):
        with closing(sqlite3.connect(file)) as db:
            [(page,)] = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", (name,))
        overwrite(file, (page - 1) * PAGE, PAGE)

    return spoil


def running(statement):
    def spoil(file):
        with closing(sqlite3.connect(file)) as db, db:
            db.execute(statement)

    return spoil


def cut(file):
    file.write_bytes(file.read_bytes()[: -2 * PAGE - 100])


def sessions(home):
    return sorted(session["id"] for session in ask(home, "sessions")["sessions"])


DAMAGE = {
    "first page": (lambda file: overwrite(file, 0, PAGE), NO_LOSS),
    "cut": (cut, "2 sessions"),
    "text": (root_of("blocks"), "Could not read"),
    "event": (running("UPDATE events SET facts = '{x' WHERE number = 99"), "not read 1 event."),
    "sessions": (root_of("sessions"), NO_LOSS),
    "forgotten": (root_of("forgotten"), NO_LOSS),
    "index": (running("UPDATE text_index_data SET block = x'ffffffffffff'"), NO_LOSS),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_it_keeps_the_file_recovers_what_no_log_holds_and_says_what_was_lost(home, damage):
    spoil, account = DAMAGE[damage]
    events = stored(home, "SELECT count(*) FROM events")
    spoil(home.paths.database)
    spoilt = home.paths.database.read_bytes()

    assert account in home.run("store", "rebuild").stdout
    [kept] = home.paths.state.glob("damaged-*.db")
    assert (kept.read_bytes(), kept.stat().st_mode & 0o077) == (spoilt, 0)
    assert stored(home, "PRAGMA integrity_check") == ["ok"]
    assert stored(home, "SELECT count(*) FROM events") == events
    assert (sessions(home), totals(home, "tool_calls")) == (["long", "old"], CALLS)
    assert (snippets(home, "okapi"), len(snippets(home, "zebra30"))) == (["okapi"], 1)
    assert ask(home, "show", "old")["tags"] == {"arm": "blue"}


def test_with_nothing_left_a_forgotten_session_comes_back_only_after_a_warning(home):
    home.paths.database.write_bytes(b"")
    said = home.run("store", "rebuild").stdout
    assert "unknown number" in said
    assert "forgotten" in said and "ctx-stats import" in said
    assert sessions(home) == []
    home.run("import")
    assert "damaged-" in home.run("store", "forget", "secret").stderr
    assert sessions(home) == ["long"]


def test_rows_that_read_as_nulls_are_named_as_damage(home):
    with closing(sqlite3.connect(home.paths.database)) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'roots'")
    with home.paths.database.open("r+b") as file:
        file.seek(page * PAGE - PAGE // 2)
        file.write(bytes(PAGE // 2))
    assert "store rebuild" in home.run("sessions", check=False).stderr


def test_a_second_recovery_replaces_no_kept_file_and_a_purge_leaves_none(home):
    spoilt = b"\xa5" * PAGE
    home.paths.database.write_bytes(spoilt)
    first, second = recover(home.paths), recover(home.paths)
    assert first.kept_as.read_bytes() == spoilt != second.kept_as.read_bytes()
    home.paths.recovering.mkdir()
    (home.paths.recovering / "working-copy.db").touch()
    home.run("uninstall", "--purge", "--yes")
    assert list(home.paths.state.rglob("*")) == []


def test_a_sound_store_is_not_replaced(home):
    assert "Rebuilt" in home.run("store", "rebuild").stdout
    assert not list(home.paths.state.glob("damaged-*"))
