"""`install` and `uninstall`, run as a user runs them."""

import json
import os
import pty
import shutil
import subprocess

import pytest
from installing import copy_source, lighten
from recording import eventually
from rig import Home, Model, index_env, say, step, tool

MINE = '{\r\n\t"model": "opus"\r\n}'


def user_settings(home):
    return home.path / ".claude/settings.json"


def local_settings(home):
    return home.project / ".claude/settings.local.json"


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())


def hook_command(file):
    return json.loads(file.read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]


def fire(home, command):
    env = {"HOME": str(home.path)}
    done = subprocess.run(["/bin/sh", "-c", command], input=b"{}", capture_output=True, env=env)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def is_running(home):
    return home.json("daemon", "status", check=False)["running"]


def test_install_names_its_file_and_uninstall_gives_it_back(home):
    write(user_settings(home), MINE)
    assert str(user_settings(home)) in home.run("install").stdout
    assert is_running(home)
    written = user_settings(home).stat().st_ino
    home.run("install")
    assert user_settings(home).stat().st_ino == written
    home.run("uninstall")
    assert user_settings(home).read_bytes() == MINE.encode()
    assert not is_running(home)
    assert home.paths.database.exists()


def test_a_dry_run_shows_the_change_and_makes_none(home):
    write(user_settings(home), MINE)
    assert '+\t\t"PreToolUse": [' in home.run("install", "--dry-run").stdout
    assert user_settings(home).read_bytes() == MINE.encode()
    assert not home.paths.state.exists()


def test_invalid_settings_stop_the_install_before_it_writes(home):
    write(user_settings(home), '{\n"a": 1\n"b": 2}')
    done = home.run("install", check=False)
    assert done.returncode != 0
    assert "line 3" in done.stderr
    assert not home.paths.state.exists()


def test_a_hook_starts_the_daemon_until_uninstall(tmp_path):
    with Home(tmp_path / ('it\'s "$HOME" é ' + "long" * 20)) as home:
        home.run("install")
        command = hook_command(user_settings(home))
        home.run("daemon", "stop")
        fire(home, command)
        assert eventually(lambda: is_running(home))
        home.run("uninstall")
        spooled = list(home.paths.spool.iterdir())
        fire(home, command)
        assert list(home.paths.spool.iterdir()) == spooled
        assert not is_running(home)


def test_uninstall_cleans_every_file_that_install_changed(home):
    other = home.path / "other-config"
    home.run("install", "--project")
    home.run("install", "--all-projects", env={"CLAUDE_CONFIG_DIR": other})
    assert hook_command(local_settings(home)) == hook_command(other / "settings.json")
    home.run("uninstall", cwd=home.path)
    assert not local_settings(home).exists()
    assert not (other / "settings.json").exists()


def test_leaving_one_project_keeps_the_others_recorded(home):
    home.run("install", "--project")
    home.run("install", "--project", home.path / "tmp")
    home.run("uninstall", "--project")
    assert (local_settings(home).exists(), is_running(home)) == (False, True)
    home.run("uninstall", "--project", home.path / "tmp")
    assert (home.paths.hook_script.exists(), is_running(home)) == (False, False)


def test_uninstall_stops_recording_even_if_the_settings_are_broken(home):
    home.run("install")
    write(user_settings(home), user_settings(home).read_text() + ",")
    done = home.run("uninstall", check=False)
    assert done.returncode != 0
    assert str(user_settings(home)) in done.stderr
    assert (home.paths.hook_script.exists(), is_running(home)) == (False, False)


def test_purge_deletes_our_files_and_no_others(home):
    shared = home.path / "shared"
    home.env["CTX_STATS_HOME"] = str(shared)
    theirs = ["backups/photos.json", "notes.txt", "summaries/minutes.md"]
    for name in theirs:
        write(shared / name, "theirs")
    write(shared / "summaries/258c.json", '{"schema": 1, "session": {}, "signals": {}}')
    write(shared / "summaries/258c.md", "ours")
    home.run("install")
    assert "--yes" in home.run("uninstall", "--purge", check=False, input="y\n").stderr
    assert is_running(home)
    home.run("uninstall", "--purge", "--yes")
    left = sorted(str(path.relative_to(shared)) for path in shared.rglob("*") if path.is_file())
    assert left == theirs


@pytest.mark.parametrize(("answer", "kept"), [(b"\n", True), (b"y\n", False)])
def test_purge_asks_on_a_terminal(home, answer, kept):
    home.run("install")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    command = [home.command, "uninstall", "--purge"]
    subprocess.run(command, stdin=terminal, env=home.env, cwd=home.project, timeout=30)
    os.close(keyboard)
    os.close(terminal)
    assert home.paths.state.exists() is kept


@pytest.mark.clients
def test_installed_in_both_scopes_the_hook_runs_once(home):
    home.run("install")
    home.run("install", "--project")
    # The store would hide a second copy of an event, so count the runs themselves.
    home.paths.hook_script.write_text('printf "%s\\n" "$(cat)" >>"$HOME/runs"\n')
    home.claude(Model([step(tool("Bash", command="ls")), step(say("Done."))]), "List the files")
    runs = (home.path / "runs").read_text()
    assert [runs.count(f'"{event}"') for event in ("PreToolUse", "SessionEnd")] == [1, 1]


@pytest.mark.installs
def test_install_sh_keeps_the_scope_and_survives_a_failed_upgrade(tmp_path):
    checkout = lighten(copy_source(tmp_path / "check out"))
    folder = tmp_path / "it's $x é"
    with Home(folder, command=folder / ".local/bin/ctx-stats") as home:

        def install_sh(*words):
            options = {"env": home.env | index_env(), "capture_output": True, "text": True}
            return subprocess.run([checkout / "install.sh", *words], timeout=240, **options)

        assert install_sh("--trust-hooks").returncode == 2
        for words in (["--codex", "--project", home.project, "--trust-hooks"], []):
            done = install_sh(*words)
            assert done.returncode == 0, done.stderr
        assert not user_settings(home).exists()
        assert (folder / ".codex/config.toml").read_text().count("trusted_hash") == 12
        (checkout / "pyproject.toml").write_text("[broken")
        assert install_sh().returncode == 1
        shutil.rmtree(checkout)
        assert len(list(folder.glob(".local/share/ctx-stats-env/env-*"))) == 1
        home.run("daemon", "stop")
        fire(home, hook_command(local_settings(home)))
        assert eventually(lambda: is_running(home))
