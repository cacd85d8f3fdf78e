"""Recording never widens by itself: not by a repair, an upgrade, a question or an open session."""

import json
import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from ctxstats.daemon import control
from ctxstats.events import collector
from ctxstats.hooks.install.scope import transcripts_folder
from recording import ask, call_payload, configure, drop, files_holding, snippets, stored, write
from rig import Model, say, step, tool
from status import status
from story import Story


@pytest.fixture
def bare(quick, monkeypatch):
    """With a second project, and no daemon: each question is the writer itself."""
    monkeypatch.setattr(control, "launch_command", lambda _: ["true"])
    monkeypatch.setattr(control, "start", lambda _: control.Hello(0, "", 0, 0))
    monkeypatch.setattr(
        "ctxstats.clients.claude.hook_support.installed_version", lambda: (2, 1, 358)
    )
    monkeypatch.setattr("ctxstats.cli.runtime.enable.wait_until_listening", lambda _: True)
    quick.other = quick.path / "project-other"
    quick.other.mkdir()
    yield quick
    quick.paths.launch_stamp.unlink(missing_ok=True)


def local(project):
    return project / ".claude/settings.local.json"


def user(home):
    return home.path / ".claude/settings.json"


def session(folder, word, live=True):
    return Story(cwd=folder, live=live, at=time.time() - 60).prompt(word).reply()


def found(home, *words):
    return [word for word in words if snippets(home, word)]


def as_the_release_left_it(home):
    """It saved no scope, and kept a copy of each settings file that it had changed."""
    home.paths.scope.unlink()
    home.paths.backups.mkdir()
    (home.paths.backups / "settings-0a1b2c3d.json").write_text('{"env": {"KEY": "sesame"}}')


def lose_the_records(home):
    home.paths.scope.unlink()
    (home.paths.state / "registered.json").unlink()


def lose_state(home):
    write(home, session(home.project, "earlier", live=False))
    shutil.rmtree(home.paths.state)


def move_state(home):
    home.env["CTX_STATS_HOME"] = str(home.path / "moved")


