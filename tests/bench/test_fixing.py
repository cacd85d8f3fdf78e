"""What `fix` does to settings files and its record. No client runs, so nothing is checked."""

import itertools
import json
import os
import stat
from pathlib import Path

import pytest
from ctxstats.bench.fixing import applying, edits, records
from ctxstats.clients.claude import scripted_settings, settings, switches
from ctxstats.core.errors import UserError
from ctxstats.events.changes import Change, Lever
from ctxstats.hooks.install import hook_entries, registration
from ctxstats.hooks.install.script_files import hook_command
from repository import Repository

SECRET = "sk-ant-not-a-real-key"
ORIGINALS = {
    "no file": None,
    "blank": " \n",
    "empty": "\ufeff{ }",
    "one line": f'{{"env":{{"KEY":"{SECRET}"}},"autoCompactWindow":2e5}}',
    "empty containers": '{\n  "env": { },\n  "permissions": {"deny": [\n  ]}\n}',
    "windows": (
        '\ufeff{\r\n\t"permissions": {\r\n\t\t"allow": ["Read"],\r\n\t\t"deny": [\r\n'
        f'\t\t\t"Bash(rm:*)"\r\n\t\t]\r\n\t}},\r\n'
        f'\t"env": {{\r\n\t\t"KEY": "{SECRET}"\r\n\t}}\r\n}}\r\n'
    ),
}


@pytest.fixture
def user(quick):
    """A user with no Claude Code on the PATH, and two agents."""
    quick.env["PATH"] = "/usr/bin:/bin"
    for name in ("one", "two"):
        put(quick.path / f".claude/agents/{name}.md", f"---\nname: {name}\n---\n")
    return quick


def put(file, content):
    if content is not None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return file


def local(home):
    return home.project / ".claude/settings.local.json"


def text_of(file):
    return file.read_bytes().decode() if file.parent.exists() else None


def values(file):
    return json.loads(file.read_bytes())


def apply(home, change, *words, **options):
    return home.run("fix", "apply", change, "--yes", "--no-check", *words, **options)


def undo(home, change, *words, **options):
    return home.run("fix", "undo", change, "--yes", *words, **options)


def in_force(home):
    return [fix["id"] for fix in home.json("fix")["fixes"] if fix["in_force"]]


@pytest.mark.parametrize("original", ORIGINALS.values(), ids=ORIGINALS)
def test_fixes_undone_in_any_order_leave_every_byte_and_show_no_secret(user, original):
    file = put(local(user), original)
    changes = ["compact-at:120k", "subagent-model:haiku", "no-agent:one", "no-agent:two"]
    for order in list(itertools.permutations(changes))[::5]:
        printed = [apply(user, each).stdout for each in changes]
        assert values(file)["autoCompactWindow"] == 153_000
        assert values(file)["permissions"]["deny"][-2:] == ["Agent(one)", "Agent(two)"]
        printed += [undo(user, each).stdout for each in order]
        assert text_of(file) == original
        assert SECRET not in "".join(printed) + user.paths.fixes.read_text()


@pytest.mark.parametrize("original", [None, "{ }", '{"hooks": {}}'])
@pytest.mark.parametrize("steps", ["aiuU", "aiUu", "iauU", "iaUu", "aiuaUu", "iaUiuU"])
def test_a_fix_and_our_hooks_leave_a_file_in_any_order(user, original, steps):
    hooks = hook_entries.handlers(hook_command(user.paths), None)
    user.paths.create()
    file = put(local(user), original)
    actions = {
        "a": lambda: apply(user, "cache:1h"),
        "u": lambda: undo(user, "cache:1h"),
        "i": lambda: registration.register(user.paths, file, hooks),
        "U": lambda: registration.unregister(user.paths, file),
    }
    for step in steps:
        actions[step]()
    assert text_of(file) == original


def test_a_link_and_its_files_mode_stay(user):
    real = put(user.path / "dotfiles/settings.json", "{}\n")
    real.chmod(0o640)
    (link := user.path / ".claude/settings.json").symlink_to(real)
    apply(user, "model:haiku", "--user")
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)
    assert values(real) == {"model": "haiku"}
    undo(user, "model:haiku")
    assert (link.is_symlink(), real.read_text()) == (True, "{}\n")


def test_a_second_value_replaces_ours_and_undo_returns_to_the_users(user):
    file = put(local(user), original := '{"autoCompactWindow": 2.0e5}')
    apply(user, "compact-at:120k")
    assert json.loads(apply(user, "compact-at:120,000", "--json").stdout)["already_set"]
    answer = json.loads(apply(user, "compact-at:150k", "--json").stdout)
    assert answer["diff"] == ['- "autoCompactWindow": 153000', '+ "autoCompactWindow": 183000']
    first, second = records.load(user.paths)
    assert (first.undone_at, second.undone_at) == (second.applied_at, None)
    assert undo(user, "compact-at:120k", check=False).returncode == 1
    undo(user, "compact-at:150k")
    assert file.read_text() == original


