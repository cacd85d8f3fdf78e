"""Which events each client gets, and what `doctor` learns from the settings."""

import json
import plistlib
from itertools import product

import pytest
from ctxstats.clients.claude import hook_support, managed_settings
from ctxstats.core.paths import Paths
from ctxstats.hooks.install import health, hook_entries, registration, script_files


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    monkeypatch.setattr(managed_settings, "MANAGED_FOLDER", tmp_path / "managed")
    monkeypatch.setattr(managed_settings, "PROFILES_FOLDER", tmp_path / "profiles")
    monkeypatch.setattr(managed_settings, "WINDOWS_FOLDER", tmp_path / "windows")
    return tmp_path


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def put_client(folder, body):
    write(folder / "claude", f"#!/bin/sh\n{body}\n").chmod(0o755)


@pytest.mark.parametrize(
    ("folder", "body", "version"),
    [
        ("bin", "echo '2.1.358 (Claude Code)'", (2, 1, 358)),
        (".claude/local", "echo 'node 22.1.0'; echo '2.1.42 (Claude Code)'", (2, 1, 42)),
        ("bin", "exit 1", None),
        ("elsewhere", "echo '2.1.358 (Claude Code)'", None),
    ],
)
def test_the_version_comes_from_the_client(home, folder, body, version):
    put_client(home / folder, body)
    assert hook_support.installed_version() == version


@pytest.mark.parametrize(
    ("version", "events", "blocking"),
    [
        ((2, 1, 358), 15, 1),
        ((2, 1, 334), 14, 1),
        ((2, 1, 74), 13, 13),
        ((2, 1, 42), 12, 12),
        (None, 12, 1),
    ],
)
def test_events_and_blocking_follow_the_version(version, events, blocking):
    handlers = hook_entries.handlers("x", version)
    assert len(handlers) == events
    assert sum("async" not in handler for handler in handlers.values()) == blocking
    assert handlers["SessionEnd"] == {"type": "command", "command": "x"}
    assert "PostCompact" not in handlers


def test_registrations_name_their_faults(home):
    put_client(home / "bin", "echo '2.1.42 (Claude Code)'")
    paths = Paths(home / "state", home / "state")
    paths.create()
    user, other = home / ".claude/settings.json", home / "other/.claude/settings.local.json"
    handlers = hook_entries.handlers(script_files.hook_command(paths), (2, 1, 358))
    del handlers["Stop"]
    registration.register(paths, user, handlers)
    moved = script_files.hook_command(Paths(home / "moved", home))
    registration.register(paths, other, hook_entries.handlers(moved, (2, 1, 42)))
    assert [
        (r.file, r.missing_events, r.unsupported_events, r.is_current, r.applies_here)
        for r in health.registered_commands(paths, home)
    ] == [
        (user, ("Stop",), ("StopFailure", "Interrupt", "InstructionsLoaded"), True, True),
        (other, (), (), False, False),
    ]


def test_a_clean_home_has_no_registration_and_no_obstacle(home):
    assert health.registered_commands(Paths(home / "state", home), home / "shop") == []
    assert health.obstacles(home / "shop") == []


OWN = [".claude/settings.json", "shop/.claude/settings.json", "shop/.claude/settings.local.json"]
MANAGED = [
    "managed/managed-settings.json",
    "managed/managed-settings.d/10-hooks.json",
    "managed/managed-settings.d/1.json",
    "managed/managed-settings.d/1.hooks.json",
    ".claude/remote-settings.json",
]
LOCKS = ["allowManagedHooksOnly", "strictPluginOnlyCustomization"]


@pytest.mark.parametrize(("name", "lock"), list(product(OWN, LOCKS)))
def test_a_lock_outside_managed_settings_is_no_obstacle(home, name, lock):
    write(home / name, json.dumps({lock: True}))
    assert health.obstacles(home / "shop") == []


@pytest.mark.parametrize(
    ("name", "switch"), [*product(OWN + MANAGED, ["disableAllHooks"]), *product(MANAGED, LOCKS)]
)
def test_a_switch_that_turns_hooks_off_is_named_with_its_file(home, name, switch):
    file = write(home / name, json.dumps({switch: True}))
    [obstacle] = health.obstacles(home / "shop")
    assert obstacle.file == file
    assert switch in obstacle.problem


@pytest.mark.parametrize("form", [plistlib.FMT_XML, plistlib.FMT_BINARY])
@pytest.mark.parametrize("is_per_user", [False, True])
def test_a_macos_profile_is_read(home, form, is_per_user):
    file = write(
        home / "profiles" / (home.name * is_per_user) / managed_settings.PROFILE, "<?xml cut"
    )
    assert health.obstacles(home / "shop") == []
    file.write_bytes(plistlib.dumps({"allowManagedHooksOnly": True}, fmt=form))
    assert [(o.file, o.fix[:22]) for o in health.obstacles(home / "shop")] == [
        (file, "Ask your administrator")
    ]


@pytest.mark.parametrize("inherits", [False, True])
def test_the_policy_of_windows_counts_if_wsl_inherits_it(home, inherits):
    values = {"disableAllHooks": True, "wslInheritsWindowsSettings": inherits}
    file = write(home / "windows/managed-settings.json", json.dumps(values))
    assert [each.file for each in health.obstacles(home / "shop")] == [file] * inherits


@pytest.mark.parametrize(("locked", "count"), [(True, 1), (["hooks"], 1), (["skills"], 0)])
def test_a_lock_to_plugins_is_an_obstacle_if_it_covers_hooks(home, locked, count):
    values = {"strictPluginOnlyCustomization": locked}
    write(home / ".claude/remote-settings.json", json.dumps(values))
    assert len(health.obstacles(home / "shop")) == count


def test_the_user_cannot_override_the_servers_settings(home):
    remote = write(home / ".claude/remote-settings.json", '{"disableAllHooks": true}')
    write(home / "shop/.claude/settings.local.json", '{"disableAllHooks": false}')
    assert [each.file for each in health.obstacles(home / "shop")] == [remote]


def test_a_switch_that_the_project_overrides_is_no_obstacle(home):
    write(home / ".claude/settings.json", '{"disableAllHooks": true}')
    write(home / "shop/.claude/settings.json", '{"disableAllHooks": false}')
    assert health.obstacles(home / "shop") == []


def test_settings_that_do_not_parse_are_an_obstacle(home):
    write(home / ".claude/settings.json", "{\n// mine\n}")
    assert [obstacle.problem for obstacle in health.obstacles(home)] == [
        "is not valid JSON at line 2, column 1: Comments are not allowed"
    ]
