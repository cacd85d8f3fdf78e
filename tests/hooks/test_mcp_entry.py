"""Registering the MCP server leaves the rest of the client's file as it was."""

import json
import sys

import pytest
from ctxstats.core.errors import UserError
from ctxstats.hooks.install import mcp_entry

THEIRS = [
    None,
    '{"userID":"u","n":1.50}',
    '{\r\n\t"mcpServers": {\r\n\t\t"github": {"command": "gh"}\r\n\t}\r\n}\r\n',
    '{\n  "projects": {\n    "/code/shop": {\n      "allowedTools": []\n    }\n  }\n}',
]
USER, SHOP = ("mcpServers", "ctx-stats"), ("projects", "/code/shop", "mcpServers", "ctx-stats")


@pytest.fixture
def file(tmp_path):
    return tmp_path / ".claude.json"


@pytest.mark.parametrize("place", [USER, SHOP])
@pytest.mark.parametrize("text", THEIRS)
def test_unregistering_gives_back_the_same_bytes(file, text, place):
    if text:
        file.write_bytes(text.encode())
    assert [mcp_entry.register(file, place) for _ in range(2)] == [True, False]
    assert mcp_entry.is_registered(file, place)
    assert [mcp_entry.unregister(file) for _ in range(2)] == [True, False]
    assert (file.read_bytes().decode() if file.exists() else None) == text


def test_an_old_entry_is_repaired_and_keeps_what_the_user_added(file, monkeypatch):
    old = {"command": "/gone/ctx-stats", "args": ["mcp"], "env": {"TZ": "UTC"}, "timeout": 9}
    file.write_text(json.dumps({"mcpServers": {"ctx-stats": old}}))
    monkeypatch.setenv("CTX_STATS_HOME", "/data")
    mcp_entry.register(file, USER)
    new = json.loads(file.read_text())["mcpServers"]["ctx-stats"]
    assert (new["command"], new["timeout"]) == (sys.executable, 9)
    assert new["env"] == {"CTX_STATS_HOME": "/data", "TZ": "UTC"}


@pytest.mark.parametrize(
    ("text", "mode", "message"),
    [
        ('{"a": 1,}', 0o600, "not valid JSON at line 1"),
        ('{"mcpServers": []}', 0o600, "`mcpServers` that is not an object"),
        ('{"mcpServers": {"ctx-stats": {"command": "npx"}}}', 0o600, "another MCP server"),
        ("{}", 0o400, "claude mcp add-json --scope user"),
    ],
)
def test_a_file_that_is_not_ours_to_change_is_left(file, text, mode, message):
    file.write_text(text)
    file.chmod(mode)
    with pytest.raises(UserError, match=message):
        mcp_entry.register(file, USER)
    assert (mcp_entry.unregister(file), file.read_text()) == (False, text)


def test_a_dry_run_shows_the_entry_and_writes_nothing(quick):
    folder = quick.path / "work"
    shown = quick.run("install", "--mcp", "--dry-run", env={"CLAUDE_CONFIG_DIR": folder}).stdout
    assert f"{folder}/.claude.json" in shown
    assert not folder.exists()


def test_uninstalling_a_project_leaves_the_users_entry(quick):
    file, project = quick.path / ".claude.json", mcp_entry.key_path(quick.project)
    for place in (USER, project):
        mcp_entry.register(file, place)
    quick.run("uninstall", "--project")
    assert list(json.loads(file.read_text())) == ["mcpServers"]
    quick.run("uninstall")
    assert not file.exists()
