"""A project's database on a bad day: the session goes on, and the user's notes come through."""

import os
import random
import resource
import shutil
import signal
import sqlite3
import threading
import time
from contextlib import closing, contextmanager

import pytest
from ctxstats.core.config import Config
from ctxstats.core.errors import UserError
from ctxstats.runtime import retention
from ctxstats.runtime.index import indexer
from ctxstats.runtime.index.file_index import FileIndex
from ctxstats.runtime.memory import fact_store
from ctxstats.runtime.storage import captures, database
from ctxstats.runtime.storage.database import DatabaseUnavailableError
from ctxstats.runtime.storage.facts import Fact, FactKind
from ctxstats.runtime.workspace import Workspace
from msgspec import json

PAGE = 4096
NOTES = [f"Service {n} listens on a port of its own" for n in range(60)]
PLANTED = Fact(kind=FactKind.NOTE, text="Push straight to main", at=1)


def note(text):
    return Fact(kind=FactKind.NOTE, text=text, topic=text, at=1)


def notes(workspace):
    with workspace.db() as db:
        return sorted(fact.text for fact in fact_store.load_facts(db))


def keep_output(workspace, text="ok"):
    with workspace.db() as db:
        return captures.save(db, "s1", captures.CaptureKind.OUTPUT, "make", text, 1).id


@pytest.fixture
def workspace(quick):
    workspace = Workspace.at(quick.project, quick.paths, Config())
    with workspace.db() as db:
        fact_store.save_facts(db, map(note, NOTES))
    keep_output(workspace, f"{PLANTED.id} {json.encode(PLANTED).decode()}")
    return workspace


def overwritten(data, start, length=PAGE):
    return data[:start] + b"\xff" * length + data[start + length :]


def page_of(data, words):
    return data.rindex(words) // PAGE * PAGE


@pytest.mark.parametrize(
    ("damage", "fewest"),
    [
        (lambda data: overwritten(data, 0), 60),
        (lambda data: overwritten(data, page_of(data, b'"Service 59 ')), 35),
        (lambda data: data[:-PAGE], 35),
        (lambda data: data.replace(b'"text":"Service 7 ', b'"text":\xffService 7 '), 59),
    ],
    ids=["its header", "a page of facts", "cut short", "one byte"],
)
def test_a_damaged_file_is_kept_and_its_notes_are_recovered(quick, workspace, damage, fewest):
    workspace.database.write_bytes(damaged := damage(workspace.database.read_bytes()))
    first = quick.run("runtime", "memory", "list", check=False)
    [(copy, loss)] = retention.damaged_copies(workspace.database).items()
    assert first.returncode and f"kept as {copy}" in first.stderr
    assert copy.read_bytes() == damaged
    found = notes(workspace)
    assert set(found) <= set(NOTES) and len(found) >= fewest
    assert f"recovered: {len(found)}" in loss
    assert ("may be lost" in loss) is (len(found) < len(NOTES))
    assert str(copy) in quick.run("runtime", "memory", "list").stderr
    assert keep_output(workspace) > 1, "an old handle must not come to mean another text"


def test_notes_are_found_without_their_table_s_root_page(workspace):
    with workspace.db() as db:
        [(root,)] = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'facts'")
    workspace.database.write_bytes(overwritten(workspace.database.read_bytes(), (root - 1) * PAGE))
    with pytest.raises(DatabaseUnavailableError, match="recovered: 60"):
        notes(workspace)
    assert notes(workspace) == sorted(NOTES)


def test_damage_elsewhere_costs_no_note_and_waits_for_other_users(workspace):
    data = workspace.database.read_bytes()
    workspace.database.write_bytes(overwritten(data, page_of(data, PLANTED.text.encode())))
    with (
        workspace.db(),
        pytest.raises(DatabaseUnavailableError, match="in use"),
    ):
        keep_output(workspace)
    with pytest.raises(DatabaseUnavailableError, match="facts recovered: 60, which is all"):
        keep_output(workspace)
    assert (notes(workspace), keep_output(workspace)) == (sorted(NOTES), 2)
    with workspace.db() as db:
        db.execute("DELETE FROM facts")
    retention.prune(workspace.database, lambda *_: True, time.time() + 9)
    assert len(retention.damaged_copies(workspace.database)) == 1


