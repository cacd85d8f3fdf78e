"""Reading a damaged SQLite database."""

import sqlite3
from contextlib import closing

import pytest
from ctxstats.core.salvage import count_rows, open_damaged, readable_rows, rows_in_pages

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


LONG_NOTES = [(f"note {number:03} " + "y" * 3 * PAGE,) for number in range(100, 103)]
DELETED = ("note 020 " + "x" * 200,)


def crashed(folder):
    """Return a database, a WAL that adds half its notes and deletes one, and the two merged."""
    file = make(folder / "whole.db", NOTES[:50] + LONG_NOTES[:2])
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON")
        db.executemany("INSERT INTO notes (body) VALUES (?)", NOTES[50:] + LONG_NOTES[2:])
        db.execute("DELETE FROM notes WHERE body = ?", DELETED)
        found = file.read_bytes(), (folder / "whole.db-wal").read_bytes()
    return *found, file.read_bytes()


@pytest.mark.parametrize("in_wal", [False, True])
@pytest.mark.parametrize("byte", [b"\0", b"\xff"])
def test_any_lost_page_costs_only_the_rows_that_it_held(tmp_path, in_wal, byte):
    earlier, wal, checkpointed = crashed(tmp_path)
    data = earlier if in_wal else checkpointed
    file, template = tmp_path / "notes.db", make(tmp_path / "template.db")
    (tmp_path / "notes.db-wal").write_bytes(wal if in_wal else b"")
    notes = {*NOTES, *LONG_NOTES} - {DELETED}
    for start in range(0, len(data), PAGE):
        page, copy = data[start : start + PAGE], tmp_path / f"copy{start}.db"
        file.write_bytes(data[:start] + byte * PAGE + data[start + PAGE :])
        open_damaged(file, copy, template, {"notes": "body"}).close()
        found = set(rows_in_pages(copy, "body"))
        assert DELETED not in found
        lost = {note for note in notes - found if note[0][:8].encode() not in page}
        is_overflow = page.endswith(b"y" * 100) or page[4:].startswith(b"y" * 100)
        assert len(lost) <= is_overflow and lost <= set(LONG_NOTES), start // PAGE
        assert not in_wal or found >= {*NOTES[50:], LONG_NOTES[2]}
