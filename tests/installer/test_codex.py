"""`install --codex`, `uninstall` and `doctor`, with the real Codex to say what it would run."""

import json
import re
import shutil
import subprocess

import pytest
from ctxstats.clients.codex import app_server
from ctxstats.daemon import control
from ctxstats.doctor import hook_checks
from ctxstats.hooks.install.script_files import hook_command

pytestmark = pytest.mark.clients

THEIRS = {"hooks": [{"type": "command", "command": "notify-me"}]}
MY_HOOKS = '{\r\n\t"description": "mine",\r\n\t"hooks": {"Stop": [' + json.dumps(THEIRS) + "]}\r\n}"
MY_CONFIG = '# Mine.\nmodel = "gpt-5.5"  # For now.\n'
TRUSTED = ("install", "--codex", "--trust-hooks")


@pytest.fixture
def bare(quick, monkeypatch):
    """With Codex as its only client, and no daemon."""
    monkeypatch.setattr(control, "launch_command", lambda _: ["true"])
    monkeypatch.setattr(control, "start", lambda _: control.Hello(0, "", 0, 0))
    monkeypatch.setattr(hook_checks, "_ARRIVAL_SECONDS", 0)
    monkeypatch.setattr("ctxstats.clients.claude.hook_support.find_program", lambda: None)
    monkeypatch.setenv("HOME", str(quick.path))
    monkeypatch.setenv("PATH", quick.env["PATH"])
    quick.hooks, quick.config = quick.path / ".codex/hooks.json", quick.path / ".codex/config.toml"
    quick.hooks.parent.mkdir()
    yield quick
    quick.paths.launch_stamp.unlink(missing_ok=True)


def checks(home, name="codex"):
    answer = json.loads(home.run("doctor", "--json", check=False).stdout)
    return [
        (check["status"], f"{check['detail']} {check['fix']}")
        for check in answer["checks"]
        if check["name"] == name
    ]


def fault(home):
    [(status, text)] = checks(home)
    assert status == "failed"
    return text


def listed(home):
    [folder] = app_server.ask("hooks/list", {"cwds": [str(home.project)]}, dict)["data"]
    return folder["hooks"]


def theirs(home):
    return [each for each in listed(home) if each["command"] == "notify-me"]


def set_state(hook, **values):
    edit = {"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": {hook["key"]: values}}
    app_server.ask("config/batchWrite", {"edits": [edit]}, dict)


def edit_hooks(home, change):
    settings = json.loads(home.hooks.read_text())
    change(settings["hooks"])
    home.hooks.write_text(json.dumps(settings))


def test_trust_is_granted_only_when_asked_for_and_only_to_our_hooks(bare):
    bare.hooks.write_bytes(MY_HOOKS.encode())
    bare.config.write_text(MY_CONFIG)
    assert "Review hooks" in bare.run("install", "--codex").stdout
    assert bare.config.read_text() == MY_CONFIG
    assert "not trusted" in fault(bare)

    assert "Review hooks" not in bare.run(*TRUSTED).stdout
    assert [status for status, _ in checks(bare)] == ["ok"]
    assert [each["trustStatus"] for each in theirs(bare)] == ["untrusted"]
    assert (checks(bare, "hooks"), (bare.path / ".claude").exists()) == ([], False)

    trusted = bare.hooks.read_bytes(), bare.config.read_bytes()
    bare.run("install")
    assert (bare.hooks.read_bytes(), bare.config.read_bytes()) == trusted

    assert str(bare.hooks) in bare.run("uninstall", "--dry-run").stdout
    bare.run("uninstall")
    assert (bare.hooks.read_bytes(), bare.config.read_text()) == (MY_HOOKS.encode(), MY_CONFIG)


def test_the_entries_are_those_that_users_have_trusted(bare):
    # With any change to them, Codex would silently skip the hooks after the next `install`.
    bare.run("install", "--codex")
    command = f"""exec /bin/sh -c '[ ! -r "$0" ] || . "$0"' {bare.paths.hook_script}"""
    blocking = {"type": "command", "command": command}
    for event, groups in json.loads(bare.hooks.read_text())["hooks"].items():
        is_last = event in ("Stop", "Interrupt", "SessionEnd")
        assert groups == [{"hooks": [blocking if is_last else blocking | {"async": True}]}]


def test_uninstall_deletes_the_files_that_were_made_for_us(bare):
    bare.run(*TRUSTED)
    bare.run("uninstall", env={"CODEX_HOME": bare.path / "another"})
    assert (bare.hooks.exists(), bare.config.exists()) == (False, False)