MISHAPS = {
    "none": lambda home: None,
    "made by the release": as_the_release_left_it,
    "script deleted": lambda home: home.paths.hook_script.unlink(),
    "hooks deleted": lambda home: local(home.project).unlink(),
    "state deleted": lose_state,
    "state moved": move_state,
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_plain_install_repairs_the_chosen_project_and_no_more(bare, mishap):
    write(bare, session(bare.other, "private", live=False))
    bare.run("install", "--project")
    ask(bare, "sessions")
    bare.run("store", "rebuild")
    MISHAPS[mishap](bare)
    said = bare.run("install", cwd=bare.other).stdout
    assert f"  {bare.project}\n" in said
    assert "ctx-stats install --all-projects" in said
    assert str(bare.paths.hook_script) in local(bare.project).read_text()
    assert bare.paths.hook_script.exists()
    assert (user(bare).exists(), found(bare, "private")) == (False, [])
    assert files_holding(bare, "sesame") == []


@pytest.mark.parametrize("mishap", [lose_the_records, lambda home: shutil.rmtree(home.project)])
def test_an_install_whose_project_is_not_found_does_not_widen(bare, mishap):
    bare.run("install", "--project")
    bare.run("store", "rebuild")
    mishap(bare)
    existed = bare.project.exists()
    assert "--all-projects" in bare.run("install", cwd=bare.other).stdout
    assert (user(bare).exists(), bare.project.exists()) == (False, existed)


def test_a_first_install_and_the_flag_record_every_project(bare):
    write(bare, session(bare.other, "history", live=False))
    bare.run("install", "--project")
    bare.run("install", "--all-projects")
    assert (user(bare).exists(), found(bare, "history")) == (True, ["history"])
    bare.run("uninstall")
    bare.run("install")
    write(bare, session(bare.other, "unhooked", live=False))
    assert found(bare, "unhooked") == ["unhooked"]


def test_a_first_install_that_failed_is_still_the_first(bare):
    user(bare).parent.mkdir()
    user(bare).write_text("{}")
    user(bare).chmod(0o400)
    assert "read-only" in bare.run("install", check=False).stderr
    bare.run("store", "rebuild")
    user(bare).chmod(0o600)
    bare.run("install")
    assert "record.sh" in user(bare).read_text()


def test_a_repository_cannot_join_the_scope_by_bringing_a_hook(bare):
    bare.run("install", "--project")
    local(bare.other).parent.mkdir()
    theirs = local(bare.project).read_text().replace(str(bare.paths.state), "/their/ctx-stats")
    local(bare.other).write_text(theirs)
    bare.run("install", cwd=bare.other)
    assert local(bare.other).read_text() == theirs


def test_one_broken_project_does_not_hold_up_the_repair_of_another(bare):
    for project in (bare.project, bare.other):
        bare.run("install", "--project", project)
    local(bare.project).write_text("{,}")
    local(bare.other).unlink()
    assert "JSON" in bare.run("install").stdout
    assert "record.sh" in local(bare.other).read_text()


def test_the_status_line_the_server_and_the_runtime_go_to_the_chosen_project(bare):
    bare.run("install", "--project")
    bare.run("install", "--statusline", "--mcp", cwd=bare.other)
    bare.run("runtime", "enable", cwd=bare.other)
    servers = json.loads((bare.path / ".claude.json").read_text())
    assert (list(servers), list(servers["projects"])) == (["projects"], [str(bare.project)])
    assert all(name in local(bare.project).read_text() for name in ("statusline.sh", "answer.sh"))
    assert (user(bare).exists(), local(bare.other).exists()) == (False, False)
    bare.run("runtime", "disable", cwd=bare.other)
    assert "answer.sh" not in local(bare.project).read_text()


def test_the_runtime_does_not_widen_a_folder_to_its_repository(bare):
    (bare.project / ".git").mkdir()
    (bare.project / "part").mkdir()
    bare.run("install", "--project", "part")
    assert "--project" in bare.run("runtime", "enable", check=False).stderr
    assert not local(bare.project).exists()


def test_a_status_line_in_another_project_records_nothing(bare):
    bare.run("install", "--project")
    for name, folder in (("inside", bare.project), ("outside", bare.other)):
        given = status(name, 40, workspace={"project_dir": str(folder)})
        line = [bare.paths.status_script]
        subprocess.run(["/bin/sh", *line], input=json.dumps(given).encode(), capture_output=True)
    ask(bare, "sessions")
    assert stored(bare, "SELECT id FROM sessions") == ["inside"]
    assert files_holding(bare, "project-other") == []


def test_doctor_elsewhere_finds_a_project_install_healthy(home):
    home.run("install", "--project")
    (home.path / "tmp/.claude").mkdir()
    local(home.path / "tmp").write_text("{,}")
    answer = home.json("doctor", cwd=home.path / "tmp")
    assert {check["status"] for check in answer["checks"]} == {"ok"}
    [scope] = [check["detail"] for check in answer["checks"] if check["name"] == "scope"]
    assert str(home.project) in scope
    assert "ctx-stats install" not in json.dumps(answer)
    home.paths.hook_script.unlink()
    checks = home.json("doctor", cwd=home.path, check=False)["checks"]
    fixes = {check["fix"] for check in checks if check["fix"]}
    assert fixes == {f"Run `ctx-stats install --project {home.project}`."}


@pytest.mark.parametrize("by_path", [False, True])
def test_under_a_project_install_an_import_reads_once(bare, by_path, monkeypatch):
    bare.run("install", "--project")
    ours = session(bare.project, "ours").spool(bare)
    theirs = session(bare.other, "imported", live=False)
    [file] = write(bare, theirs)
    bare.run("import", *[file] * by_path)
    bare.run("annotate", theirs.id, "--tag", "a=b")
    write(bare, theirs.prompt("grown"), session(bare.other, "new", live=False))
    write(bare, ours.prompt("more"))
    words = ("ours", "more", "imported", "grown", "new")
    assert found(bare, *words) == ["ours", "more", "imported"]
    monkeypatch.setattr(collector, "READER_VERSION", 999)
    assert found(bare, *words) == ["ours", "more", "imported"]


def test_a_new_reader_reads_again_what_is_in_scope_or_has_not_grown(bare, monkeypatch):
    bare.run("install", "--project")
    session(bare.project, "ours").end().spool(bare)
    bare.run("import", *write(bare, session(bare.other, "imported", live=False)))
    before = stored(bare, "SELECT reader FROM sources")
    monkeypatch.setattr(collector, "READER_VERSION", 999)
    configure(bare, "")  # An upgrade changes the stamp of the settings, as this does.
    ask(bare, "sessions")
    after = stored(bare, "SELECT reader FROM sources")
    assert (len(after), set(before) & set(after)) == (2, set())


def leave_one_of_two(home):
    home.run("install", "--project")
    home.run("install", "--project", home.other)
    yield
    home.run("uninstall", "--project", home.other)


def narrow_by_uninstall(home):
    home.run("install")
    yield
    home.run("uninstall")
    home.run("install", "--project")


def narrow_with_the_release(home):
    yield from narrow_by_uninstall(home)
    as_the_release_left_it(home)


def leave_a_folder_inside(home):
    home.other = home.project / "inner"
    home.other.mkdir()
    yield from leave_one_of_two(home)


@pytest.mark.parametrize(
    "steps", [leave_one_of_two, narrow_by_uninstall, narrow_with_the_release, leave_a_folder_inside]
)
def test_a_project_that_was_left_is_not_read_even_while_its_session_is_open(bare, steps):
    narrowing = steps(bare)
    next(narrowing)
    open_one = session(bare.other, "before").spool(bare)
    next(narrowing, None)
    open_one.prompt("after").bash("echo after").spool(bare)
    write(bare, session(bare.other, "new", live=False))
    session(bare.project, "kept").spool(bare)
    assert found(bare, "before", "after", "new", "kept") == ["before", "kept"]
    assert list(bare.paths.spool.iterdir()) == []


def test_a_chosen_project_is_recorded_wherever_its_agent_or_its_folder_goes(bare):
    list(leave_one_of_two(bare))
    transcript = bare.path / f".claude/projects/{transcripts_folder(str(bare.project))}/s.jsonl"
    drop(bare, call_payload(1, "wandered") | {"cwd": "/", "transcript_path": str(transcript)})
    moved = bare.project.rename(bare.path / "moved")
    drop(bare, call_payload(2, "moved") | {"cwd": str(moved / "src")})
    listed = ask(bare, "sessions", cwd=moved)["sessions"]
    assert {each["id"] for each in listed} == {"wandered", "moved"}


def test_recovery_reads_no_log_that_is_out_of_scope(bare):
    narrowing = narrow_by_uninstall(bare)
    next(narrowing)
    open_one = session(bare.other, "before").spool(bare)
    next(narrowing, None)
    session(bare.project, "kept").spool(bare)
    ask(bare, "sessions")
    write(bare, open_one.prompt("after"), session(bare.other, "new", live=False))
    with closing(sqlite3.connect(bare.paths.database)) as db, db:
        db.execute("UPDATE events SET facts = '{' WHERE kind = 'reply'")
    assert "was damaged" in bare.run("store", "rebuild").stdout
    assert found(bare, "before", "after", "new", "kept") == ["before", "kept"]
    assert stored(bare, "SELECT count(*) FROM requests") == [1]


def without_backups(home):
    home.paths.scope.unlink()


@pytest.mark.parametrize("then", [lambda home: None, as_the_release_left_it, without_backups])
def test_after_uninstall_only_an_import_reads_and_only_once(bare, then):
    bare.run("install")
    open_one = session(bare.project, "before").spool(bare)
    bare.run("uninstall")
    then(bare)
    write(bare, open_one.prompt("grown"), session(bare.other, "new", live=False))
    assert found(bare, "before", "grown", "new") == ["before"]
    assert files_holding(bare, "sesame") == []
    bare.run("import")
    write(bare, open_one.prompt("again"), session(bare.other, "later", live=False))
    assert found(bare, "grown", "new", "again", "later") == ["grown", "new"]


def test_who_only_imports_is_followed_until_uninstall(bare):
    write(bare, session(bare.other, "first", live=False))
    assert "ctx-stats uninstall" in bare.run("import").stdout
    write(bare, session(bare.other, "second", live=False))
    assert found(bare, "second") == ["second"]
    bare.run("uninstall")
    write(bare, session(bare.other, "third", live=False))
    assert found(bare, "third") == []


@pytest.mark.parametrize("config", ["", "[broken"])
def test_uninstall_leaves_no_raw_payload(bare, config):
    bare.run("install")
    key = "ghp_" + "Kv3m" * 9
    payload = json.dumps(call_payload(1) | {"tool_input": {"command": f"echo {key}"}}).encode()
    drop(bare, payload)
    drop(bare, payload[:-1])
    configure(bare, config)
    bare.run("uninstall")
    assert (list(bare.paths.spool.iterdir()), files_holding(bare, key)) == ([], [])
    assert bare.paths.dropped.read_text() == (".." if config else ".")


def test_a_report_after_uninstall_does_not_wait_unredacted(bare):
    bare.run("install")
    bare.run("uninstall")
    bare.run("emit", "--session", "s1", input='{"plugin": "p", "type": "search", "results": 3}')
    assert list(bare.paths.spool.iterdir()) == []
    assert stored(bare, "SELECT id FROM sessions") == ["s1"]


def contents(home):
    files = (file for file in home.path.rglob("*") if file.is_file())
    return {file: file.read_bytes() for file in files if not file.name.endswith(("-shm", "-wal"))}


@pytest.mark.parametrize("flags", [[], ["--purge"], ["--project"]])
def test_a_dry_run_of_uninstall_says_what_would_go_and_changes_nothing(bare, flags):
    bare.run("install", "--project", "--mcp")
    session(bare.project, "hello").spool(bare)
    ask(bare, "sessions")
    before = contents(bare)
    said = bare.run("uninstall", "--dry-run", *flags).stdout
    assert str(local(bare.project)) in said
    assert (f"{bare.paths.state}: 1 session, " in said) == ("--purge" in flags)
    assert contents(bare) == before


@pytest.mark.parametrize("command", [["search", "x"], ["store", "prune", "--older-than", "90d"]])
def test_what_a_killed_command_left_is_deleted(bare, command):
    bare.run("store", "rebuild")
    bare.paths.recovering.mkdir()
    draft = bare.paths.state / ".report-1-2.json.x.ctx-stats-draft"
    for file in (bare.paths.recovering / "working-copy.db", draft):
        file.write_text("sesame")
        os.utime(file, (1, 1))
    bare.run(*command, check=False)
    assert (files_holding(bare, "sesame"), bare.paths.recovering.exists()) == ([], False)


@pytest.mark.clients
def test_the_real_client_is_recorded_in_the_chosen_project_alone(home):
    def work(word, **options):
        calls = [tool("Bash", command=f"echo {word}"), tool("Bash", command="false"), tool("Bash")]
        home.claude(Model([*map(step, calls), step(say("Done."))]), "Go", **options)

    other = home.path / "other"
    other.mkdir()
    home.run("install")
    home.run("uninstall")
    home.run("install", "--project")
    work("inside")
    work("outside", cwd=other)
    assert found(home, "inside", "outside") == ["inside"]
    assert {check["status"] for check in home.json("doctor", cwd=other)["checks"]} == {"ok"}

    # As if no event of a whole session could be spooled.
    home.paths.hook_script.write_text("cat >/dev/null")
    work("unseen")
    home.run("install", cwd=other)
    [missed] = [c for c in home.json("doctor", cwd=other)["checks"] if c["name"] == "missed"]
    assert "1 session" in missed["detail"]

    home.end_daemon()
    home.remove(home.paths.state)
    home.run("install", cwd=other)
    assert (user(home).exists(), found(home, "outside")) == (False, [])
