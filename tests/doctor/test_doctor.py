"""`doctor`: each check that fails names its fix."""

import json
import shutil

import pytest
from ctxstats.core import spool_limit
from ctxstats.daemon import control, state_folder
from ctxstats.doctor import hook_checks
from ctxstats.hooks.install import script_files
from recording import configure


@pytest.fixture
def installed(quick, monkeypatch):
    """With hooks whose launch starts nothing, and no daemon."""
    monkeypatch.setattr(control, "launch_command", lambda _: ["true", "as the daemon"])
    monkeypatch.setattr(spool_limit, "MAX_BYTES", 100_000)
    with monkeypatch.context() as patch:
        patch.setattr(control, "start", lambda _: control.Hello(0, "", 0, 0))
        quick.run("install")
    monkeypatch.setattr(hook_checks, "_ARRIVAL_SECONDS", 0)
    yield quick
    quick.paths.launch_stamp.unlink(missing_ok=True)


def fixes(home):
    done = home.run("doctor", "--json", check=False)
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["ok"]) == (1, False)
    failed = [check for check in answer["checks"] if check["status"] == "failed"]
    assert all(check["fix"] for check in failed)
    return {check["name"]: f"{check['detail']} {check['fix']}" for check in failed}


def edit_settings(home, change):
    file = home.path / ".claude/settings.json"
    settings = json.loads(file.read_text())
    change(settings)
    file.write_text(json.dumps(settings))


def test_the_test_event_starts_the_daemon_and_leaves_no_session(home):
    home.run("install")
    home.run("daemon", "stop")
    screen = home.run("doctor").stdout
    assert "✓ test event" in screen
    assert "✗" not in screen
    assert home.json("sessions")["sessions"] == []


def test_before_an_install(quick):
    found = fixes(quick)
    assert found.keys() == {"state", "hooks"}
    assert all("ctx-stats install" in fix for fix in found.values())


FAULTS = {
    "stuck": ("test event", lambda home: None),
    "ctx-stats daemon start": ("daemon", lambda home: None),
    "record.sh": ("hooks", lambda home: home.paths.hook_script.unlink()),
    "Stop": ("hooks", lambda home: edit_settings(home, lambda s: s["hooks"].pop("Stop"))),
    "settings.json": (
        "hooks",
        lambda h: edit_settings(h, lambda s: s.update(disableAllHooks=True)),
    ),
    "chmod 700": ("state", lambda home: home.paths.state.chmod(0o755)),
    "ctx-stats install": ("state", lambda home: shutil.rmtree(home.paths.spool)),
    "full": ("spool", lambda home: (home.paths.spool / "1").write_bytes(bytes(200_000))),
    "another Python": (
        "test event",
        lambda home: script_files.install_recorder(home.paths, ["/moved/python"]),
    ),
    "store.text": ("config", lambda home: configure(home, "[store]\ntext = 3")),
    "wrote nothing": ("test event", lambda home: home.paths.hook_script.write_text("exit 0")),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(installed, message):
    check, spoil = FAULTS[message]
    spoil(installed)
    assert message in fixes(installed)[check]


def test_doctor_and_install_name_a_lock_in_the_servers_settings(installed, monkeypatch):
    remote = installed.path / ".claude/remote-settings.json"
    remote.write_text('{"allowManagedHooksOnly": true}')

    def names_it(text):
        return str(remote) in text and "allowManagedHooksOnly" in text

    assert names_it(fixes(installed)["hooks"])
    monkeypatch.setattr(control, "start", lambda _: control.Hello(0, "", 0, 0))
    assert names_it(installed.run("install").stdout)


def test_dropped_events_are_counted(installed):
    installed.paths.dropped.write_text("...")
    assert "3 events" in installed.run("doctor", check=False).stdout


def test_a_network_file_system(installed, monkeypatch):
    monkeypatch.setattr(state_folder, "_mounts", lambda: {"/": "nfs", str(installed.path): "xfs"})
    assert "state" not in fixes(installed)
    monkeypatch.setattr(state_folder, "_mounts", lambda: {"/": "ext4", str(installed.path): "nfs4"})
    assert "CTX_STATS_HOME" in fixes(installed)["state"]
    assert "network file system" in installed.run("store", "rebuild").stderr
