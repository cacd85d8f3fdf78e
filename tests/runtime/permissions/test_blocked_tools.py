"""The tools are blocked under any restriction that they can't apply, and under nothing else."""

import json
import os
import subprocess
import time

import pytest
from ctxstats.clients.claude import managed_settings
from ctxstats.core.config import Config
from ctxstats.core.paths import Paths
from ctxstats.events.hook_messages import HookPoint, HookRequest, HookResponse
from ctxstats.hooks.install.script_files import hook_command, runtime_hook_command
from ctxstats.runtime import dispatch, installation, switches
from ctxstats.runtime.hook_context import HookContext
from ctxstats.runtime.parts import DEFAULT_PARTS, Part
from ctxstats.runtime.permissions import callers, session_rules
from ctxstats.runtime.permissions import launch as process
from ctxstats.runtime.permissions.checker import Permissions
from ctxstats.runtime.permissions.launch import Launch
from ctxstats.runtime.permissions.session_rules import explain_blocked_tools
from ctxstats.runtime.tools.tool_set import ToolSet
from ctxstats.runtime.workspace import Workspace

USER, PROJECT = ".claude/settings.json", "project/.claude/settings.json"
MANAGED = "managed/managed-settings.json"
AGENT = "project/.claude/agents/helper.md"
ALL, NONE = "execute read search fetch", ""
CALLS = {
    "execute": {"code": "echo marzipan"},
    "read": {"target": "menu.txt"},
    "search": {"query": "marzipan"},
    # Refused for its scheme once it is past the permissions, so nothing is fetched.
    "fetch": {"url": "file:menu.txt"},
}


class Session:
    def __init__(self, home):
        self.home, self.project = home, home / "project"
        self.paths = Paths(home / "state", home / "state")
        self.write("project/menu.txt", "marzipan")
        switches.save(self.paths, switches.Switches(DEFAULT_PARTS))
        installation.install_script(DEFAULT_PARTS, self.paths, Config())

    @property
    def workspace(self):
        return Workspace.at(self.project, self.paths, Config())

    def write(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text if isinstance(text, str) else json.dumps(text))

    def define(self, name, front_matter):
        self.write(name, f"---\n{front_matter}\n---\nHelp.\n")

    def hook(self, event, **fields):
        """Run the runtime's real hook script."""
        common = {"session_id": "s1", "cwd": str(self.project), "permission_mode": "default"}
        payload = json.dumps(common | fields, separators=",:").encode()
        command = ["sh", "-c", runtime_hook_command(self.paths, event)]
        assert subprocess.run(command, input=payload, capture_output=True).stdout == b""

    def tool_set(self, *flags, session="s1", **variables):
        launch = Launch.of(self.project, ["claude", *flags], variables)
        return ToolSet(self.paths, launch, lambda: session)

    def refusing(self, *flags, caller=None, **variables):
        """Return the tools that are blocked. With a `caller`, the hook sees each call first."""
        tool_set, self.said = self.tool_set(*flags, **variables), {}
        for name, given in CALLS.items():
            call = "" if caller is None else f"toolu_{name}"
            if call:
                tool = {"tool_name": f"mcp__ctx__ctx_{name}", "tool_input": given}
                self.hook("PreToolUse", **caller, **tool, tool_use_id=call)
            self.said[name] = tool_set.answer(f"ctx_{name}", given, call_id=call).text
        refusing = [name for name, text in self.said.items() if "stands down" in text]
        assert all(("marzipan" in self.said[n]) != (n in refusing) for n in CALLS if n != "fetch")
        return " ".join(refusing)


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(managed_settings, "MANAGED_FOLDER", tmp_path / "managed")
    monkeypatch.setattr(managed_settings, "PROFILES_FOLDER", tmp_path / "profiles")
    return Session(tmp_path)


def guard(matcher, event="PreToolUse", **handler):
    handler = {"type": "command", "command": "guard.sh"} | handler
    return {"hooks": {event: [{"matcher": matcher, "hooks": [handler]}]}}


