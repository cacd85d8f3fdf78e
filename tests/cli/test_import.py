"""`import`, alone and through the daemon."""

import os
import pty
import signal
import sqlite3
import subprocess
from contextlib import suppress

import pytest
from recording import PATIENCE, ask, eventually, imported, snippets, stored, totals, write
from story import Story


def past(text="Fix it"):
    return Story(live=False).prompt(text).bash("ls").reply()


def test_with_no_path_it_finds_every_config_folder_and_twice_adds_nothing(quick):
    for folder in (".claude", ".config/claude", ".claude-work", "named"):
        past().write(quick.path / folder)
    env = {"CLAUDE_CONFIG_DIR": quick.path / "named"}
    assert "4 new sessions" in quick.run("import", env=env).stdout
    again = quick.json("import")
    assert (again["files"], again["files_read"], again["new_sessions"]) == (4, 0, 0)
    assert totals(quick, "requests") == 8


def test_with_a_path_it_reads_that_alone_and_writes_to_no_log(quick):
    one, _ = write(quick, past(), past())
    before = one.read_bytes(), one.stat().st_mtime_ns
    assert quick.json("import", one)["new_sessions"] == 1
    assert totals(quick, "requests") == 2
    assert (one.read_bytes(), one.stat().st_mtime_ns) == before


@pytest.mark.parametrize("name", ["it's [a] $b*?%20#", "日本語\n", "-rf", "logs.jsonl"])
def test_an_odd_folder_name_is_no_matter(quick, name):
    past().write(quick.project / name)
    quick.run("import", f"./{name}", env={"CTX_STATS_HOME": quick.path / name})
    assert ask(quick, "usage", env={"CTX_STATS_HOME": quick.path / name})["totals"]["requests"] == 2


def test_a_link_in_a_circle_doubles_nothing(quick):
    [file] = write(quick, past())
    (file.parent / "up").symlink_to(file.parent.parent)
    (file.parent / "alias.jsonl").symlink_to(file)
    quick.run("import")
    assert totals(quick, "requests") == 2


def test_a_path_with_no_logs_says_what_was_looked_for(quick):
    (quick.project / "empty").mkdir()
    (quick.project / "other.jsonl").write_text('{"a": 1}\n')
    for path in ("missing", "empty", "other.jsonl"):
        done = quick.run("import", path, check=False)
        assert (done.returncode, path in done.stderr and ".jsonl" in done.stderr) == (1, True)
    assert str(quick.path / ".claude/projects") in quick.run("import").stderr


def test_a_bad_line_costs_only_itself_and_is_named(quick):
    [file] = write(quick, past())
    first, rest = file.read_bytes().split(b"\n", 1)
    file.write_bytes(b"\n".join([first, first[:40], b"\xff\xfe junk", rest]))
    report = quick.run("import").stderr
    assert "skipped 2 lines" in report
    assert f"{file}:3" in report
    assert [each["line"] for each in quick.json("import")["skipped"]] == [2, 3]
    assert totals(quick, "requests", "tool_calls") == (2, 1)


def test_a_log_cut_replaced_moved_or_deleted_loses_and_doubles_nothing(quick):
    [file] = imported(quick, past())
    whole = file.read_bytes()
    other = past().reply().write(quick.path / "elsewhere").read_bytes()
    for content, requests in [(whole[:500], 2), (whole, 2), (other, 5)]:
        file.write_bytes(content)
        assert totals(quick, "requests") == requests
    moved = file.rename(file.with_name("moved.jsonl"))
    assert totals(quick, "requests") == 5
    moved.unlink()
    assert totals(quick, "requests") == 5


def test_a_lone_surrogate_spoils_neither_search_nor_any_export(quick):
    imported(quick, past("zebra \ud83d crossing"))
    assert len(snippets(quick, "zebra crossing")) == 1
    for command in ("export", "export --format md", "usage --by session --csv", "sessions", "show"):
        assert "crossing" in quick.run(*command.split()).stdout


def large_history(home):
    """More than is read in passing, so that it goes to the workers."""
    write(home, *(past().bash("cat", "a line\n" * 6000) for _ in range(110)))


def is_reading(home):
    with suppress(sqlite3.Error):
        return stored(home, "SELECT 1 FROM sources LIMIT 1")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_import_resumes(quick, ending):
    large_history(quick)
    command = [quick.command, "import"]
    with subprocess.Popen(command, env=quick.env, stderr=subprocess.PIPE, process_group=0) as first:
        eventually(lambda: is_reading(quick))
        # A terminal sends Ctrl-C to the workers too.
        with suppress(ProcessLookupError, PermissionError):
            (os.killpg if ending == signal.SIGINT else os.kill)(first.pid, ending)
        # The pipe closes only when the workers have gone too.
        assert b"Traceback" not in first.communicate(timeout=PATIENCE)[1]
    quick.run("import")
    assert totals(quick, "requests", "tool_calls") == (330, 220)


def test_through_the_daemon_it_draws_a_bar_and_returns_once_all_is_stored(home):
    large_history(home)
    home.run("daemon", "start")
    ours, theirs = pty.openpty()
    drawn = b""
    with subprocess.Popen([home.command, "import"], env=home.env, stderr=theirs) as command:
        os.close(theirs)
        with suppress(OSError):
            while more := os.read(ours, 65_536):
                drawn += more
    os.close(ours)
    assert (command.returncode, "━" in drawn.decode()) == (0, True)
    assert stored(home, "SELECT count(*) FROM requests") == [330]
