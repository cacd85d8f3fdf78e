"""A database gets each script once, all or nothing, and a newer one is left alone."""

import sqlite3
from contextlib import closing

import pytest
from ctxstats.core.errors import UserError
from ctxstats.core.migrations import migrate, read_format

FIRST = "CREATE TABLE notes (text); -- A comment; with semicolons;\nCREATE TABLE copies (text);"
SECOND = """
CREATE TRIGGER copy AFTER INSERT ON notes BEGIN INSERT INTO copies VALUES (new.text); END;
INSERT INTO notes VALUES ('a;b')
"""


@pytest.fixture
def db():
    with closing(sqlite3.connect(":memory:")) as connection:
        migrate(connection, "notes.db", [FIRST])
        yield connection


def test_only_the_missing_scripts_run(db):
    old_formats = []
    for _ in range(2):
        migrate(db, "notes.db", [FIRST, SECOND], finish=old_formats.append)
    assert db.execute("SELECT text FROM copies").fetchall() == [("a;b",)]
    assert (read_format(db), old_formats) == (2, [1])


def test_a_failed_migration_changes_nothing(db):
    with pytest.raises(sqlite3.OperationalError):
        migrate(db, "notes.db", [FIRST, SECOND, "DROP TABLE missing;"])
    assert (read_format(db), db.execute("SELECT * FROM notes").fetchall()) == (1, [])


def test_a_newer_format_is_refused(db):
    with pytest.raises(UserError, match=r"notes\.db.*newer"):
        migrate(db, "notes.db", [])
    assert read_format(db) == 1
