"""The inventory that a session's start gives, from the client's files and command line."""

import json
import os
import subprocess
import time

import pytest
from ctxstats.daemon.ingest import inventories, spool
from known_plugins import Plugin
from recording import PATIENCE, ask, drop, files_holding, fire

SESSION = "11111111-2222-4333-8444-555555555555"


@pytest.fixture(autouse=True)
def _no_session_is_watched():
    """The writer runs in this process, and would remember another test's session of this id."""
    inventories._watched.clear()


def write(file, value):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(value if isinstance(value, str) else json.dumps(value))


def hooks(command, event="PreToolUse"):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}


def installed(home, *names, enabled=True):
    """Lay plugins out as the client does for a remote marketplace."""
    plugins = [Plugin(home.path / ".claude/plugins/cache", name) for name in names]
    entries = {f"{each.name}@far": [{"installPath": str(each.folder)}] for each in plugins}
    write(home.path / ".claude/plugins/installed_plugins.json", {"plugins": entries})
    write(home.path / ".claude/settings.json", {"enabledPlugins": dict.fromkeys(entries, enabled)})
    return plugins


def payload(home, event, **fields):
    (home.path / ".claude").mkdir(exist_ok=True)
    log = home.path / f".claude/projects/shop/{SESSION}.jsonl"
    about = {"session_id": SESSION, "cwd": str(home.project), "transcript_path": str(log)}
    return about | {"hook_event_name": event, **fields}


def start(home, *arguments, age=0):
    words = ["ctx-stats-launch", str(home.project), "claude", *map(str, arguments), ""]
    data = json.dumps(payload(home, "SessionStart", source="startup"))
    drop(home, ("\0".join(words) + data).encode(), age)
    drop(home, payload(home, "UserPromptSubmit", prompt="Go on"), age)


def inventory(home):
    listed = ask(home, "show", SESSION)["inventory"]
    return listed and {(each["kind"], each["name"]): each["source"] for each in listed}


def test_it_lists_what_each_scope_puts_in_force(quick):
    installed(quick, "on", "off")
    write(quick.project / ".claude/settings.local.json", {"enabledPlugins": {"off@far": False}})
    write(quick.project / ".claude/settings.json", hooks("lint.sh"))
    write(quick.project / ".claude/agents/tester.md", "Tests.")
    write(quick.path / ".claude/skills/deploy/SKILL.md", "Deploys.")
    write(quick.project / ".mcp.json", {"mcpServers": {"approved": {}, "pending": {}}})
    local = {"enabledMcpjsonServers": ["approved"], "disabledMcpServers": ["muted"]}
    servers = {"mcpServers": {"my db": {}, "muted": {}}, "projects": {str(quick.project): local}}
    write(quick.path / ".claude.json", servers)

    start(quick)

    assert inventory(quick) == {
        ("plugin", "on"): "far",
        ("hook", "lint.sh"): "project",
        ("agent", "tester"): "project",
        ("skill", "deploy"): "user",
        ("mcp_server", "approved"): "project",
        ("mcp_server", "my_db"): "user",
    }


def test_the_command_line_adds_and_shuts_out_and_leaves_no_secret(quick):
    installed(quick, "shut-out")
    given = Plugin(quick.path, "given")
    server = {"url": "https://example.com/?k=opensesame", "env": {"WORD": "opensesame"}}
    start(
        quick,
        *("--setting-sources", "project", "--plugin-dir", given.folder),
        *("--settings", json.dumps(hooks("flag.sh") | {"env": {"WORD": "opensesame"}})),
        *("--mcp-config", json.dumps({"mcpServers": {"far": server}})),
    )

    assert inventory(quick) == {
        ("plugin", "given"): None,
        ("hook", "flag.sh"): "flag",
        ("mcp_server", "far"): "flag",
    }
    assert files_holding(quick, "opensesame") == []


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".claude-plugin/plugin.json", '{"name": '),
        (".claude-plugin/plugin.json", '{"name": ["odd"]}'),
        (".claude-plugin/plugin.json", "[" * 5_000),
        ("hooks/hooks.json", '{"hooks": {"Stop": "x"}}'),
        ("hooks/hooks.json", '{"hooks": 3}'),
        (".mcp.json", '{"mcpServers": []}'),
    ],
    ids=lambda text: text[:20],
)
def test_a_broken_file_costs_only_its_plugins_row(quick, file, text):
    broken, _ = installed(quick, "broken", "sound")
    broken.write(file, text)
    start(quick)
    problems = {row["name"]: row["problem"] for row in ask(quick, "plugins")["plugins"]}
    assert problems.keys() == {"broken", "sound"}
    assert problems["sound"] is None and problems["broken"].startswith(file)


