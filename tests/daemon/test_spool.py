"""What becomes of each kind of payload."""

import json

import pytest
from ctxstats.daemon import writer
from ctxstats.daemon.ingest import spool
from ctxstats.hooks.install.scope import Scope
from ctxstats.signals.session import Session
from recording import ask, call_payload, configure, drop, files_holding, snippets, stored, totals
from story import Story


def set_aside(home):
    ask(home, "sessions")
    return next(c for c in home.json("doctor", check=False)["checks"] if c["name"] == "set aside")


def test_events_spooled_with_no_daemon_are_recorded_once_each(quick):
    for number in range(450):
        drop(quick, call_payload(number % 300))
    assert totals(quick, "tool_calls") == 300
    assert list(quick.paths.spool.iterdir()) == []


def test_a_crash_between_commit_and_unlink_doubles_nothing(quick, story, monkeypatch):
    story.prompt().bash("ls").compact().reply().spool(quick)
    with monkeypatch.context() as patch:
        patch.setattr(spool, "remove", lambda _: None)
        ask(quick, "sessions")
    events = stored(quick, "SELECT count(*) FROM events")
    assert totals(quick, "tool_calls", "compactions") == (1, 1)
    assert stored(quick, "SELECT count(*) FROM events") == events


def test_a_crash_before_the_transcript_is_read_does_not_lose_it(quick, story, monkeypatch):
    async def crash(*_, **__):
        raise OSError

    story.prompt().reply().spool(quick)
    with monkeypatch.context() as patch:
        patch.setattr("ctxstats.daemon.tailer.Tailer.read_new", crash)
        quick.run("sessions", check=False)
    assert list(quick.paths.spool.iterdir()) == []
    assert totals(quick, "requests") == 1


def test_unreadable_payloads_are_counted_and_the_rest_goes_on(quick):
    drop(quick, b"not json")
    drop(quick, b'{"session_id": "s1", "hook_ev', age=60)
    drop(quick, {"hook_event_name": "Stop"})
    drop(quick, b'{"a":' * 5000 + b"1" + b"}" * 5000, age=60)
    drop(quick, call_payload(1))
    check = set_aside(quick)
    assert check["status"] == "warning"
    assert check["detail"].startswith("4 payloads or lines could not be read")
    assert totals(quick, "tool_calls") == 1


def test_only_the_latest_unreadable_payloads_are_kept(quick):
    for _ in range(250):
        drop(quick, b"not json")
    assert set_aside(quick)["detail"].startswith("250 ")
    assert stored(quick, "SELECT count(*) FROM problems WHERE sample != ''") == [100]


def test_unknown_events_and_fields_and_empty_files_alarm_nobody(quick):
    drop(quick, {"session_id": "s1", "hook_event_name": "SomethingNew"})
    drop(quick, call_payload(1) | {"new_field": [1]})
    drop(quick, b"", age=600)
    assert set_aside(quick)["status"] == "ok"
    assert totals(quick, "tool_calls") == 1
    assert list(quick.paths.spool.iterdir()) == []


@pytest.mark.parametrize(("written", "age"), [(0, 30), (40, 0)])
def test_a_payload_that_is_still_being_written_is_waited_for(story, quick, written, age):
    payload = json.dumps(call_payload(1)).encode()
    file = drop(quick, payload[:written], age)
    now = file.stat().st_mtime + age
    _, taken = spool.read_batch([str(file)], story.setup.rules, now, Scope())
    assert taken == []


def test_cursors_payloads_are_dropped(quick):
    drop(quick, call_payload(1) | {"cursor_version": "2.1", "user_email": "me@example.com"})
    assert ask(quick, "sessions")["sessions"] == []
    assert files_holding(quick, "me@example.com") == []


@pytest.mark.parametrize(
    "odd",
    [
        {"transcript_path": "/a\0b/projects/x/s.jsonl"},
        {"transcript_path": "/" + "x" * 9000 + ".jsonl"},
        {"transcript_path": "relative.jsonl", "cwd": "/a\0b"},
        {"session_id": "../../outside"},
        {"session_id": "s\0\ud800"},
        {"hook_event_name": "PostToolUse", "duration_ms": 1e308},
    ],
)
def test_an_odd_payload_does_not_block_the_spool(quick, odd):
    drop(quick, call_payload(1) | odd, age=3600)
    drop(quick, call_payload(2, "s2"))
    assert totals(quick, "tool_calls") == 2
    assert {file.parent for file in quick.path.rglob("*.md")} == {quick.paths.summaries}


@pytest.mark.parametrize(("owner", "name"), [(writer, "compute_streamed"), (Session, "apply")])
def test_a_fault_in_one_session_costs_no_other(quick, monkeypatch, owner, name):
    real = getattr(owner, name)

    def faulty(subject, *rest):
        if getattr(subject, "session", subject).id == "bad":
            raise KeyError("a fault")
        return real(subject, *rest)

    monkeypatch.setattr(owner, name, faulty)
    Story("bad").prompt().reply().spool(quick)
    Story("good").prompt().reply().spool(quick)
    assert ask(quick, "show", "good")["session"]["requests"] == 1
    assert list(quick.paths.spool.iterdir()) == []
    monkeypatch.undo()
    quick.run("store", "rebuild")
    assert totals(quick, "requests") == 2


def test_two_config_folders_are_followed_and_remembered(quick):
    for name in ("work", "play"):
        transcript = Story(name, live=False).prompt().reply().write(quick.path / name)
        drop(quick, call_payload(1, name) | {"transcript_path": str(transcript)})
    assert totals(quick, "requests") == 2
    Story("unhooked", live=False).reply().write(quick.path / "play")
    assert totals(quick, "requests") == 2, "the hooks may be meant for one project alone"
    quick.run("import")
    assert totals(quick, "requests") == 3


def test_no_secret_reaches_any_file(quick, story):
    key, token = "sk-ant-api03-" + "Zq7x" * 12, "ghp_" + "Kv3m" * 9
    pem = "-----BEGIN {0}-----\nMIIEvQpemBodyIBADANBgkqhkiG9w0\n-----END {0}-----"
    secrets = f"{key} {token} https://me:hunter2pass@example.com/x {pem.format('PRIVATE KEY')}"
    quick.run("daemon", "start")
    story.prompt(f"use {secrets}").bash(f"curl -d '{secrets}'", secrets).bash(
        key, token, exit_code=1
    )
    story.ran_hook(f"notify --token {token}", stdout=secrets).inject(secrets)
    story.line("ai-title", aiTitle=f"About {key}").compact(summary=secrets).reply(secrets).end()
    story.line("assistant", message={"usage": {"input_tokens": key}}).spool(quick)
    drop(quick, json.dumps({"prompt": secrets}).encode()[:-2], age=60)
    assert set_aside(quick)["status"] == "warning"
    assert snippets(quick, "curl")
    assert files_holding(quick, f"{story.id}.md")
    for part in ("Zq7xZq7x", "Kv3mKv3m", "hunter2pass", "pemBody"):
        assert files_holding(quick, part) == []


def test_with_text_off_numbers_are_kept_and_no_words(quick, story):
    quick.run("daemon", "start")
    configure(quick, "[store]\ntext = false")
    story.prompt("zebra").bash("echo zebra", "zebra").line("ai-title", aiTitle="zebra")
    story.compact(summary="zebra").reply("zebra").end().spool(quick)
    drop(quick, b"zebra")
    assert totals(quick, "requests", "tool_calls") == (2, 1)
    assert files_holding(quick, "zebra") == []
