"""An id under which nothing began is no session, such as the one that `claude mcp list` ends."""

import sqlite3
import time
from contextlib import closing

import pytest
from installing import CHECKOUT
from recording import ask, drop, files_holding, imported, stored
from released import restore
from rig import claude, packages
from story import Story, as_jsonl

EMPTY = "e0000000-0000-4000-8000-000000000000"


def fire_alone(home, name, cwd="/elsewhere/shop", session=EMPTY, **fields):
    log = str(home.path / f".claude/projects/shop/{session}.jsonl")
    common = {"session_id": session, "cwd": cwd, "transcript_path": log}
    drop(home, {"hook_event_name": name, **common, **fields}, age=30)


def assert_only_the_real_one(home):
    [session] = ask(home, "sessions")["sessions"]
    assert (session["id"], session["project_label"]) == ("real", "shop")
    assert ask(home, "show", cwd="/")["session"]["id"] == "real"
    assert len(ask(home, "projects")["projects"]) == 1
    assert ask(home, "plugins", "--project", "shop")["sessions"] == 1
    assert ask(home)["running"] == []
    assert "'e000'" in home.run("show", "e000", check=False).stderr
    assert list(home.paths.summaries.glob(f"{EMPTY}*")) == []
    assert stored(home, "SELECT id FROM sessions WHERE unrested") == []


@pytest.mark.parametrize(
    "names",
    [
        ["SessionEnd"],
        ["InstructionsLoaded"],
        ["Notification"],
        ["InstructionsLoaded", "SessionEnd"],
    ],
)
def test_hook_events_that_begin_nothing_are_no_session(quick, names):
    imported(quick, Story("real").prompt().reply())
    for name in names:
        fire_alone(quick, name)
    assert_only_the_real_one(quick)


@pytest.mark.parametrize(
    "line",
    [
        {"type": "ai-title", "aiTitle": "A title"},
        {"type": "summary", "summary": "A summary"},
        {"type": "cost-state", "totalCostUSD": 0, "modelUsage": {}},
        {"type": "queue-operation", "operation": "enqueue", "timestamp": "2026-04-01T10:00:00Z"},
    ],
)
def test_a_file_with_no_conversation_is_no_session(quick, line):
    [real] = imported(quick, Story("real").prompt().reply())
    real.with_name(f"{EMPTY}.jsonl").write_bytes(as_jsonl([line | {"sessionId": EMPTY}]))
    assert quick.json("import")["new_sessions"] == 0
    assert_only_the_real_one(quick)


def test_a_session_whose_end_is_read_first_keeps_it(quick):
    story = Story(live=False, at=time.time() - 100).prompt().reply()
    fire_alone(quick, "SessionEnd", story.cwd, story.id)
    assert ask(quick, "sessions")["sessions"] == []
    imported(quick, story)
    [session] = ask(quick, "sessions")["sessions"]
    assert (session["state"], session["requests"]) == ("ended", 1)
    assert (quick.paths.summaries / f"{story.id}.md").exists()


def test_forgetting_a_project_takes_its_empty_ids_too(quick):
    imported(quick, Story("real", cwd="/code/classified").prompt().reply())
    fire_alone(quick, "SessionEnd", "/code/classified")
    assert "1 session" in quick.run("store", "forget", "--project", "classified").stdout
    assert files_holding(quick, "classified") == []


def test_an_upgrade_drops_an_empty_id_with_its_summary_and_a_time_that_cannot_be_true(quick):
    restore(CHECKOUT / "tests/promises/stores/1", quick)
    with closing(sqlite3.connect(quick.paths.database)) as db, db:
        db.execute("UPDATE events SET at = 1790000 WHERE kind = 'prompt'")
        row = "INSERT INTO sessions (id, live, started_at, last_at, stale) VALUES (?, 1, ?, ?, 0)"
        number = db.execute(row, (EMPTY, 1.79e9, 1.79e9)).lastrowid
        end = "INSERT INTO events VALUES (NULL, ?, 'lifecycle', 'a', ?, 0, 0, NULL, NULL, 0, ?)"
        db.execute(end, (number, 1.79e9, '{"step":"ended"}'))
    quick.paths.summaries.mkdir()
    (summary := quick.paths.summaries / f"{EMPTY}.md").touch()

    assert EMPTY not in {each["id"] for each in ask(quick, "sessions")["sessions"]}
    assert not summary.exists()
    assert ask(quick, "sessions", "--until", "2020-01-01")["sessions"] == []


@pytest.mark.clients
def test_the_real_clients_mcp_list_leaves_no_session(home):
    home.run("install")
    model = claude.Model()
    command = (packages.CLAUDE.bin / "claude", "mcp", "list")
    home.with_model(model, *command, env=claude.environment(model))
    assert ask(home, "sessions")["sessions"] == []
    assert stored(home, "SELECT state FROM sessions") == ["ended"]