def test_a_manifest_that_is_a_pipe_is_not_waited_for(quick):
    [plugin] = installed(quick, "piped")
    os.mkfifo(plugin.folder / ".mcp.json")
    start(quick)
    assert "not a regular file" in ask(quick, "plugins")["plugins"][0]["problem"]


def test_a_start_that_is_read_after_the_settings_changed_has_no_inventory(quick):
    installed(quick, "newer")
    start(quick, age=600)
    assert inventory(quick) is None


@pytest.mark.parametrize("restarted", [False, True])
def test_a_hook_that_is_added_during_a_session_counts_from_the_next_prompt(quick, restarted):
    installed(quick, "first")
    start(quick)
    assert inventory(quick).keys() == {("plugin", "first")}
    if restarted:
        inventories._watched.clear()
    time.sleep(0.02)  # A file's time is only as fine as the kernel's tick.
    write(quick.project / ".claude/settings.json", hooks("late.sh"))
    drop(quick, payload(quick, "UserPromptSubmit", prompt="Again"))
    assert inventory(quick).keys() == {("plugin", "first"), ("hook", "late.sh")}


def test_the_hook_passes_on_its_clients_command_line_at_a_start(quick):
    quick.run("install")
    given = Plugin(quick.path, "given")
    settings = json.loads((quick.path / ".claude/settings.json").read_text())
    command = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    write(quick.path / "claude", '/bin/sh -c "$HOOK"\nexit\n')
    subprocess.run(
        ["/bin/sh", quick.path / "claude", "--plugin-dir", given.folder],
        input=json.dumps(payload(quick, "SessionStart", source="startup")).encode(),
        env=quick.env | {"HOOK": command, "CLAUDE_ENV_FILE": "/dev/null"},
        check=True,
    )
    fire(quick, payload(quick, "UserPromptSubmit", prompt="Go on"))
    assert ("plugin", "given") in inventory(quick)


def test_bytes_that_are_no_text_and_a_wrong_value_cost_nothing_else(quick):
    write(quick.project / os.fsdecode(b".claude/commands/caf\xe9.md"), "Brews.")
    good = {"matcher": "Bash\ud800", "hooks": [{"command": "lint\ud800.sh"}]}
    bad = {"hooks": [{"command": "bell.sh", "async": "true"}]}
    write(quick.project / ".claude/settings.json", {"hooks": {"Stop": [bad], "PreToolUse": [good]}})
    start(quick)
    assert inventory(quick).keys() == {("skill", "caf?"), ("hook", "lint?.sh")}


def test_of_two_plugins_of_one_name_the_first_in_the_settings_is_in_force(quick):
    copies = {f"twin@{market}": Plugin(quick.path / market, "twin") for market in ("zz", "aa")}
    entries = {name: [{"installPath": str(each.folder)}] for name, each in copies.items()}
    write(quick.path / ".claude/plugins/installed_plugins.json", {"plugins": entries})
    write(quick.path / ".claude/settings.json", {"enabledPlugins": dict.fromkeys(entries, True)})
    start(quick)
    assert inventory(quick) == {("plugin", "twin"): "zz"}


@pytest.mark.parametrize(
    "command", ["DB={} sync.sh", "notify -u admin:{}", "curl -d done https://example.com/{}"]
)
def test_a_hooks_command_keeps_no_unnamed_secret(quick, command):
    write(quick.project / ".claude/settings.json", hooks(command.format("opensesame7")))
    start(quick)
    assert [name for _, name in inventory(quick)] == [command.format("…")]
    assert files_holding(quick, "opensesame7") == []


def test_a_secret_that_the_session_names_later_leaves_the_inventory(quick):
    secret = "Zq81xLmw72KdPa90vT"
    write(quick.project / ".claude/settings.json", hooks(f"notify.sh {secret}"))
    start(quick)
    assert inventory(quick)
    drop(quick, payload(quick, "UserPromptSubmit", prompt=f"API_TOKEN={secret}"))
    assert secret not in json.dumps(ask(quick, "show", SESSION))


def test_a_launch_that_is_still_being_written_is_waited_for(quick, monkeypatch):
    monkeypatch.setattr(spool, "_GRACE_SECONDS", PATIENCE)
    file = drop(quick, b"ctx-stats-launch\0/code\0claude --settings opensesame")
    ask(quick, "sessions")
    assert files_holding(quick, "opensesame") == [file.name]
