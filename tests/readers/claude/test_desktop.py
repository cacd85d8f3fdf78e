"""Claude Desktop's and Cowork's sessions: found, followed, and counted once."""

import json
import os
from itertools import permutations

import pytest
from cowork import LINUX, MAC, SANDBOX, USUAL, Task
from ctxstats.daemon import tailer
from ctxstats.daemon.ingest import discovery
from ctxstats.signals.reading import LOWER_BOUND
from recording import ask, eventually, imported, run_patched, stored, totals
from story import Story


def work(cwd=SANDBOX):
    story = Story(live=False, cwd=cwd)
    return story.prompt("Sort the receipts").bash("ls").prompt("And total them").reply("Totalled")


def only_session(home):
    [session] = ask(home, "sessions")["sessions"]
    return ask(home, "show", session["id"])


def prompts(report):
    return len(report["cost"]["prompts"])


@pytest.mark.parametrize(
    "app",
    [
        MAC,
        LINUX,
        f"{MAC}-3p",
        "AppData/Roaming/Claude",
        "AppData/Local/Packages/Claude_abc/LocalCache/Roaming/Claude",
    ],
)
def test_a_plain_import_finds_a_session_and_counts_its_audit_copy_once(quick, app):
    task = Task(quick, work(), app)
    task.transcript(), task.audit(), task.record()
    answer = quick.json("import")
    assert (answer["files"], answer["sessions"], answer["skipped"]) == (3, 1, [])
    assert totals(quick, "requests", "tool_calls", "input", "output") == (2, 1, 200, 20)


@pytest.mark.parametrize("order", list(permutations(["transcript", "audit", "record"])))
def test_the_transcript_wins_whichever_file_is_read_first(quick, order):
    task = Task(quick, work())
    for name in order:
        quick.run("import", getattr(task, name)())
    report = only_session(quick)
    assert (report["session"]["id"], prompts(report)) == (task.story.id, 2)
    assert report["signals"]["usage.output_tokens"]["reason"] is None
    assert totals(quick, "requests", "tool_calls", "output") == (2, 1, 20)
    assert [hit["resume"] for hit in ask(quick, "search", "Totalled")["hits"]] == [None]
    assert stored(quick, "SELECT log FROM sessions") == [task.story.transcript]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("has_request_ids", [True, False])
def test_a_copy_under_other_line_ids_counts_once_too(quick, order, has_request_ids):
    task = Task(quick, work())
    for line in () if has_request_ids else task.story.logs[""]:
        line.pop("requestId", None)
    for file in [task.transcript(), task.audit(same_line_ids=False)][::order]:
        quick.run("import", file)
    rows = quick.run("export", "--events", "--format", "jsonl").stdout.splitlines()
    assert [json.loads(row)["type"] for row in rows].count("prompt") == 2
    assert totals(quick, "requests", "tool_calls", "output", "lower_bound") == (2, 1, 20, False)


def test_a_copy_without_the_apps_own_keys_counts_once_too(quick):
    task = Task(quick, work())
    task.transcript()
    audit = task.audit()
    audit.write_text(audit.read_text().replace('"_audit_', '"_other_'))
    quick.run("import")
    assert only_session(quick)["session"]["id"] == task.story.id
    assert totals(quick, "requests", "tool_calls", "output") == (2, 1, 20)


def test_an_audit_log_with_no_transcript_counts_as_a_lower_bound(quick):
    Task(quick, work("/code/shop")).audit()
    quick.run("import")
    report = only_session(quick)
    assert (report["session"]["title"], prompts(report)) == ("Sort the receipts", 2)
    assert report["session"]["project"] == "/code/shop"
    assert report["signals"]["usage.output_tokens"]["reason"].startswith(LOWER_BOUND)
    assert totals(quick, "requests", "tool_calls", "input", "output") == (2, 1, 200, 2)


