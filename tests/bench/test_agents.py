"""What is refused before a run, and how a client's output is read."""

import json

import pytest
from benching import hook
from ctxstats.bench.agents import _user_environment, arm_mistake, client_version
from ctxstats.bench.suite import Arm
from ctxstats.clients.claude import driver as claude
from ctxstats.clients.claude.config_files import read_servers
from ctxstats.clients.claude.inventory import plugin_at
from ctxstats.clients.codex import driver as codex
from ctxstats.clients.driver_interface import ExternalFailure, RunProgress, classify_failure
from ctxstats.core.errors import UserError

SERVERS = {"mcpServers": {"café": {"command": "serve"}}}
RETRY = {"type": "system", "subtype": "api_retry", "error_status": 401, "error": "unknown"}
REPLY = {"type": "assistant", "message": {"model": "claude-sonnet-4-5", "content": []}}


def seen(read_output, *lines):
    progress = RunProgress()
    for line in lines:
        read_output(line if isinstance(line, bytes) else json.dumps(line).encode(), progress)
    return progress


def refusal(agent, **keys):
    arm = Arm(name="mine", **{key: str(value) for key, value in keys.items()})
    return ": ".join(arm_mistake(agent, arm))


@pytest.mark.parametrize(
    ("agent", "key", "text", "cause"),
    [
        ("claude", "settings", '{"model": "a",}', "comma"),
        ("claude", "settings", '{"hooks": {"Stop": "a"}}', "`hooks`"),
        ("claude", "mcp_config", '{"a": {"command": "b"}}', "mcpServers"),
        ("claude", "plugin_dir", "", "not a folder"),
        ("codex", "mcp_config", '{"mcpServers": {"a": {}}}', '"command"'),
        ("codex", "settings", '{"model": "a"}', "TOML"),
        ("codex", "plugin_dir", "", "Codex"),
    ],
)
def test_a_bad_arm_is_refused_by_its_key(tmp_path, agent, key, text, cause):
    (tmp_path / "file").write_text(text)
    message = refusal(agent, **{key: tmp_path / "file"})
    assert message.startswith(f"{key}: ")
    assert cause in message


@pytest.mark.parametrize("name", ["GIT_DIR", "GIT_NAMESPACE", "GIT_ALTERNATE_OBJECT_DIRECTORIES"])
def test_the_agent_gets_no_variable_that_leads_git_to_the_users_repository(monkeypatch, name):
    monkeypatch.setenv(name, "/home/me/shop/.git")
    monkeypatch.setenv("GIT_EDITOR", "vi")
    assert _user_environment().keys() & {name, "GIT_EDITOR"} == {"GIT_EDITOR"}


@pytest.mark.clients
def test_settings_that_the_client_would_silently_ignore_are_refused(tmp_path):
    file = tmp_path / "settings.json"
    file.write_text('{"permissions": {"allow": "Bash"}}')
    assert f"claude --settings {file}" in refusal("claude", settings=file)

    # A dry run of someone else's suite makes this check, so it must run none of their commands.
    trace = f"touch {tmp_path}/ran"
    helpers = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "otelHeadersHelper")
    file.write_text(json.dumps(dict.fromkeys(helpers, trace) | hook("SessionStart", trace)))
    assert arm_mistake("claude", Arm(name="mine", settings=str(file))) is None
    assert not (tmp_path / "ran").exists()


def test_a_folder_with_nothing_of_a_plugin_is_refused(tmp_path):
    assert "plugin.json" in refusal("claude", plugin_dir=tmp_path)


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_missing_client_is_named(agent, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match=f"`{agent}` is not on the PATH"):
        client_version(agent)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_servers_read_the_same_however_the_file_was_saved(tmp_path, encoding):
    file = tmp_path / "servers.json"
    file.write_text(json.dumps(SERVERS, indent=1, ensure_ascii=False), encoding, newline="\r\n")
    assert read_servers(str(file)) == SERVERS["mcpServers"]


def test_a_plugins_servers_are_found_wherever_it_declares_them(tmp_path):
    (tmp_path / ".claude-plugin").mkdir()
    manifest = {"name": "mine", "mcpServers": ["./more.json", {"inline": {}}]}
    (tmp_path / ".claude-plugin/plugin.json").write_text(json.dumps(manifest))
    (tmp_path / ".mcp.json").write_text('{"usual": {}}')
    (tmp_path / "more.json").write_text(json.dumps(SERVERS))
    servers = plugin_at(tmp_path).extension.servers
    assert servers == ("plugin_mine_caf_", "plugin_mine_inline", "plugin_mine_usual")


@pytest.mark.parametrize(
    ("message", "failure"),
    [
        ("Not logged in · Please run /login", ExternalFailure.LOGIN),
        ("unexpected status 503, url: http://localhost:401/v1", ExternalFailure.OVERLOAD),
        ("prompt is too long: 201,429 tokens > 200000 maximum", None),
        ("Reconnecting... 1/5 (the reply was malformed)", None),
    ],
)
def test_a_failure_is_known_by_its_words_and_not_by_stray_numbers(message, failure):
    assert classify_failure(message) is failure


def test_a_retry_that_succeeds_is_no_failure():
    assert not seen(claude.read_output, RETRY).is_hopeless
    assert seen(claude.read_output, RETRY, RETRY).is_hopeless
    assert seen(claude.read_output, RETRY, REPLY).failure is None


def test_work_that_is_paid_for_is_not_given_up_at_once():
    progress = seen(claude.read_output, REPLY, RETRY, RETRY, RETRY)
    assert (progress.failure, progress.is_hopeless) == (ExternalFailure.LOGIN, False)


def test_a_sandbox_that_cannot_start_ends_the_run():
    output = "bwrap: Creating new namespace failed: nesting depth exceeded (ENOSPC)\n"
    item = {"type": "command_execution", "aggregated_output": output, "exit_code": 1}
    progress = seen(
        codex.read_output, {"type": "item.completed", "item": item}, {"type": "turn.completed"}
    )
    assert (progress.failure, progress.is_hopeless) == (ExternalFailure.CLIENT, True)
    assert "sandbox_mode" in progress.message


@pytest.mark.parametrize("read_output", [claude.read_output, codex.read_output])
def test_lines_of_any_other_shape_are_passed_over(read_output):
    assert seen(read_output, b"\xff text", b"[]", {"type": 1}, {"type": "new"}) == RunProgress()