def test_undo_leaves_what_others_have_changed(user):
    for change in ("subagent-model:haiku", "no-agent:one"):
        apply(user, change)
    theirs = values(local(user)) | {"theme": "dark"}
    theirs["env"]["CLAUDE_CODE_SUBAGENT_MODEL"] = "opus"
    theirs["permissions"]["deny"] = ["Read(.env)", "Agent(one)", "Agent(one)"]
    put(local(user), theirs)
    assert in_force(user) == ["no-agent:one"]
    assert "left as it is" in undo(user, "subagent-model:haiku").stdout
    undo(user, "no-agent:one")
    assert values(local(user)) == {
        "env": {"CLAUDE_CODE_SUBAGENT_MODEL": "opus"},
        "permissions": {"deny": ["Read(.env)", "Agent(one)"]},
        "theme": "dark",
    }


def test_a_rule_that_the_user_had_never_becomes_ours(user):
    file = put(local(user), original := '{"permissions": {"deny": ["Agent(one)"]}}')
    apply(user, "no-agent:one")
    assert undo(user, "no-agent:one", check=False).returncode == 1
    assert file.read_text() == original


@pytest.mark.parametrize("lever", list(Lever))
@pytest.mark.parametrize(
    "name", ["120k", "/a", 'x"],"allow":["Bash', "x), Bash(*", "*", "../hooks"]
)
def test_no_id_touches_a_permission_but_to_deny_one_agent(lever, name):
    before = {"permissions": {"allow": ["Read"], "deny": ["Bash"]}, "hooks": {"Stop": []}}
    setting = switches.settings_for(Change(lever, name)) or {}
    after = json.loads(edits.add(json.dumps(before), edits.entries_of(setting)))
    denies = lever is Lever.NO_AGENT and not set(name) & set("*(),")
    added = [f"Agent({name})"] if denies else []
    assert after["permissions"] == {"allow": ["Read"], "deny": ["Bash", *added]}
    assert after["hooks"] == before["hooks"]
    assert len(after) <= len(before) + 1


@pytest.mark.parametrize(
    "setting",
    [
        {"permissions": {"allow": ["Bash"]}},
        {"permissions": {"defaultMode": "bypassPermissions"}},
        {"disableAllHooks": True},
        {"enabledPlugins": {"other@market": True}},
        {"env": {"ANTHROPIC_BASE_URL": "elsewhere"}},
    ],
)
def test_a_setting_that_could_grant_something_is_never_written(tmp_path, setting):
    with pytest.raises(UserError, match="No fix may change"):
        applying.plan_apply(tmp_path / "settings.json", setting)


def test_undo_does_not_bring_back_rules_that_a_doubled_key_hides(user):
    apply(user, "no-agent:one")
    doubled = '{"permissions": {"allow": ["Bash"]}, "permissions": {"deny": ["Agent(one)"]}}'
    file = put(local(user), doubled)
    assert "twice" in undo(user, "no-agent:one", check=False).stderr
    assert file.read_text() == doubled


@pytest.mark.parametrize(
    ("content", "mode", "reason"),
    [
        ("{}", 0o444, "read-only"),
        ('{"model": "opus",}', 0o644, "line 1, column 18"),
        ('{"permissions": []}', 0o644, '"permissions" that is not an object'),
        ('{"permissions": {"deny": "Bash"}}', 0o644, '"permissions.deny" that is not a list'),
    ],
)
def test_settings_that_cannot_take_it_are_left(user, content, mode, reason):
    put(local(user), content).chmod(mode)
    done = apply(user, "no-agent:one", check=False)
    assert (done.returncode, reason in done.stderr) == (1, True)
    assert (local(user).read_text(), records.load(user.paths)) == (content, [])


def test_settings_that_change_while_the_user_is_asked_are_left(user, monkeypatch):
    monkeypatch.setattr("ctxstats.cli.deleting.has_terminal", lambda: True)
    monkeypatch.setattr("ctxstats.cli.fix.arguments.ask", lambda _: put(local(user), "{}"))
    done = user.run("fix", "apply", "cache:1h", "--no-check", check=False)
    assert (done.returncode, "changed since the diff" in done.stderr) == (1, True)
    assert (local(user).read_text(), records.load(user.paths)) == ("{}", [])


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["--no-check"], 1, "--yes"),
        (["--no-check", "--yes", "--dry-run"], 0, '+ "promptCacheTtl": "1h"'),
        (["--yes"], 1, "--no-check"),
        (["--project", "--user"], 2, "--user"),
    ],
)
def test_nothing_is_changed_without_consent_or_a_check(user, words, code, said):
    done = user.run("fix", "apply", "cache:1h", *words, input="y\n", check=False)
    assert (done.returncode, said in done.stdout + done.stderr) == (code, True)
    assert not local(user).parent.exists()
    assert not user.paths.fixes.exists()