def test_a_hook_added_after_ours_keeps_its_trust_when_ours_go(bare):
    bare.run(*TRUSTED)
    edit_hooks(bare, lambda hooks: hooks["Stop"].append(THEIRS))
    [hook] = theirs(bare)
    set_state(hook, trusted_hash=hook["currentHash"])
    bare.run("uninstall")
    assert [(each["command"], each["trustStatus"]) for each in listed(bare)] == [
        ("notify-me", "trusted")
    ]


def test_trust_entries_in_another_spelling_are_left_with_a_warning(bare):
    bare.run("install", "--codex")
    config = f'hooks.state = {{ "{bare.hooks}:stop:0:0" = {{ enabled = false }} }}\n'
    bare.config.write_text(config)
    assert str(bare.config) in bare.run("uninstall").stderr
    assert (bare.config.read_text(), bare.hooks.exists()) == (config, False)


def test_a_hook_that_codex_copied_from_claude_code_is_replaced(bare):
    copied = {"hooks": [{"type": "command", "command": hook_command(bare.paths)}]}
    bare.hooks.write_text(json.dumps({"hooks": {"Stop": [copied]}}))
    bare.run("install", "--codex")
    assert len(json.loads(bare.hooks.read_text())["hooks"]["Stop"]) == 1
    assert "not trusted" in fault(bare)


@pytest.mark.parametrize("spelling", ["sh {script}", 'bash "$HOME/{relative}"', ". ~/{relative}"])
def test_hooks_that_the_user_wrote_and_trusted_pass_doctor_and_survive_an_upgrade(bare, spelling):
    bare.run("install")
    script = bare.paths.hook_script
    command = spelling.format(script=script, relative=script.relative_to(bare.path))
    group = {"hooks": [{"type": "command", "command": command}]}
    text = json.dumps({"hooks": {"PreToolUse": [group], "Stop": [group]}})
    bare.hooks.write_text(text)
    assert [status for status, _ in checks(bare)] == ["warning", "failed"]
    for hook in listed(bare):
        set_state(hook, trusted_hash=hook["currentHash"])
    bare.run("install")
    assert bare.hooks.read_text() == text
    [(status, said)] = checks(bare)
    assert (status, "lacks PostToolUse" in said) == ("warning", True)

    bare.hooks.write_text(text.replace("share/", "elsewhere/").replace("Support/", "elsewhere/"))
    assert "another install" in fault(bare)


@pytest.mark.parametrize("is_read_only", [True, False])
def test_a_hooks_file_that_cannot_be_repaired_does_not_fail_an_upgrade(bare, is_read_only):
    bare.run(*TRUSTED)
    edit_hooks(bare, lambda hooks: hooks.pop("Stop"))
    if is_read_only:
        bare.hooks.chmod(0o444)
    else:
        bare.hooks.write_text(bare.hooks.read_text() + ",")
    assert str(bare.hooks) in bare.run("install").stdout
    assert bare.run("install", "--codex", check=False).returncode == 1


def test_a_read_only_config_is_left_and_the_printed_entries_grant_the_trust(bare):
    bare.config.write_text(MY_CONFIG)
    bare.config.chmod(0o444)
    refused = bare.run(*TRUSTED, check=False)
    assert (refused.returncode, bare.config.read_text()) == (1, MY_CONFIG)
    bare.config.chmod(0o600)
    bare.config.write_text(MY_CONFIG + refused.stderr.partition("\n\n")[2])
    assert [status for status, _ in checks(bare)] == ["ok"]


def test_asking_for_trust_fails_if_codex_does_not_load_the_hooks(bare):
    bare.config.write_text("features.hooks = false")
    refused = bare.run(*TRUSTED, check=False)
    assert (refused.returncode, "turned off" in refused.stderr) == (1, True)


def test_a_relative_codex_home_is_the_same_folder_for_codex(bare):
    bare.env["CODEX_HOME"] = "my codex"
    bare.run(*TRUSTED)
    assert (bare.project / "my codex/config.toml").read_text().count("trusted_hash") == 12


def test_uninstall_codex_leaves_claude_code_recorded(bare):
    bare.run("install")
    settings = (bare.path / ".claude/settings.json").read_bytes()
    bare.run(*TRUSTED)
    assert str(bare.hooks) in bare.run("uninstall", "--codex", "--dry-run").stdout
    assert bare.hooks.exists()
    bare.run("uninstall", "--codex")
    assert (bare.hooks.exists(), bare.config.exists()) == (False, False)
    assert (bare.path / ".claude/settings.json").read_bytes() == settings
    assert [status for status, _ in checks(bare) + checks(bare, "hooks")] == ["ok", "ok"]


def test_uninstall_codex_stops_recording_if_it_was_the_only_client(bare):
    bare.run("install", "--codex")
    bare.run("uninstall", "--codex")
    assert (bare.hooks.exists(), bare.paths.hook_script.exists()) == (False, False)