def deny(*rules):
    return {"permissions": {"deny": rules}}


@pytest.mark.parametrize(
    ("values", "refusing", "named"),
    [
        ({"permissions": {"blockReadsOutsideWorkingDirectories": True}}, "execute", "blockReads"),
        ({"permissions": {"frobnicate": False}}, ALL, "`permissions.frobnicate`"),
        ({"permissions": {"workingDirectoriesExclude": ["/a"]}}, ALL, "DirectoriesExclude"),
        ({"permissions": {"defaultMode": "careful"}}, ALL, "mode `careful`"),
        ({"permissions": {"defaultMode": "plan"}}, "execute", "plan mode"),
        ({"permissions": []}, ALL, "can't be read"),
        (deny("Bash(rm"), ALL, "`Bash(rm`"),
        (deny("bash"), ALL, "`bash`"),
        (deny("Bash(rm) now"), ALL, "`Bash(rm) now`"),
        (deny({"tool": "Bash"}), ALL, "not text"),
        (deny("WebFetch(https://a.test/*)"), "fetch", "`WebFetch(https://a.test/*)`"),
        (deny("Grep(vault/**)"), "search", "Grep(vault/**)"),
        ({"sandbox": {"frobnicate": 1}}, ALL, "`sandbox.frobnicate`"),
        ({"sandbox": {"network": {"frobnicate": 1}}}, ALL, "`sandbox.network.frobnicate`"),
        ({"sandbox": {"enabled": "yes"}}, ALL, "can't be read"),
        ({"sandbox": {"network": {"covers": "everything"}}}, "execute fetch", "network.covers"),
        (
            {"sandbox": {"enabled": True, "filesystem": {"denyRead": ["a"]}}},
            "execute read search",
            "filesystem.denyRead",
        ),
        ({"restrictShellTo": ["ls"]}, ALL, "`restrictShellTo`"),
        ({"read_only": True}, ALL, "`read_only`"),
        ({"env": {"CLAUDE_CODE_SHELL_PREFIX": "audit"}}, "execute", "CLAUDE_CODE_SHELL_PREFIX"),
        (guard("Bash"), "execute", "hook for `Bash`"),
        (guard("Edit|Read"), "read search", "checks Read"),
        (guard("^Web.*"), "fetch", "checks WebFetch"),
        (guard("*"), ALL, "hook for `*`"),
        (guard(None, type="prompt", command=""), ALL, "hook for `*`"),
        (guard("Bash|Read|mcp__ctx__ctx_execute"), "read search", "checks Read"),
        (guard("Bash", command="rtk hook claude; guard.sh"), "execute", "checks Bash"),
        ({"hooks": {"PreToolUse": {}}}, ALL, "can't be read"),
        ("{,}", ALL, "not valid JSON"),
    ],
)
def test_a_restricting_setting_is_named_with_its_file(session, values, refusing, named):
    session.write(PROJECT, values)
    assert session.refusing() == refusing
    said = session.said[refusing.split()[-1]]
    assert named in said and str(session.home / PROJECT) in said
    assert named in " ".join(explain_blocked_tools(session.workspace))


def test_a_refusal_in_full(session):
    session.write(USER, {"permissions": {"frobnicate": 1}})
    session.refusing()
    cause = (
        f"`permissions.frobnicate` in {session.home / USER} may be a restriction, "
        "and ctx-stats can't apply it."
    )
    assert session.said["fetch"] == (
        f"ctx-stats blocked: ctx_fetch stands down: {cause} "
        "Use the client's own WebFetch, where it allows that."
    )
    [line] = explain_blocked_tools(session.workspace)
    assert line.startswith("All") and cause in line