def test_a_request_that_only_the_audit_log_has_is_added(quick):
    task = Task(quick, work())
    task.transcript()
    task.story.reply()
    task.audit()
    quick.run("import")
    assert totals(quick, "requests", "input", "output") == (3, 300, 21)


def test_sessions_belong_to_their_chosen_folder_or_else_to_one_project(quick):
    on_the_host = f"/Users/me/{MAC}/local-agent-mode-sessions/a/b/local_1/outputs"
    tasks = [Task(quick, work(cwd)) for cwd in (SANDBOX, on_the_host, "/sessions/other")]
    for task in tasks:
        task.transcript()
    tasks[2].record(userSelectedFolders=["/Users/me/taxes"])
    quick.run("import")
    labels = {each["id"]: each["project_label"] for each in ask(quick, "sessions")["sessions"]}
    assert [labels[task.story.id] for task in tasks] == ["(Cowork)", "(Cowork)", "taxes"]


@pytest.mark.parametrize("indent", [None, 2])
def test_the_apps_title_is_taken_and_follows_a_rename(quick, indent):
    task = Task(quick, work())
    task.transcript(), task.record(indent, title="Receipts of March")
    assert quick.json("import")["skipped"] == []
    assert only_session(quick)["session"]["title"] == "Receipts of March"
    task.record(indent, title="Taxes", titleSource="user")
    assert only_session(quick)["session"]["title"] == "Taxes"


def test_the_code_tabs_record_names_a_session_and_makes_none(quick):
    story, folder = work("/code/shop"), quick.path / MAC / "claude-code-sessions/account/org"
    folder.mkdir(parents=True)
    for name, session in (("local_1", story.id), ("local_2", "gone"), ("local_3", None)):
        record = {"sessionId": name, "cliSessionId": session, "title": "Cart", "cwd": "/code/shop"}
        (folder / f"{name}.json").write_text(json.dumps(record))
    imported(quick, story)
    session = only_session(quick)["session"]
    assert (session["title"], session["project"]) == ("Cart", "/code/shop")


def test_the_users_files_and_the_apps_caches_are_not_entered(quick, monkeypatch):
    task, app = Task(quick, work()), quick.path / USUAL
    task.transcript()
    others = [task.folder / name for name in ("outputs", "uploads", "work", ".claude/debug")]
    others += [app / "vm_bundles", app / "local-agent-mode-sessions/skills-plugin"]
    for folder in others:
        work().write(folder)
    entered, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: entered.append(str(path)) or scandir(path))
    assert quick.json("import")["sessions"] == 1
    assert str(task.folder) in entered
    assert set(entered).isdisjoint(map(str, others))
    assert len(list(discovery.find_logs(str(others[0])))) == 1


def test_the_daemon_follows_the_apps_folder_though_it_appears_later(home):
    home.run("install")
    Task(home, work()).transcript()
    assert eventually(lambda: totals(home, "requests") == 2)


def test_a_question_finds_a_new_session_with_no_sweep(home):
    home.run("import")
    patch = f"import {tailer.__name__} as t; t._MAX_CHEAP_SWEEP_FILES = -1"
    with run_patched(home, patch) as daemon:
        try:
            assert eventually(home.paths.socket.exists)
            assert totals(home, "requests") == totals(home, "requests") == 0
            Task(home, work()).transcript()
            assert totals(home, "requests") == 2
        finally:
            daemon.terminate()


def test_with_chosen_projects_they_are_read_only_when_asked(home):
    home.run("install", "--project")
    Task(home, work()).transcript()
    assert totals(home, "requests") == 0
    home.run("import")
    Task(home, work()).transcript()
    assert totals(home, "requests") == 2


def test_a_repair_does_not_begin_to_read_them(home):
    home.run("install")
    Task(home, work(), f"{MAC}-3p").transcript()
    home.run("install")
    assert totals(home, "requests") == 0
    home.run("install", "--all-projects")
    assert eventually(lambda: totals(home, "requests") == 2)
