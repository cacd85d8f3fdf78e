"""`guard enable` and `guard disable`, beside the recorder and the runtime."""

import json

import pytest
from ctxstats.hooks.install import scope
from ctxstats.hooks.install.script_files import event_hook_command
from ctxstats.signals.display_names import hook_name
from guarding import pretend_client

THEIRS = '{\n  "model": "opus"\n}\n'


@pytest.fixture
def settings(home):
    file = home.path / ".claude/settings.json"
    file.parent.mkdir()
    file.write_text(THEIRS)
    return file


@pytest.mark.parametrize("undo", [("guard", "disable"), ("uninstall", "--yes")])
def test_it_needs_no_recorder_and_leaves_nothing_behind(home, settings, guarded, undo):
    session = guarded("--max-cost", "3")
    assert session.request(6)["continue"] is False
    # After a prompt the server issues no lease, which it could write while the files are deleted.
    assert session.prompt()["decision"] == "block"
    assert "record.sh" not in settings.read_text()
    assert scope.load(home.paths).never_installed

    home.run(*undo)

    assert settings.read_text() == THEIRS
    assert list(home.paths.state.glob("guard*")) == []


def test_the_guard_and_the_runtime_leave_each_others_hooks(home, settings):
    home.run("runtime", "enable", "digests")
    with_runtime = settings.read_text()
    home.run("guard", "enable", "--max-cost", "3")
    home.run("guard", "disable")
    assert settings.read_text() == with_runtime

    home.run("guard", "enable", "--max-cost", "3")
    home.run("runtime", "disable")
    assert home.json("guard", "status")["faults"] == []


def test_doctor_finds_what_install_repairs(home, settings):
    home.run("guard", "enable", "--max-cost", "3")
    settings.write_text(THEIRS)
    home.paths.guard_script.write_text("")
    assert len(home.json("guard", "status")["faults"]) == 2
    assert home.run("doctor", check=False).stdout.count("✗ guard") == 2

    home.run("install")

    assert "✓ guard" in home.run("doctor", check=False).stdout


def test_an_upgrade_rewrites_the_script(home):
    home.run("install")
    home.run("guard", "enable", "--max-cost", "3")
    current, recorder = home.paths.guard_script.read_text(), home.paths.hook_script
    home.paths.guard_script.write_text("exit 0\n")
    recorder.write_text(recorder.read_text().replace("Written by build ", "Written by build 0"))

    home.run("--version")

    assert home.paths.guard_script.read_text() == current


def test_uninstalling_a_project_drops_its_caps(home):
    home.run("guard", "enable", "--max-cost", "3", "--project")
    home.run("uninstall", "--project", "--yes")
    assert home.json("guard", "status")["enabled"] is False
    assert not (home.project / ".claude").exists()


def test_caps_add_up_and_status_names_the_clients(home):
    home.run("guard", "enable", "--max-cost", "$2.50")
    home.run("guard", "enable", "--max-subagents", "0")

    status = home.json("guard", "status")

    caps = {"max_cost_usd": 2.5, "max_limit_share": None, "max_subagents": 0}
    assert status["caps"] == caps | {"warn_tokens": 100_000}
    assert status["clients"] == {"claude-code": True, "codex": False}


def test_disable_clears_damaged_caps(home, settings):
    home.run("guard", "enable", "--max-cost", "3")
    home.paths.guard_caps.write_text(json.dumps({"": {"max_cost_usd": -1}}))
    assert "guard disable" in home.run("guard", "status", check=False).stderr
    home.run("guard", "disable")
    assert settings.read_text() == THEIRS


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--max-cost 0",
        "--max-cost nan",
        "--max-cost off",
        "--max-limit 0.8",
        "--max-subagents 1.5",
        "--warn-tokens 1000000k",
    ],
)
def test_a_wrong_command_line_changes_nothing(home, options):
    assert home.run("guard", "enable", *options.split(), check=False).returncode == 2
    assert not home.paths.state.exists()


def test_a_client_that_lacks_the_hook_is_refused(home, settings):
    pretend_client(home, "2.1.42")
    assert "2.1.42 is too old" in home.run("guard", "enable", "--max-cost", "3", check=False).stderr
    assert settings.read_text() == THEIRS


@pytest.mark.parametrize(("version", "has_it"), [("2.1.196", False), ("2.1.358", True)])
def test_an_older_client_gets_no_event_that_it_may_not_know(home, settings, version, has_it):
    pretend_client(home, version)
    home.run("guard", "enable", "--max-cost", "3")
    assert ("PostModelSwitch" in settings.read_text()) is has_it
    assert home.json("guard", "status")["faults"] == []


def test_bills_name_the_hook(home):
    command = event_hook_command(home.paths.guard_script, "PostToolBatch")
    assert hook_name(command) == "ctx-stats-guard"