def test_ordinary_settings_and_flags_leave_the_tools_on(session):
    hooks = [
        guard("Edit|Write"),
        guard("*", **{"async": True}),
        guard("Bash|Read|Grep|WebFetch|mcp__ctx__.*"),
        guard("Bash", command="rtk hook claude"),
        guard("", command=hook_command(session.paths)),
        guard("Bash", **{"if": "Bash(git push *)"}),
    ]
    ordinary = {
        "$schema": "https://json.schemastore.org/claude-code-settings.json",
        "_comment on permissions": "ours",
        "feedbackSurveyState": {"lastShownTime": 1},
        "model": "opus",
        "disableWorkflows": True,
        "allowedMcpServers": [{"serverName": "ctx"}],
        "enabledPlugins": {"not-installed@market": True},
        "env": {"EDITOR": "vi", "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": "0"},
        "sandbox": {"enabled": False, "filesystem": {"denyRead": ["~/.ssh"]}},
        "permissions": {
            "allow": ["Bash(ls:*)", "whatever ("],
            "deny": ["WebSearch", "mcp__git-hub__*", "Agent(Explore)", "Bash(rm:*)"],
            "defaultMode": "acceptEdits",
            "disableBypassPermissionsMode": "disable",
            "blockReadsOutsideWorkingDirectories": False,
        },
        "hooks": guard("Bash", "PostToolUse")["hooks"]
        | {"PreToolUse": [each["hooks"]["PreToolUse"][0] for each in hooks]},
    }
    session.write(USER, ordinary)
    session.write(MANAGED, {"forceLoginMethod": "claudeai", "cleanupPeriodDays": 7})
    flags = ["-pc", "--model=opus", "--append-system-prompt", "--be brief", "-r", "-dapi"]
    flags += ["--max-turns", "3", "--dangerously-skip-permissions", "--", "--a-prompt"]
    assert session.refusing(*flags) == NONE
    assert explain_blocked_tools(session.workspace) == []
    pushing = session.tool_set().answer("ctx_execute", {"code": "true || git push -n"})
    assert "the hook rule Bash(git push *)" in pushing.text


def test_in_managed_settings_every_unknown_key_counts(session):
    session.write(USER, {"frobnicate": True})
    assert session.refusing() == NONE
    for key in ("frobnicate", "policyHelper"):
        session.write(MANAGED, {key: True})
        assert session.refusing() == ALL
    session.write(MANAGED, {})
    session.write("profiles/me/com.anthropic.claudecode.plist", "")
    assert session.refusing() == ALL


@pytest.mark.parametrize(
    ("flags", "refusing", "named"),
    [
        ("--frobnicate=secret", ALL, "the flag `--frobnicate` in the client's command line"),
        ("-pz", ALL, "`-z`"),
        ("--restricted", ALL, "`--restricted`"),
        ("--managed-settings {}", ALL, "`--managed-settings`"),
        ("--input-format stream-json", ALL, "a program drives the client"),
        ("--permission-mode careful", ALL, "`careful`"),
        ("--permission-mode plan", "execute", "plan mode"),
        ("--tools Read,Edit", "execute fetch", "--tools"),
        ("--tools=", ALL, "--tools"),
        ("--settings gone.json", ALL, "gone.json"),
        ("--plugin-dir menu.txt", ALL, "the plugin `menu.txt`"),
        ("--agent nobody", ALL, "the agent `nobody`"),
        ('--agent a --agents {"a":{"tools":["Bash"]}}', "read search fetch", "leaves out WebFetch"),
        ('--agents {"a":{"tools":["Bash"]}} --agent Explore', NONE, ""),
    ],
)
def test_flags(session, flags, refusing, named):
    assert session.refusing(*flags.split()) == refusing
    assert all(named in session.said[name] for name in refusing.split()[-1:])


def test_the_clients_environment(session):
    assert session.refusing(CLAUDE_CODE_DISABLE_WEB_FETCH="1") == "fetch"