@pytest.mark.parametrize("saves_before_the_kill", [1, 2])
def test_a_kill_while_a_fix_is_replaced_keeps_the_way_back(
    user, monkeypatch, saves_before_the_kill
):
    file = put(local(user), original := '{"model": "opus"}')
    apply(user, "model:haiku")

    def kill(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        save, saves = records.save, iter([records.save, kill])
        patch.setattr(records, "save", lambda *given: next(saves, save)(*given))
        if saves_before_the_kill == 1:
            patch.setattr(settings, "rewrite", kill)
        assert apply(user, "model:sonnet", check=False).returncode == 130
    (left,) = in_force(user)
    assert left == ("model:haiku" if saves_before_the_kill == 1 else "model:sonnet")
    undo(user, left)
    assert file.read_text() == original


def test_a_subfolder_or_a_worktree_stands_for_its_repository(user):
    repository = Repository(user.project)
    repository.commit("src/cart.py")
    repository.worktree(user.path / "linked")
    apply(user, "cache:1h", cwd=user.project / "src")
    assert values(local(user)) == {"promptCacheTtl": "1h"}
    elsewhere = undo(user, "cache:1h", cwd=user.path, check=False)
    assert f"fix undo cache:1h --project {user.project}" in elsewhere.stderr
    undo(user, "cache:1h", "--project", user.path / "linked")
    assert not local(user).parent.exists()


def with_plugins(home):
    """Install `kit`, which has one of everything, and `twin` from two marketplaces."""
    folder = home.path / "kit"
    put(folder / ".mcp.json", {"mcpServers": {"my.db": {"command": "false"}}})
    put(folder / "skills/deploy/SKILL.md", "")
    put(folder / "agents/file.md", "---\nname: critic\n---\n")
    gate = {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}
    put(folder / "hooks/hooks.json", {"hooks": gate})
    places = {"kit@shop": folder, "twin@a": home.path / "a", "twin@b": home.path / "b"}
    installed = {name: [{"installPath": str(place)}] for name, place in places.items()}
    put(home.path / ".claude/plugins/installed_plugins.json", {"plugins": installed})
    put(home.path / ".claude/settings.json", {"enabledPlugins": {"kit@shop": True}})
    state = {"mcpServers": {"a.b": {}}, "claudeAiMcpEverConnected": ["claude.ai Monday.com"]}
    put(home.path / ".claude.json", state)
    put(home.project / ".mcp.json", {"mcpServers": {"shared": {}}})
    put(home.project / ".claude/skills/folder/SKILL.md", "---\nname: titled\n---\n")
    put(home.project / ".claude/commands/git/push.md", "")
    put(home.path / ".claude/projects/shop/memory/MEMORY.md", "")
    return home


@pytest.mark.parametrize(
    ("typed", "recorded", "written"),
    [
        ("no-plugin:kit", "no-plugin:kit", '"kit@shop": false'),
        ("no-plugin:kit@shop", "no-plugin:kit", '"kit@shop": false'),
        ("no-server:a_b", "no-server:a_b", '"a.b"'),
        ("no-server:a.b", "no-server:a_b", '"a.b"'),
        ("no-server:shared", "no-server:shared", '"shared"'),
        ("no-server:plugin_kit_my_db", "no-server:plugin_kit_my_db", '"plugin:kit:my.db"'),
        ("no-server:claude_ai_Monday_com", "no-server:claude_ai_Monday_com", "ai Monday.com"),
        ("no-skill:titled", "no-skill:folder", '"folder": "off"'),
        ("no-skill:push", "no-skill:git:push", '"git:push": "off"'),
        ("no-agent:critic", "no-agent:kit:critic", "Agent(kit:critic)"),
    ],
)
def test_a_name_is_written_as_the_client_takes_it(user, typed, recorded, written):
    apply(with_plugins(user), typed)
    assert (in_force(user), written in local(user).read_text()) == ([recorded], True)
    undo(user, recorded)
    assert in_force(user) == []
    apply(user, typed)
    undo(user, typed)
    assert not local(user).exists()


@pytest.mark.parametrize(
    ("typed", "code", "reason"),
    [
        ("faster", 2, "compact-at:120k"),
        ("compact-at:50k", 1, "67,000 to 967,000"),
        ("model:sonet", 1, "haiku, sonnet"),
        ("subagent-model:gpt-5", 1, "not a Claude model"),
        ("no-plugin:kat", 1, "kit@shop"),
        ("no-plugin:twin", 1, "twin@a, twin@b"),
        ("no-server:claude_ai_Gmail", 1, "claude.ai Monday.com"),
        ("no-skill:deploy", 1, "no-plugin:kit"),
        ("no-agent:*", 1, "one, two"),
        ("no-memory:gone.md", 1, "not a file"),
        ("no-memory:~/.claude/projects/shop/memory/MEMORY.md", 1, "auto memory"),
    ],
)
def test_what_has_no_switch_gets_a_reason(user, typed, code, reason):
    done = apply(with_plugins(user), typed, check=False)
    assert (done.returncode, reason in done.stderr, local(user).exists()) == (code, True, False)


def test_a_plugins_power_to_block_is_named_before_the_question(user):
    done = with_plugins(user).run("fix", "apply", "no-plugin:kit", "--no-check", check=False)
    assert ("PreToolUse" in done.stdout, local(user).exists()) == (True, False)


def test_a_check_takes_no_key_address_or_command_from_the_settings():
    theirs = {
        "apiKeyHelper": "print-key",
        "statusLine": {"command": "print-key"},
        "hooks": {"Stop": [{"hooks": [{"command": "print-key"}]}]},
        "env": {"ANTHROPIC_API_KEY": SECRET, "ANTHROPIC_BASE_URL": "x", "DISABLE_COMPACT": "1"},
        "permissions": {"allow": ["Bash"], "deny": ["Read", "Agent(Plan)"]},
        "deniedMcpServers": [{"serverUrl": SECRET}, {"serverName": "db"}],
        "model": "opus",
        "autoCompactEnabled": False,
    }
    assert scripted_settings.harmless(theirs) == {
        "env": {"DISABLE_COMPACT": "1"},
        "permissions": {"deny": ["Agent(Plan)"]},
        "deniedMcpServers": [{"serverName": "db"}],
        "model": "opus",
        "autoCompactEnabled": False,
    }


def test_a_purge_keeps_the_way_back_until_the_fix_is_undone(user):
    apply(user, "model:haiku")
    undo(user, "model:haiku")
    apply(user, "cache:1h")
    for words in ([], ["--project"], ["--purge", "--yes"]):
        assert "fix undo cache:1h --project" in user.run("uninstall", *words).stdout
    assert [fix.id for fix in records.load(user.paths)] == ["cache:1h"]
    assert stat.S_IMODE(user.paths.fixes.stat().st_mode) == 0o600
    undo(user, "cache:1h")
    user.run("uninstall", "--purge", "--yes")
    assert (local(user).parent.exists(), user.paths.state.exists()) == (False, False)


@pytest.mark.parametrize(
    ("content", "reason"),
    [("{", "not JSON"), ('{"format": 1, "fixes": [1]}', "damaged"), ('{"format": 2}', "later")],
)
def test_a_record_that_cannot_be_read_is_named_and_kept(user, content, reason):
    put(user.paths.fixes, content)
    assert reason in apply(user, "cache:1h", check=False).stderr
    assert reason in user.run("uninstall", "--purge", "--yes").stderr
    assert (user.paths.fixes.read_text(), local(user).exists()) == (content, False)


@pytest.mark.parametrize(
    ("key", "value"),
    [("applied_at", float("nan")), ("undone_at", 1e18), ("predicted", {"low": 0}), ("file", "\0")],
)
def test_an_impossible_value_in_the_record_is_named(user, key, value):
    apply(user, "cache:1h")
    record = values(user.paths.fixes)
    record["fixes"][0][key] = value
    put(user.paths.fixes, record)
    said = user.run("fix", check=False).stderr
    assert "fixes.json is damaged" in said and key in said


def test_a_folder_whose_name_is_not_unicode_can_have_a_fix(user):
    folder = Path(os.fsdecode(os.fsencode(user.path) + b"/caf\xe9"))
    try:
        folder.mkdir()
    except OSError:  # macOS takes no such name.
        (folder := user.path / "café").mkdir()
    apply(user, "cache:1h", "--json", cwd=folder)
    assert in_force(user) == ["cache:1h"]
    undo(user, "cache:1h", cwd=folder)
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["cache:1h"], "fix undo cache:1h"),
        (["cache:2h"], "5m or 1h"),
        (["model:haiku", "--", "--model", "opus"], "--model wins"),
    ],
)
def test_a_trial_whose_sides_would_be_the_same_is_refused(user, monkeypatch, words, reason):
    monkeypatch.setattr(os, "execve", lambda *_: pytest.fail("the client was started"))
    put(user.path / ".local/bin/claude", "#!/bin/sh\n").chmod(0o755)
    Repository(user.project).commit("src/cart.py")
    apply(user, "cache:1h")
    done = user.run("bench", "trial", *words, check=False, cwd=user.project / "src")
    assert (done.returncode, reason in done.stderr) == (1, True)