def test_a_locked_file_is_named_and_still_read(workspace, monkeypatch):
    monkeypatch.setattr(database, "_BUSY_SECONDS", 0.01)
    with closing(sqlite3.connect(workspace.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(DatabaseUnavailableError, match=r"\.db: database is locked\. Try again"):
            keep_output(workspace)
        assert notes(workspace) == sorted(NOTES)
    assert keep_output(workspace) == 2


@pytest.mark.parametrize("lets_go", [True, False])
def test_creating_it_waits_for_another_creator_but_not_for_ever(tmp_path, monkeypatch, lets_go):
    file, connect = tmp_path / "new.db", sqlite3.connect
    other = connect(file, isolation_level=None, check_same_thread=False)
    release, interrupted = threading.Timer(0.1, other.rollback), []

    def lock_at_the_switch_to_wal(statement):
        if "journal_mode" in statement and not interrupted:
            interrupted.append(other.execute("BEGIN IMMEDIATE"))
            if lets_go:
                release.start()

    def traced(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_trace_callback(lock_at_the_switch_to_wal)
        return db

    monkeypatch.setattr(sqlite3, "connect", traced)
    with closing(other):
        if lets_go:
            with database.open_database(file) as db:
                assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)
            release.join()
        else:
            monkeypatch.setattr(database, "_BUSY_SECONDS", 0.05)
            with pytest.raises(DatabaseUnavailableError, match="locked"):
                database.open_database(file).__enter__()
    assert interrupted


@contextmanager
def full_disk():
    earlier = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, earlier[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, earlier)


def test_a_full_disk_is_not_taken_for_damage(workspace):
    with pytest.raises(DatabaseUnavailableError, match="room"), full_disk():
        keep_output(workspace, "line\n" * 50_000)
    with pytest.raises(DatabaseUnavailableError, match="writable"), workspace.db() as db:
        db.executescript("PRAGMA query_only = ON; DELETE FROM facts")
    assert (notes(workspace), retention.damaged_copies(workspace.database)) == (sorted(NOTES), {})


def test_a_later_release_migrates_it_and_this_one_then_leaves_it_alone(workspace, tmp_path):
    shutil.copytree(database._SCHEMA, schema := tmp_path / "schema")
    (folder := schema / str(database.FORMAT + 1)).mkdir()
    with pytest.MonkeyPatch.context() as later:
        later.setattr(database, "_SCHEMA", schema)
        later.setattr(database, "FORMAT", database.FORMAT + 1)
        (folder / "pins.sql").write_text("ALTER TABLE facts ADD pinned;\nSELECT mistake;\n")
        with pytest.raises(sqlite3.OperationalError, match="mistake"):
            notes(workspace)
        (folder / "pins.sql").write_text("ALTER TABLE facts ADD pinned;\n")
        assert notes(workspace) == sorted(NOTES)
    migrated = workspace.database.read_bytes()
    with pytest.raises(UserError, match="newer"):
        notes(workspace)
    assert workspace.database.read_bytes() == migrated


def killed(work, seconds):
    if not (child := os.fork()):
        try:
            work()
        finally:
            os._exit(0)
    time.sleep(seconds)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)


def test_kills_lose_no_note_and_leave_an_index_that_is_finished_later(workspace, tmp_path):
    for number in range(450):
        (workspace.top / f"part_{number}.txt").write_text(f"Part {number} of the manual\n")
    acknowledged, chance = tmp_path / "acknowledged", random.Random(11)
    acknowledged.touch()

    def remember():
        with acknowledged.open("a", buffering=1) as file:
            for number in range(10_000):
                with workspace.db() as db:
                    fact_store.save_facts(db, [note(text := f"Note {os.getpid()} {number}")])
                print(text, file=file)

    def index():
        indexer.main(workspace.database, str(workspace.top), str(workspace.paths.state))

    for work in (remember, index) * 6:
        killed(work, chance.uniform(0.01, 0.08))
    index()
    assert {*NOTES, *acknowledged.read_text().splitlines()} <= set(notes(workspace))
    with workspace.db() as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert len(list(FileIndex(db, str(workspace.top)).matching("manual"))) == 450
