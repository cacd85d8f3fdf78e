"""`store prune`, `store forget` and `store rebuild`."""

import sqlite3
import time
import uuid
from contextlib import closing
from datetime import UTC, datetime

import anyio
import pytest
from ctxstats.core.config import Config
from ctxstats.runtime.permissions.callers import Caller, skills_of
from ctxstats.runtime.permissions.checker import Permissions
from ctxstats.runtime.workspace import Workspace
from ctxstats.store import connection, derived
from ctxstats.store.connection import connect
from ctxstats.store.lifecycle import Revision
from recording import (
    ask,
    configure,
    drop,
    eventually,
    files_holding,
    imported,
    snippets,
    stored,
    totals,
    write,
)
from story import Story


def aged(days, text):
    story = Story(live=False, at=time.time() - days * 86_400).prompt("Go")
    return story.bash("pytest", f"{text} failed", exit_code=1).edit("a.py").compact().reply(text)


def numbers(home):
    sessions = [session["id"] for session in ask(home, "sessions")["sessions"]]
    return ask(home, "usage"), [unquoted(ask(home, "show", session)) for session in sessions]


def unquoted(answer):
    if isinstance(answer, dict):
        return {
            key: unquoted(value) for key, value in answer.items() if key not in ("text", "what")
        }
    return [unquoted(item) for item in answer] if isinstance(answer, list) else answer


def test_pruned_text_stays_out_and_every_number_stays(quick):
    old = aged(100, "zebra")
    imported(quick, old, old.fork().wait(99 * 86_400).reply(), aged(1, "okapi"))
    before = numbers(quick)
    quick.run("store", "prune", "--older-than", "30d")
    assert quick.json("import", old.write(quick.path / "copy"))["files_read"] == 1
    assert (snippets(quick, "zebra"), len(snippets(quick, "okapi"))) == ([], 2)
    assert numbers(quick) == before


@pytest.mark.parametrize("is_restamped", [False, True])
def test_a_later_fork_brings_no_pruned_text_but_other_old_history_keeps_its_own(
    quick, is_restamped
):
    old = aged(100, "zebra")
    imported(quick, old)
    quick.run("store", "prune", "--older-than", "30d")
    fork = old.fork()
    if is_restamped:
        for line in fork.logs[""]:
            line["timestamp"] = datetime.fromtimestamp(time.time() - 60, UTC).isoformat()
    imported(quick, fork.prompt("Find the okapi").reply(), aged(200, "gnu"))
    assert quick.json("import", fork.write(quick.path / "copy"))["files_read"] == 1
    assert files_holding(quick, "zebra") == []
    assert (len(snippets(quick, "okapi")), len(snippets(quick, "gnu"))) == (1, 2)


@pytest.mark.parametrize("has_session", [True, False])
def test_reading_a_log_again_brings_back_no_pruned_sample(quick, has_session):
    def damaged(story, word):
        log = story.write(quick.path / ".claude")
        log.write_text(f'{log.read_text()}{{"type":"user","cut off {word}' + "\n" * has_session)
        quick.run("import")
        return log

    log = damaged(aged(100, "old") if has_session else Story(live=False), "zebra")
    assert files_holding(quick, "zebra")
    quick.run("store", "prune", "--older-than", "30d" if has_session else "0d")
    assert not files_holding(quick, "zebra")
    first_read = stored(quick, "SELECT at FROM problems")
    log.touch()
    quick.run("import")
    assert stored(quick, "SELECT at FROM problems") > first_read
    damaged(aged(200, "other") if has_session else Story(live=False), "okapi")
    samples = sorted(stored(quick, "SELECT sample FROM problems"))
    assert samples == ["", '{"type":"user","cut off okapi']


def test_pruning_by_size_takes_the_oldest_and_shrinks_the_file(quick, history):
    for number in range(200):
        history.reply(f"mark{number:03} " + " ".join(uuid.uuid4().hex for _ in range(200)))
    imported(quick, history)
    assert quick.paths.database.stat().st_size > 3e6
    quick.run("store", "prune", "--max-megabytes", "2")
    assert quick.paths.database.stat().st_size <= 2e6
    assert (len(snippets(quick, "mark000")), len(snippets(quick, "mark199"))) == (0, 1)
    assert totals(quick, "requests") == 200


def test_the_daemon_prunes_by_age_unasked(quick):
    imported(quick, aged(100, "zebra"), aged(1, "okapi"))
    configure(quick, "[store]\nmax_text_days = 30")
    quick.run("daemon", "start")
    replies = "SELECT body FROM texts WHERE kind = 'reply'"
    assert eventually(lambda: stored(quick, replies) == ["okapi"])


@pytest.mark.parametrize("daemon", ["start", "stop"])
def test_a_forgotten_session_leaves_no_byte_and_never_comes_back(quick, story, tmp_path, daemon):
    quick.run("daemon", daemon)
    with story.prompt("zebra").bash("echo zebra", "zebra").edit("zebra.py").subagent():
        story.reply("zebra")
    story.line("assistant", message={"usage": {"input_tokens": "zebra"}}).end().spool(quick)
    drop(quick, f'{{"session_id": "{story.id}", "prompt": "zebra'.encode(), age=60)
    Story("kept").prompt("okapi").reply().spool(quick)
    ask(quick, "sessions")
    assert f"{story.id}.md" in files_holding(quick, "zebra")

    assert "1 session" in quick.run("store", "forget", story.id[:8]).stdout
    assert files_holding(quick, "zebra") + files_holding(quick, story.id) == []
    story.prompt("zebra again").reply().spool(quick)
    quick.run("import", quick.path / ".claude", story.write(tmp_path))
    assert [session["id"] for session in ask(quick, "sessions")["sessions"]] == ["kept"]
    assert files_holding(quick, "zebra") + files_holding(quick, story.id) == []
    assert snippets(quick, "okapi") == ["okapi"]


