"""After an upgrade in place, the next command rewrites the scripts, and no event is lost."""

import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from ctxstats.core import install_info
from ctxstats.daemon import control
from recording import call_payload, configure, eventually, fire, run_patched, stored


def scripts(home):
    paths = home.paths
    return [paths.hook_script, paths.runtime_script, paths.status_script, paths.status_program]


def texts(home):
    return [file.read_text() for file in scripts(home) if file.exists()]


def make_stale(home):
    """Leave the scripts as an earlier release wrote them, naming modules that are gone."""
    for file in filter(Path.exists, scripts(home)):
        text = re.sub(r"-m ctxstats\.[\w.]+", "-m ctxstats.gone", file.read_text())
        file.write_text(re.sub(r"# Written by build .*\n", "", text) + "# Stale.\n")


def daemon_pid(home):
    return (hello := control.status(home.paths)) and hello.pid


@pytest.fixture
def installed(home):
    home.run("install", "--statusline")
    home.run("runtime", "enable")
    home.run("daemon", "stop")
    return home


@pytest.mark.parametrize("command", ["--version", "statusline", "sessions"])
def test_any_command_rewrites_every_script_and_prints_nothing_of_it(installed, command):
    current, usual = texts(installed), installed.run(command)
    make_stale(installed)
    done = installed.run(command)
    assert (done.stdout, done.stderr) == (usual.stdout, usual.stderr)
    assert texts(installed) == current
    assert daemon_pid(installed) is None


def test_stale_hooks_are_silent_and_their_events_arrive_after_the_next_command(installed):
    make_stale(installed)
    for number in range(3):
        fire(installed, call_payload(number))
    for event in ("SessionStart", "UserPromptSubmit"):
        payload = json.dumps({"hook_event_name": event, "session_id": "s1"}).encode()
        command = ["/bin/sh", "-c", f'e={event}; . "$0"', installed.paths.runtime_script]
        done = subprocess.run(command, input=payload, env=installed.env, capture_output=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert daemon_pid(installed) is None
    installed.run("--version")
    assert eventually(lambda: stored(installed, "SELECT sum(tool_calls) FROM sessions") == [3])


def test_a_daemon_of_the_earlier_release_is_replaced(installed):
    with run_patched(installed, "import ctxstats; ctxstats.__version__ = '0.0.1'") as old:
        try:
            assert eventually(lambda: daemon_pid(installed) == old.pid)
            make_stale(installed)
            installed.run("--version")
            assert old.wait(10) == 0
        finally:
            old.kill()
    assert eventually(lambda: daemon_pid(installed))


def test_current_scripts_are_not_written_again_and_missing_ones_are_not_made(installed):
    before = [file.stat().st_ino for file in scripts(installed)]
    installed.run("--version")
    assert [file.stat().st_ino for file in scripts(installed)] == before
    make_stale(installed)
    for file in scripts(installed)[1:]:
        file.unlink()
    installed.run("--version")
    assert [file.exists() for file in scripts(installed)] == [True, False, False, False]


def test_nothing_is_written_where_nothing_is_installed(quick):
    quick.run("--version")
    assert not quick.paths.state.exists()


def test_another_copy_of_ctx_stats_and_a_dry_run_leave_the_scripts_alone(installed):
    make_stale(installed)
    stale = texts(installed)
    installed.run("install", "--dry-run")
    copy = shutil.copytree(
        installed.paths.state, installed.path / "copy", ignore=shutil.ignore_patterns("*.sock")
    )
    installed.run("--version", env={"CTX_STATS_HOME": copy})
    assert texts(installed) == stale
    elsewhere = re.sub(r"client_path \S+ -E", "client_path /other/bin/python -E", stale[0])
    installed.paths.hook_script.write_text(elsewhere)
    installed.run("--version")
    assert texts(installed) == [elsewhere, *stale[1:]]


def test_another_python_in_the_same_folder_is_another_environment(installed):
    make_stale(installed)
    other = f"client_path {Path(sys.executable).with_name('python3.99')} -E"
    installed.paths.hook_script.write_text(
        re.sub(r"client_path \S+ -E", other, texts(installed)[0])
    )
    stale = texts(installed)
    installed.run("--version")
    assert texts(installed) == stale


def test_commands_that_run_at_once_leave_current_scripts_and_a_daemon(installed):
    current = texts(installed)
    make_stale(installed)
    fire(installed, call_payload(0))
    with ThreadPoolExecutor() as pool:
        assert {done.stderr for done in pool.map(installed.run, ["--version"] * 4)} == {""}
    assert texts(installed) == current
    assert eventually(lambda: stored(installed, "SELECT sum(tool_calls) FROM sessions") == [1])


def test_nothing_is_tried_in_a_read_only_state_folder(installed, monkeypatch):
    make_stale(installed)
    monkeypatch.setenv("CTX_STATS_HOME", str(installed.paths.state))
    assert install_info.scripts_are_stale()
    monkeypatch.setattr("os.access", lambda *_: False)  # A mode would not stop root.
    assert not install_info.scripts_are_stale()


def test_the_scripts_keep_the_config_folder_that_they_were_installed_with(installed):
    current = texts(installed)
    make_stale(installed)
    installed.run("--version", env={"XDG_CONFIG_HOME": installed.path / "other"})
    assert texts(installed) == current


def test_an_invalid_config_only_delays_the_runtimes_script(installed):
    current = texts(installed)
    make_stale(installed)
    configure(installed, "[broken")
    assert installed.run("--version").stderr == ""
    assert ["ctxstats.gone" in text for text in texts(installed)[:2]] == [False, True]
    configure(installed, "")
    installed.run("--version")
    assert texts(installed) == current


def test_a_git_pull_makes_a_new_build(tmp_path, monkeypatch):
    monkeypatch.setattr(install_info, "_PACKAGE", str(tmp_path))
    before = install_info.build_id()
    (tmp_path / ".git/logs").mkdir(parents=True)
    (tmp_path / ".git/logs/HEAD").write_text("pull: Fast-forward\n")
    assert install_info.build_id() != before


@pytest.mark.parametrize("command", ["--version", "statusline"])
def test_checking_a_current_install_loads_almost_nothing(installed, command):
    loaded = installed.run(command, env={"PYTHONPROFILEIMPORTTIME": 1}).stderr.split()
    assert "ctxstats.core.install_info" in loaded
    assert not {"ctxstats.installer", "ctxstats.core.paths", "msgspec", "socket"} & set(loaded)