@pytest.mark.parametrize(
    ("front_matter", "refusing"),
    [
        ("description: Use it: often\nmodel: haiku\ncategory: quality", NONE),
        ("tools: *", NONE),
        ("disallowedTools: Write, Edit", NONE),
        ("disallowedTools: Bash", "execute"),
        ("description: Use it: often\ndisallowedTools:\n  - Edit\n  - Bash(rm *)", "execute"),
        ("disallowedTools: [Read, 'Web*']", "read search fetch"),
        ("disallowedTools: [Bash", ALL),
        ("disallowedTools: 7", ALL),
        ("tools: Read, WebFetch, mcp__ctx__ctx_execute", "execute"),
        ("permissionMode: plan", "execute"),
        ("permissionMode: careful", ALL),
        ("blockedPaths: [a]", ALL),
        ("hooks:\n  PreToolUse:\n  - matcher: Bash\n    hooks: [{command: guard.sh}]", "execute"),
        ("skills: [unheard-of]", ALL),
    ],
)
def test_an_agents_definition(session, front_matter, refusing):
    session.define(AGENT, front_matter)
    assert session.refusing("--agent", "helper") == refusing


@pytest.mark.parametrize("folder", [".claude", "project/.claude", "managed/.claude", "kit"])
def test_an_agent_is_found_by_its_name_wherever_it_is_defined_and_chosen(session, folder):
    session.define(f"{folder}/agents/team/file.md", 'name: "helper"\r\ndisallowedTools: Bash\r')
    flags = ["--plugin-dir", "../kit"] if folder == "kit" else []
    assert session.refusing(*flags) == NONE
    assert session.refusing(*flags, caller={"agent_type": "kit:helper"}) == "execute"
    session.write(USER, {"agent": "helper"})
    assert session.refusing(*flags) == "execute"


@pytest.mark.parametrize(
    ("file", "values", "refusing"),
    [
        ("kit/hooks/hooks.json", guard("Bash"), "execute"),
        ("kit/hooks/hooks.json", {"modules": ["./guard.ts"]}, ALL),
        ("kit/.claude-plugin/plugin.json", guard("WebFetch"), "fetch"),
        ("kit/.claude-plugin/plugin.json", {"hooks": ["./more.json"]}, "read search"),
        (
            "market/.claude-plugin/marketplace.json",
            {"plugins": [{"name": "kit"} | guard("Bash"), {"name": "other"} | guard("Read")]},
            "execute",
        ),
        (
            "market/.claude-plugin/marketplace.json",
            {"plugins": [{"name": "kit"} | guard("Bash"), {"name": "kit"}]},
            "execute",
        ),
    ],
)
def test_the_hooks_of_a_plugin_count_while_it_is_enabled(session, file, values, refusing):
    installed = {"kit@market": [{"installPath": str(session.home / "kit")}]}
    session.write(".claude/plugins/installed_plugins.json", {"plugins": installed})
    places = {"market": {"installLocation": str(session.home / "market")}}
    session.write(".claude/plugins/known_marketplaces.json", places)
    session.write("kit/more.json", guard("Read"))
    session.write(file, values)
    session.write(USER, {"enabledPlugins": {"kit@market": True}})
    assert session.refusing() == refusing
    session.write(USER, {"enabledPlugins": {"kit@market": False}})
    assert session.refusing() == NONE


def test_the_mode_of_the_moment_holds(session):
    assert session.refusing(caller={"permission_mode": "plan"}) == "execute"
    assert session.refusing("--permission-mode", "plan", caller={}) == NONE
    assert session.refusing(caller={"permission_mode": "careful"}) == ALL
    assert session.refusing(caller={"permission_mode": None}) == ALL


def test_a_call_that_no_hook_saw_is_refused(session):
    answer = session.tool_set().answer("ctx_execute", {"code": "touch ran"}, call_id="toolu_1")
    assert "hook did not see this call" in answer.text and not (session.project / "ran").exists()