def test_doctor_tells_each_reason_for_which_codex_skips_our_hooks(bare):
    bare.run(*TRUSTED)
    hooks, config = bare.hooks.read_text(), bare.config.read_text()

    def after(change):
        bare.hooks.write_text(hooks)
        bare.config.write_text(config)
        change()
        return fault(bare)

    [stop] = [each for each in listed(bare) if each["eventName"] == "stop"]
    assert "switched off: Stop" in after(lambda: set_state(stop, enabled=False))
    assert "changed since you trusted them: Stop" in after(
        lambda: edit_hooks(bare, lambda found: found["Stop"][0]["hooks"][0].update(timeout=5))
    )
    assert "lacks Stop" in after(lambda: edit_hooks(bare, lambda found: found.pop("Stop")))
    assert "lacks our hooks" in after(bare.hooks.unlink)
    assert "not valid JSON" in after(lambda: bare.hooks.write_text(hooks + ","))
    assert "failed to parse" in after(lambda: bare.hooks.write_text("\ufeff" + hooks))
    assert "turned off" in after(lambda: bare.config.write_text("features.hooks = false"))
    assert "config.toml:1" in after(lambda: bare.config.write_text("model = "))


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("exec sleep 600", "did not answer"),
        ("exit 2", "no answer"),
        ("""echo '{"id": "initialize", "error": {"message": "Too old."}}'; cat""", "Too old."),
        (None, "not on the PATH"),
    ],
)
def test_a_codex_that_cannot_be_asked_is_judged_by_its_config(bare, monkeypatch, script, cause):
    bare.env["PATH"] = f"{bare.path}/bin:/usr/bin:/bin"
    if script:
        program = bare.path / "bin/codex"
        program.parent.mkdir()
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
    else:
        monkeypatch.setattr(app_server, "find_program", lambda: None)
    if "sleep" in (script or ""):
        monkeypatch.setattr(app_server, "TIMEOUT_SECONDS", 0.1)
    refused = bare.run(*TRUSTED, check=False)
    assert (refused.returncode, cause in refused.stderr, bare.hooks.exists()) == (1, True, True)
    assert "not trusted." in fault(bare)

    # What is left to go by is whether the config has an entry for each hook.
    events = json.loads(bare.hooks.read_text())["hooks"]
    keys = [f"{bare.hooks}:{re.sub('(?<=.)(?=[A-Z])', '_', name).lower()}:0:0" for name in events]
    entries = [f'[hooks.state."{key}"]\ntrusted_hash = "sha256:0"\n' for key in keys]
    bare.config.write_text("".join(entries[1:]))
    assert "not trusted: PreToolUse." in fault(bare)
    bare.config.write_text("\ufeff" + "".join(entries))
    [(status, text)] = checks(bare)
    assert (status, cause in text) == ("warning", True)


def test_a_dry_run_and_bad_input_change_nothing(bare):
    assert "record.sh" in bare.run(*TRUSTED, "--dry-run").stdout
    assert bare.run("install", "--trust-hooks", check=False).returncode == 2
    assert list(bare.hooks.parent.iterdir()) == []
    bare.hooks.write_text("{,}")
    assert str(bare.hooks) in bare.run("install", "--codex", check=False).stderr
    assert (bare.hooks.read_text(), bare.paths.hook_script.exists()) == ("{,}", False)


def test_a_plain_install_only_mentions_codex(bare):
    assert "install --codex" in bare.run("install").stdout
    [(status, text)] = checks(bare)
    assert (bare.hooks.exists(), status, "install --codex" in text) == (False, "ok", True)


def test_the_hooks_go_with_the_last_project(bare):
    other = bare.path / "other"
    other.mkdir()
    bare.run("install", "--codex", "--project")
    bare.run("install", "--project", other)
    assert "Only these projects" in checks(bare, "scope")[0][1]
    bare.run("uninstall", "--project")
    assert bare.hooks.exists()
    bare.run("uninstall", "--project", other)
    assert (bare.hooks.exists(), bare.paths.hook_script.exists()) == (False, False)


@pytest.mark.parametrize("shell", list(filter(shutil.which, ("bash", "dash", "zsh", "fish"))))
def test_the_command_works_in_any_login_shell_and_does_nothing_after_uninstall(bare, shell):
    bare.env["CTX_STATS_HOME"] = str(bare.path / "it's $mine")
    bare.run("install", "--codex")
    command = json.loads(bare.hooks.read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]

    def fire():
        done = subprocess.run(
            [shell, "-c", command], input=b"{}", capture_output=True, env=bare.env
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
        return [file.read_bytes() for file in bare.paths.spool.iterdir()]

    assert fire() == [b"{}"]
    bare.run("uninstall")
    assert fire() == []
