"""What no log can bring back is on the disk before its only other copy goes."""

import json
import os
import sqlite3
import time
from contextlib import closing

import pytest
from ctxstats.events.reports import TaskReport
from ctxstats.hooks import send_reports
from ctxstats.hooks.install import script_files
from ctxstats.runtime.memory import fact_store
from ctxstats.runtime.memory.notes import make_note
from ctxstats.runtime.storage.database import open_database
from recording import ask, call_payload, drop, stored
from story import Story

REPORT = {"plugin": "mine", "type": "search", "results": 3, "session_id": "s1"}


@pytest.fixture
def disk(quick, monkeypatch):
    """Each sync, and each rename into the spool or deletion from it, in order."""
    steps, spool = [], quick.paths.spool
    names = {"spool": spool, "state": quick.paths.state, "wal": f"{quick.paths.database}-wal"}
    names["summaries"] = quick.paths.summaries

    def name_of(descriptor):
        found = os.fstat(descriptor)
        known = (n for n, path in names.items() if os.path.exists(path))
        return next((n for n in known if os.path.samestat(os.stat(names[n]), found)), "file")

    def spy(name, describe):
        real = getattr(os, name)

        def call(*args, **options):
            steps.extend(filter(None, [describe(*args)]))
            return real(*args, **options)

        monkeypatch.setattr(os, name, call)

    monkeypatch.delattr("fcntl.F_FULLFSYNC", raising=False)
    spy("fsync", lambda descriptor: f"sync {name_of(descriptor)}")
    spy("rename", lambda _, target: os.path.dirname(target) == str(spool) and "spool it")
    spy("unlink", lambda path: os.path.dirname(path) == str(spool) and "delete it")
    monkeypatch.setattr(os, "sync", lambda: steps.append("sync all"))
    quick.run("store", "rebuild")
    steps.clear()
    return steps


def test_a_report_is_synced_in_the_spool_and_then_in_the_store_before_it_is_deleted(quick, disk):
    quick.run("emit", input=json.dumps(REPORT))
    assert disk == ["sync file", "spool it", "sync spool", "sync state"]
    disk.clear()
    ask(quick, "sessions")
    assert disk == ["sync wal", "sync state", "delete it"]


def test_the_commit_comes_before_the_sync_and_a_failed_sync_keeps_the_report(quick, monkeypatch):
    quick.run("store", "rebuild")
    file, committed = drop(quick, REPORT), []

    def fail(_):
        committed.extend(stored(quick, "SELECT id FROM sessions"))
        raise OSError(5, "Input/output error")

    monkeypatch.delattr("fcntl.F_FULLFSYNC", raising=False)
    monkeypatch.setattr(os, "fsync", fail)
    quick.run("sessions", check=False)
    assert (committed, file.exists()) == (["s1"], True)


def test_an_annotation_is_synced(quick, story, disk):
    story.prompt().reply().spool(quick)
    ask(quick, "sessions")
    disk.clear()
    quick.run("annotate", story.id, "--tag", "arm=b")
    assert disk[:2] + disk[-3:] == ["sync file", "spool it", "sync wal", "sync state", "delete it"]


def test_many_reports_share_one_sync(quick, disk):
    quick.run("emit", input=json.dumps([REPORT] * 201))
    assert disk == ["spool it"] * 201 + ["sync all", "sync spool", "sync state"]


def test_live_events_never_wait_for_the_disk(quick, disk):
    drop(quick, call_payload(1))
    send_reports.send_reports(
        quick.paths, [TaskReport(session_id="s1", plugin="runtime")], sync=False
    )
    ask(quick, "sessions")
    assert disk == ["spool it"] * 2 + ["delete it"] * 2


def test_a_forget_is_synced(quick, story, disk):
    story.prompt().reply().end().spool(quick)
    ask(quick, "sessions")
    disk.clear()
    quick.run("store", "forget", story.id)
    assert {"sync wal", "sync summaries"} <= set(disk)


def test_a_note_is_committed_with_a_sync(tmp_path):
    with open_database(tmp_path / "project.db") as db:
        said = []
        db.set_trace_callback(said.append)
        fact = make_note("use tabs", tmp_path, 1.0, "")
        fact_store.save_facts(db, [fact])
        fact_store.forget_facts(db, [fact.id], 2.0)
    steps = [each.split()[-1] for each in said if each.startswith(("COMMIT", "PRAGMA sync"))]
    assert steps[:6] == ["FULL", "COMMIT", "NORMAL"] * 2


def warnings(home):
    ask(home, "sessions")
    script_files.install_recorder(home.paths, ["true"])
    checks = home.json("doctor", check=False)["checks"]
    return {check["name"]: check["detail"] for check in checks if check["status"] == "warning"}


def test_the_empty_file_of_a_killed_hook_is_counted(quick):
    drop(quick, b"", age=600)
    assert "1 event" in warnings(quick)["dropped"]


def test_calls_whose_events_were_never_spooled_are_counted(quick):
    story = Story(at=time.time() - 600).prompt().bash("ls").spool(quick)
    assert "missed" not in warnings(quick)
    story.bash("pwd").bash("date").payloads.clear()
    story.bash("id").reply().spool(quick)
    missed = warnings(quick)["missed"]
    assert "2 calls" in missed and "1 session" in missed


def test_a_call_whose_last_event_went_with_a_commit_is_counted(quick, story):
    story.prompt().bash("ls").reply().spool(quick)
    ask(quick, "sessions")
    with closing(sqlite3.connect(quick.paths.database)) as db, db:
        db.execute("DELETE FROM events WHERE kind = 'call_finished'")
    assert "1 call " in warnings(quick)["missed"]


def test_calls_from_before_the_install_were_not_missed(quick, story):
    story.prompt().bash("ls").reply().payloads.clear()
    story.prompt("Go on").bash("pwd").reply().spool(quick)
    assert "missed" not in warnings(quick)