def test_a_note_is_private_holds_no_input_and_does_not_stay(session):
    call = {"tool_name": "mcp__ctx__ctx_execute", "tool_input": {"code": 'key="marzipan"'}}
    for name in ("../toolu_0", "toolu_1", "toolu_2"):
        session.hook("PreToolUse", **call, tool_use_id=name)
    first, second = sorted(session.paths.runtime.iterdir())
    assert "marzipan" not in first.read_text() and first.stat().st_mode & 0o777 == 0o600
    os.utime(first, (0, 0))
    callers.remove_old_notes(session.paths)
    assert list(session.paths.runtime.iterdir()) == [second]
    assert callers.take_caller(session.paths, "toolu_2").mode == "default"
    assert not second.exists()


def test_a_skill_counts_once_it_is_used(session):
    session.define(".claude/skills/audit/SKILL.md", "disallowed-tools: Bash")
    session.define("project/.claude/commands/team/offline.md", "disallowed-tools: WebFetch")
    session.define(".claude/skills/commit/SKILL.md", "allowed-tools: Bash(git *)")
    uses = {"commit": NONE, "simplify": NONE, "audit": "execute"}
    for name, refusing in uses.items():
        session.hook("PreToolUse", tool_name="Skill", tool_input={"skill": name})
        assert session.refusing() == refusing
    for name, refusing in {"team:offline": "execute fetch", "unheard-of": ALL}.items():
        session.hook("UserPromptExpansion", command_name=name)
        assert session.refusing() == refusing


def test_an_agent_in_another_work_tree_does_not_reach_this_one(session):
    tree = session.project / ".claude/worktrees/a"
    session.write("project/.git/HEAD", "ref: refs/heads/main\n")
    session.write("project/.git/worktrees/a/gitdir", f"{tree}/.git\n")
    session.write(tree / ".git", f"gitdir: {session.project}/.git/worktrees/a\n")
    assert session.refusing(caller={"cwd": str(tree.parent)}) == NONE
    assert session.refusing(caller={"cwd": str(tree)}) == "execute read search"


@pytest.mark.parametrize(
    ("ancestors", "is_marked", "may_run"),
    [
        ([["/opt/claude/versions/2.1.358", "-c"]], True, True),
        ([["node", "--no-warnings", "/lib/claude-code/cli.js", "-c"]], False, True),
        ([["uvx", "--quiet"], ["sh", "-c", "uvx"], ["claude", "-c"]], True, True),
        ([["uvx"], ["claude", "--tools", "Read"]], True, False),
        ([["editor", "--its-own-flag"]], False, True),
        ([["renamed", "--disallowedTools", "Bash"]], False, False),
        ([["claude", "", "", ""]], False, False),
        ([["uvx"], ["init"]], True, False),
        ([], False, False),
    ],
)
def test_finding_the_client(session, monkeypatch, ancestors, is_marked, may_run):
    by_pid = dict(enumerate(ancestors, os.getppid()))
    monkeypatch.setattr(process, "arguments_of", lambda pid: by_pid.get(pid, []))
    monkeypatch.setattr(process, "parent_of", lambda pid: pid + 1)
    if is_marked:
        monkeypatch.setenv("CLAUDECODE", "1")
    _, launch = process.find_client(session.project)
    assert (
        Permissions.load(session.workspace, launch).refusal_to_use("ctx_execute") is None
    ) is may_run


@pytest.mark.parametrize(
    ("rule", "tool", "refused"),
    [
        ("Bash(run_in_background:true)", "", {}),
        ("Bash(dangerouslyDisableSandbox:true)", "", {}),
        ("Bash(description:*)", "", {}),
        ("Read(pages:1-5)", "", {}),
        ("WebFetch(prompt:secret*)", "", {}),
        ("Bash(timeout : 5*)", "execute", {"timeout_s": 5}),
        ("Bash(command:echo no*)", "execute", {"code": "echo nougat"}),
        ("Read(limit:1)", "read", {"lines": "1"}),
        ("Read(file_path:*.key)", "read", {"target": "a.key"}),
        ("WebFetch(url:*.key)", "fetch", {"url": "file:a.key"}),
    ],
)
def test_a_rule_on_a_parameter_refuses_only_calls_that_give_it(session, rule, tool, refused):
    session.write(USER, deny(rule))
    assert session.refusing() == NONE and "blocked" not in session.said["fetch"]
    tool_set = session.tool_set()
    assert tool_set.answer("ctx_execute", {"code": "say=echo; $say 7"}).text == "7"
    if tool:
        assert f"deny rule {rule}" in tool_set.answer(f"ctx_{tool}", CALLS[tool] | refused).text


