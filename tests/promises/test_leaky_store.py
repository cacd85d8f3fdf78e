"""A store that the first release wrote, with secrets that it missed, opens whole and holds none."""

import shutil
from pathlib import Path

import pytest
from ctxstats.core.config import Config
from ctxstats.runtime.storage import captures
from ctxstats.runtime.workspace import Workspace
from leaky_home import SECRETS, SESSION, runtime_database
from recording import ask, eventually, files_holding, run_patched, snippets, stored

KEPT = Path(__file__).with_name("leaky-store")


def restore(home):
    home.paths.create()
    shutil.copytree(KEPT, home.paths.state, dirs_exist_ok=True)
    home.paths.runtime.mkdir(mode=0o700)
    (home.paths.state / "runtime.db").rename(runtime_database(home))
    assert leaks(home).keys() == SECRETS.keys()


def leaks(home):
    """By their starts, since a title holds only a piece of one."""
    found = {place: files_holding(home, secret[:7]) for place, secret in SECRETS.items()}
    return {place: files for place, files in found.items() if files}


@pytest.mark.parametrize(
    "command", ["sessions", "search deploy", "import", "doctor", "store rebuild"]
)
def test_the_first_command_leaves_no_secret_in_any_file(quick, command):
    restore(quick)
    done = quick.run(*command.split(), check=False)
    assert "q7Zx" not in done.stdout
    assert leaks(quick) == {}


def test_the_daemon_does_it_unasked(home):
    restore(home)
    home.run("daemon", "start")
    assert eventually(lambda: not leaks(home))


def test_all_else_is_as_it_was(quick):
    restore(quick)
    counts = "SELECT (SELECT count(*) FROM texts) || ' ' || (SELECT count(*) FROM events)"
    before = stored(quick, counts)

    shown = ask(quick, "show", SESSION)

    assert stored(quick, counts) == before
    session = shown["session"]
    assert (session["requests"], session["tool_calls"]) == (7, 6)
    assert session["title"] == "Deploy the shop. " * 5 + "Deploy the shop.…"
    assert "Never touch the ledger tables." in quick.run("show", SESSION, "--lost").stdout
    assert snippets(quick, "used") == ["I used [redacted:password]. API key: [redacted:key]"]
    assert (quick.paths.summaries / f"{SESSION}.md").read_text().count("docker login") > 0
    [fact] = quick.json("runtime", "memory", "list")["facts"]
    assert fact["text"] == "Staging takes ADMIN_PW=[redacted:password] to log in"
    with Workspace.at(quick.project, quick.paths, Config()).db() as db:
        text = captures.find(db, "ctx:1").text
    assert text == "started\nTOKEN_GITHUB=[redacted:token]\nsent [redacted:password]\ndone"
    quick.run("runtime", "memory", "forget", fact["id"])
    assert quick.json("runtime", "memory", "list")["facts"] == []


@pytest.mark.parametrize("step", ["redact_log_files", "_rewrite_files", "_rewrite_store"])
def test_what_a_crash_cuts_short_is_finished_by_the_next_command(quick, monkeypatch, step):
    restore(quick)
    with monkeypatch.context() as patch:
        patch.setattr(f"ctxstats.daemon.text_cleanup.{step}", lambda *_: 1 / 0)
        assert quick.run("sessions", check=False).returncode
    assert leaks(quick)
    quick.run("sessions")
    assert leaks(quick) == {}


def test_a_damaged_one_is_redacted_as_it_is_recovered(quick):
    restore(quick)
    with quick.paths.database.open("r+b") as file:
        file.write(bytes(50))
    quick.run("store", "rebuild")
    [damaged] = quick.paths.state.glob("damaged-*.db")
    damaged.unlink()
    assert leaks(quick) == {}


def test_while_a_daemon_is_at_it_no_quick_question_waits_or_quotes_old_text(home):
    restore(home)
    never = (
        "import anyio, ctxstats.daemon.periodic as p, ctxstats.daemon.operations as o; "
        "p.redact_again = o.redact_again = lambda _: anyio.sleep_forever(); "
        "o._is_worth_waiting = lambda *_: False"
    )
    with run_patched(home, never) as daemon:
        try:
            assert eventually(home.paths.socket.exists)
            listed, found = home.json("sessions"), home.json("search", "deploy")
            assert [(each["title"], each["requests"]) for each in listed["sessions"]] == [(None, 7)]
            assert (listed["partial"], found["partial"], found["hits"]) == (True, True, [])
            for question in (["usage", "--by", "session"], [], ["--json"]):
                assert "q7Zx" not in home.run(*question).stdout

            shown = home.run("read", SESSION, "--full").stdout
            assert ("Deploy the shop." in shown, "q7Zx" in shown) == (True, False)
            assert snippets_now(home) == ["I used [redacted:password]. API key: [redacted:key]"]
        finally:
            daemon.terminate()


def snippets_now(home):
    return [hit["snippet"] for hit in home.json("search", "used")["hits"]]