@pytest.mark.parametrize("step", ["rewrite_file", "merge_index"])
def test_the_next_prune_finishes_what_a_full_disk_cut_short(quick, monkeypatch, step):
    async def no_room(*_, **__):
        raise sqlite3.OperationalError("database or disk is full")

    old = aged(100, "zebra")
    imported(quick, old, aged(1, "okapi"))
    words = ["forget", old.id] if step == "rewrite_file" else ["prune", "--older-than", "30d"]
    with monkeypatch.context() as patch:
        patch.setattr(connection, step, no_room)
        assert "disk is full" in quick.run("store", *words, check=False).stderr
    in_index = "SELECT count(*) FROM text_index_data WHERE instr(block, CAST('zebra' AS BLOB))"
    assert stored(quick, in_index) != [0]
    quick.run("store", "prune")
    assert (stored(quick, in_index), len(snippets(quick, "okapi"))) == ([0], 2)


def test_a_rewrite_that_finds_no_room_does_not_stop_pruning(quick, monkeypatch):
    async def no_room(_):
        raise sqlite3.OperationalError("database or disk is full")

    secret = aged(1, "quagga")
    imported(quick, secret, aged(100, "zebra"))
    monkeypatch.setattr(connection, "rewrite_file", no_room)
    quick.run("store", "forget", secret.id)
    assert "disk is full" in quick.run("store", "prune", "--older-than", "30d", check=False).stderr
    assert snippets(quick, "zebra") == []


def test_forget_takes_the_runtimes_notes_and_lifts_no_restriction(quick):
    gone, kept = aged(1, "zebra"), aged(1, "okapi")
    imported(quick, gone, kept)
    quick.paths.runtime.mkdir(exist_ok=True)
    for story, word in ((gone, "zebra"), (kept, "okapi")):
        (quick.paths.runtime / f"skills-{story.id}").write_text(f"{word}\n")
        call = f'{{"session":"{story.id}","agent":"{word}","mode":"default","cwd":"/"}}\n'
        (quick.paths.runtime / f"call-toolu_{word}").write_text(call)

    quick.run("store", "forget", gone.id)

    assert files_holding(quick, "zebra") == files_holding(quick, gone.id) == []
    assert not any(gone.id in file.name for file in quick.paths.runtime.iterdir())
    assert (quick.paths.runtime / "call-toolu_okapi").exists()
    assert skills_of(quick.paths, kept.id) == ["okapi"]
    rules = Permissions.load(
        Workspace.at(quick.project, quick.paths, Config()), caller=Caller(gone.id)
    )
    assert "unknown" in rules.refusal_to_use("ctx_execute")


def test_a_fork_stops_naming_its_forgotten_origin(quick, history):
    fork = history.reply().fork()
    fork.logs[""][0]["requestSessionId"] = history.id
    imported(quick, history, fork.reply())
    quick.run("store", "forget", history.id)
    assert files_holding(quick, history.id) == []


def test_a_forgotten_project_takes_its_past_but_not_its_future(quick):
    project = quick.path / "zebra"
    for folder in (".git", "src"):
        (project / folder).mkdir(parents=True)
    imported(quick, Story(live=False, cwd=project).reply(), Story("kept", live=False).reply())
    quick.run("store", "forget", "--project", "zebra")
    imported(quick, Story("late", live=False, cwd=project / "src").reply())
    assert files_holding(quick, "zebra") == []
    imported(quick, Story("new", live=False, cwd=project, at=time.time() + 1).reply())
    assert [session["id"] for session in ask(quick, "sessions")["sessions"]] == ["new", "kept"]


def test_forget_never_guesses(quick):
    places = {"ab1": quick.path, "ab2": "/one/shop", "c": "/two/shop"}
    write(quick, *(Story(name, live=False, cwd=cwd).reply() for name, cwd in places.items()))
    quick.run("import")
    for words in ([], [""], ["ab"], ["c", "x"], ["--project", "shop"], ["--project", "."]):
        assert quick.run("store", "forget", *words, check=False).returncode == 1
    assert totals(quick, "requests") == 3


def test_rebuild_restores_tables_and_index_from_the_events_alone(quick):
    [transcript] = imported(quick, aged(1, "zebra"))
    before = numbers(quick), ask(quick, "search", "zebra")
    transcript.unlink()
    with closing(sqlite3.connect(quick.paths.database)) as db, db:
        for table in ("readings", "requests", "calls", "compactions", "files", "fixes"):
            db.execute(f"DELETE FROM {table}")
        db.execute("INSERT INTO text_index (text_index) VALUES ('delete-all')")
    quick.run("store", "rebuild")
    assert (numbers(quick), ask(quick, "search", "zebra")) == before


def test_an_error_in_recomputing_a_session_forgotten_meanwhile_does_not_name_it(quick, history):
    async def record_failure():
        async with connect(quick.paths.database) as db:
            await derived.record_failure(db, Revision(1, history.id, 0), 0)

    imported(quick, history.reply())
    quick.run("store", "forget", history.id)
    anyio.run(record_failure)
    assert files_holding(quick, history.id) == []