def test_saved_output_is_no_way_round(session):
    session.write("project/build.sh", "seq -f 'Compiling nougat %g' 3000")
    assert "ctx:1" in session.tool_set().answer("ctx_execute", {"code": "sh build.sh"}).text

    def sees(tool_set):
        read = tool_set.answer("ctx_read", {"target": "ctx:1", "lines": "7"})
        found = tool_set.answer("ctx_search", {"query": "nougat"})
        return "nougat" in read.text, "ctx:1" in found.text

    assert sees(session.tool_set(session="s2")) == (True, True)
    assert sees(session.tool_set("--tools", "Read", session="s2")) == (False, False)
    assert sees(session.tool_set("--tools", "Read")) == (True, True)
    assert sees(session.tool_set("--frobnicate")) == (False, False)


@pytest.fixture
def ask(session, monkeypatch):
    """Put a question to one part, in a session that was started with some flags."""

    def ask(part, point, *flags, **fields):
        request = HookRequest(
            point=point, session="s1", cwd=str(session.project), tool="Bash", **fields
        )
        context = HookContext(
            request, session.workspace, frozenset({part}), time.time(), True, True
        )
        monkeypatch.setattr(process, "arguments_of", lambda _: ["claude", *flags])
        session_rules.record_launch(context, session.project)
        return dispatch.answer(context)

    return ask


def test_routing_names_no_tool_that_is_blocked(session, ask):
    session.define(AGENT, "disallowedTools: WebFetch")
    asked, curl = (Part.ROUTING, HookPoint.BEFORE_CALL), "curl https://a.test/guide"
    assert ask(*asked, "--frobnicate", command="pytest") == HookResponse()
    assert ask(*asked, "--settings", json.dumps(guard("Bash")), command="pytest") == HookResponse()
    assert ask(*asked, command="pytest", mode="plan") == HookResponse()
    assert ask(*asked, command=curl, agent_type="helper") == HookResponse()
    assert "ctx_execute" in ask(*asked, command="pytest", agent_type="helper").context
    assert "ctx_fetch" in ask(*asked, command=curl, mode="plan").context


def test_no_digest_is_made_whose_handle_would_be_refused(ask):
    call = {
        "command": "make",
        "output": "".join(map("cc {}.c\n".format, range(900))),
    }
    assert ask(Part.DIGESTS, HookPoint.AFTER_CALL, "--frobnicate", **call) == HookResponse()
    assert "ctx:1" in ask(Part.DIGESTS, HookPoint.AFTER_CALL, **call).output


def test_no_pack_is_given(ask):
    asked, task = (Part.PACKS, HookPoint.PROMPTED), "Fix the marzipan in menu.txt"
    refused = ask(*asked, "--frobnicate", prompt=task)
    assert not refused.context and "`--frobnicate`" in refused.reports[0].note
    assert "menu.txt" in ask(*asked, prompt=task).context


def test_status_explains_the_latest_launch_of_which_no_secret_is_kept(session, ask):
    given = guard("Bash", command="guard --key marzipan") | {"env": {"KEY": "marzipan"}}
    agents = {"a": {"prompt": "marzipan", "disallowedTools": ["WebFetch"]}}
    flags = ["--settings", json.dumps(given), "--agents", json.dumps(agents), "--agent", "a"]
    ask(Part.TERSE, HookPoint.STARTED, *flags)
    assert "marzipan" not in repr(session_rules._latest_launch(session.workspace))
    lines = explain_blocked_tools(session.workspace)
    assert [line.split()[0] for line in lines] == ["ctx_execute", "ctx_fetch"]
    assert all("latest session" in line for line in lines)
