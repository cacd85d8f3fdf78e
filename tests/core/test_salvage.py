"""Reading a damaged SQLite database."""

import sqlite3
from contextlib import closing

import pytest
from ctxstats.core.salvage import count_rows, open_damaged, readable_rows

PAGE = 4096
NOTES = [(f"note {number:03} " + "x" * 200,) for number in range(100)]


def make(file, notes=(), *, vacuum=False):
    """Create a database whose schema takes several pages, and moves in a VACUUM."""
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        db.execute(f"PRAGMA page_size = {PAGE}")
        for number in range(30):
            db.execute(f"CREATE TABLE other{number} (column_with_a_long_name_{'x' * 200})")
            db.execute(f"CREATE INDEX index{number} ON other{number} ((1))")
        db.execute("CREATE TABLE notes (body, id UNIQUE)")
        db.executemany("INSERT INTO notes (body) VALUES (?)", notes)
        if vacuum:
            db.execute("VACUUM")
    return file


def salvaged(folder, file, offset):
    """Overwrite the page at this offset. Return the notes that are left, and their count."""
    data, start = file.read_bytes(), offset // PAGE * PAGE
    file.write_bytes(damaged := data[:start] + b"\xff" * PAGE + data[start + PAGE :])
    template = make(folder / "template.db")
    with closing(open_damaged(file, folder / "copy.db", template, {"notes": "body"})) as db:
        found = list(readable_rows(db, "notes", "body")), count_rows(db, "notes")
    assert file.read_bytes() == damaged
    return found


@pytest.mark.parametrize("vacuum", [False, True])
def test_a_lost_first_page_costs_no_row(tmp_path, vacuum):
    file = make(tmp_path / "notes.db", NOTES, vacuum=vacuum)
    assert salvaged(tmp_path, file, 0) == (NOTES, 100)


def test_a_lost_page_of_rows_costs_only_those_and_they_are_counted(tmp_path):
    file = make(tmp_path / "notes.db", NOTES, vacuum=True)
    notes, count = salvaged(tmp_path, file, file.read_bytes().index(b"note 050"))
    assert NOTES[50] not in notes
    assert (notes[0], notes[-1], count) == (NOTES[0], NOTES[-1], 100)
    assert len(notes) >= 80
