"""What the writer does by itself: readings, summaries, probes and other sessions' logs."""

import hashlib
import json
import os
import sqlite3
import subprocess
import time
from contextlib import closing

import anyio
from ctxstats.daemon.ingest import logfile
from ctxstats.daemon.listeners.summaries import Summaries
from ctxstats.daemon.recorder import open_recorder
from ctxstats.store.sessions import load_report
from recording import ask, configure, eventually, stored, totals, write
from story import Story


def summary(home, story, folder=None):
    file = (folder or home.paths.summaries) / f"{story.id}.json"
    return json.loads(file.read_text())["session"] if file.exists() else {}


def with_recorder(home, steps):
    async def run():
        async with open_recorder(home.paths, []) as recorder:
            await steps(recorder)

    home.paths.create()
    anyio.run(run)


def test_the_daemon_records_and_summarises_before_anyone_asks(quick):
    quick.run("daemon", "start")
    story = Story(at=time.time() - 60).prompt().bash("ls").reply().spool(quick)
    assert eventually(lambda: stored(quick, "SELECT requests FROM sessions") == [2])
    assert summary(quick, story) == {}
    story.end().spool(quick)
    assert eventually(lambda: summary(quick, story).get("state") == "ended")
    story.hook("SessionStart", source="resume").prompt("More").reply().end().spool(quick)
    assert eventually(lambda: summary(quick, story)["requests"] == 3)
    assert (quick.paths.summaries / f"{story.id}.md").read_text().startswith("# Fix the cart")


def test_streamed_readings_commit_with_their_events(quick, story):
    async def steps(recorder):
        for calls in (1, 2):
            story.bash("ls").spool(quick)
            await recorder.ingest_spool()
            report = load_report(recorder.read_db, story.id)
            assert report.signals["runtime.blocked_command_rate"].denominator == calls

    with_recorder(quick, steps)


def test_an_idle_session_is_summarised_in_the_configured_folder(quick):
    configure(quick, f"[summaries]\nfolder = '{quick.path}/notes'\nidle_minutes = 30")
    idle = Story(at=time.time() - 3600).prompt().reply().spool(quick)
    busy = Story(at=time.time() - 600).prompt().reply().spool(quick)
    ask(quick, "sessions")
    assert summary(quick, idle, quick.path / "notes")["requests"] == 1
    assert summary(quick, busy, quick.path / "notes") == {}
    assert not quick.paths.summaries.exists()


def test_a_summary_is_written_again_once_the_workers_have_read_its_log(quick, story, monkeypatch):
    monkeypatch.setattr("ctxstats.daemon.ingest.discovery.MAX_INLINE_BYTES", 0)
    story.prompt().reply().end().spool(quick)
    quick.run("import")
    assert totals(quick, "requests") == 1
    assert summary(quick, story)["requests"] == 1


def test_a_failing_listener_costs_no_answer_and_logs_no_secret(quick, story, monkeypatch):
    def fail(*_):
        raise KeyError(f"{story.id} ghp_{'Kv3m' * 9}")

    monkeypatch.setattr(Summaries, "on_session_idle", fail)
    story.prompt().reply().end().spool(quick)
    assert totals(quick, "requests") == 1
    log = quick.paths.log.read_text()
    assert ("KeyError" in log, "Kv3mKv3m" in log, story.id in log) == (True, False, False)


def test_a_running_fork_whose_log_is_read_again_counts_no_copy(quick, story):
    fork = story.prompt().reply().reply().fork().prompt("Go on").reply()

    async def steps(recorder):
        story.spool(quick)
        fork.spool(quick)
        await recorder.catch_up(sweep=True)
        os.utime(fork.transcript, (1, 1))
        await recorder.catch_up(sweep=True)
        assert load_report(recorder.read_db, fork.id).session.requests == 1

    with_recorder(quick, steps)


def test_the_snapshot_probe_sees_a_plugins_own_table(quick, story):
    story.with_context_mode().prompt().reply().compact()
    project = hashlib.sha256(story.cwd.encode()).hexdigest()[:16]
    file = quick.path / f".claude/context-mode/sessions/{project}.db"
    file.parent.mkdir(parents=True)
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("CREATE TABLE session_resume (session_id, created_at)")
        row = (story.id, story.now - 1)
        db.execute("INSERT INTO session_resume VALUES (?, datetime(?, 'unixepoch'))", row)
    story.reply().wait(600).compact().reply().spool(quick)
    assert [each["snapshot"] for each in ask(quick, "show")["compactions"]] == [True, False]
    file.unlink()
    quick.run("store", "rebuild")
    assert [each["snapshot"] for each in ask(quick, "show")["compactions"]] == [True, False]


def test_a_worktree_belongs_to_its_repository(quick):
    tree = quick.path / "elsewhere"
    git = ["git", "-c", "user.name=Me", "-c", "user.email=me@example.com"]
    for words in (["init"], ["commit", "--allow-empty", "-m", "x"], ["worktree", "add", tree]):
        subprocess.run([*git, *words], cwd=quick.project, env=quick.env, check=True)
    (tree / "src").mkdir()
    Story(cwd=tree / "src").prompt().reply().spool(quick)
    found = ask(quick, "sessions", "--project", tree)["sessions"]
    assert [session["project"] for session in found] == [str(quick.project)]


def test_install_reads_history_and_then_follows_unhooked_sessions_and_codex(quick):
    write(quick, Story(live=False).prompt().reply())
    assert "background" in quick.run("install").stdout
    write(quick, Story(live=False).prompt().reply())
    assert totals(quick, "requests") == 2
    rollout = quick.path / ".codex/sessions/2026/03/02/rollout-1.jsonl"
    rollout.parent.mkdir(parents=True)
    meta = {"id": "thread-1", "cwd": "/code/shop", "originator": "codex_cli_rs"}
    line = {"timestamp": "2026-03-02T09:00:00Z", "type": "session_meta", "payload": meta}
    rollout.write_text(json.dumps(line) + "\n")
    assert eventually(lambda: "codex" in stored(quick, "SELECT client FROM sessions"))


def test_an_idle_writer_opens_no_unchanged_or_failing_file_again(quick, monkeypatch):
    good, faulty = write(quick, Story(live=False).reply(), Story(live=False).reply())
    (good.parent / "foreign.jsonl").write_text("not a log\n")
    (good.parent / "cut.jsonl").write_bytes(good.read_bytes()[:50])
    opened, read_chunk = [], logfile.read_chunk

    def spy(log, *rest):
        opened.append(log.path)
        if log.path == str(faulty):
            raise KeyError("a fault")
        return read_chunk(log, *rest)

    async def steps(recorder):
        await recorder.tailer.follow([str(good.parent)], since=0)
        for _ in range(3):
            await recorder.catch_up(sweep=True)

    monkeypatch.setattr(logfile, "read_chunk", spy)
    with_recorder(quick, steps)
    with_recorder(quick, steps)
    assert len(opened) == 4
    monkeypatch.undo()
    assert totals(quick, "requests") == 1
    quick.run("import")
    assert totals(quick, "requests") == 2


def test_a_broken_config_holds_events_back_until_it_is_fixed(quick, story):
    configure(quick, "[store]\ntxet = false")
    story.prompt().reply().spool(quick)
    assert "txet" in quick.run("daemon", "start", check=False).stderr
    assert quick.json("sessions").items() >= {"partial": True, "sessions": []}.items()
    configure(quick, "")
    quick.run("daemon", "start")
    configure(quick, "[store")
    story.reply().spool(quick)
    assert totals(quick, "requests") == 2
    assert "config.toml" in quick.run("usage").stderr
