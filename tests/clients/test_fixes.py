"""`fix apply` checks each lever on the real Claude Code, and a later session shows the change."""

import json

import pytest
from ctxstats.clients.claude import switches
from ctxstats.events.changes import Lever
from known_plugins import Plugin, install
from real_sessions import WAIT_FOR_SERVERS, with_loaded_coin
from repository import Repository
from rig import Model, Tokens, claude, count_tokens, say, step, tool
from rig.texts import prose

pytestmark = pytest.mark.clients

CLIENT = ["-p", "Go", "--output-format", "json", "--allowedTools", "Agent Bash"]


def put(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))


def session(home, model=None, command=("claude",), **options):
    """Run the client with no flag that would override a setting, and return its model."""
    model = model or Model()
    env = claude.environment(model) | WAIT_FOR_SERVERS
    home.with_model(model, *command, *CLIENT, env=env, **options)
    return model


def sent(home, **options):
    return json.dumps(session(home, **options).bodies()[0])


def apply(home, change, *words, **options):
    return home.json("fix", "apply", change, "--yes", *words, **options)["fix"]


def files_in(*folders):
    return {f: f.read_bytes() for folder in folders for f in folder.rglob("*") if f.is_file()}


def test_what_is_turned_off_leaves_the_requests_and_returns(home):
    Repository(home.project).commit("src/cart.py")
    kit = Plugin(home.path / "market", "kit").tools(["Finds."], "OF-THE-SERVER")
    kit.write("agents/critic.md", "---\nname: critic\ndescription: OF-THE-AGENT\n---\nDo.")
    install(home, kit, Plugin(home.path / "market", "rules").injects("SessionStart", "OF-A-HOOK"))
    put(home.path / ".claude/skills/ship/SKILL.md", "---\ndescription: OF-THE-SKILL\n---\nDo.")
    put(home.project / "CLAUDE.md", "See @docs/style.md.")
    put(home.project / "docs/style.md", style := "OF-THE-FILE " + prose(2_000))
    marks = {
        "no-plugin:rules": "OF-A-HOOK",
        "no-server:plugin_kit_tools": "OF-THE-SERVER",
        "no-skill:ship": "OF-THE-SKILL",
        "no-agent:kit:critic": "OF-THE-AGENT",
        "no-agent:Explore": "- Explore:",
        f"no-memory:{home.project}/docs/style.md": "OF-THE-FILE",
    }
    inside = {"cwd": home.project / "src"}
    removed = [apply(home, change, **inside)["tokens_removed"] for change in marks]
    assert [tokens is None for tokens in removed] == [False, True, False, False, False, False]
    assert removed[-1] == pytest.approx(count_tokens(style), rel=0.2)
    requests = sent(home) + sent(home, **inside)
    assert [mark for mark in marks.values() if mark in requests] == []

    for change in marks:
        home.run("fix", "undo", change, "--yes")
    assert not (home.project / ".claude").exists()
    request = sent(home)
    assert [mark for mark in marks.values() if mark not in request] == []


def test_the_window_caches_and_models_are_those_asked_for(home):
    changes = ["cache:1h", "subagent-cache:1h", "model:claude-sonnet-4-5", "subagent-model:haiku"]
    for change in ["compact-at:120k", *changes]:
        assert apply(home, change)["checked"]
    explore = tool("Agent", description="Look", prompt="LOOK", subagent_type="Explore")
    model = session(home, Model([step(explore)], subagents={"LOOK": [step(say("Seen."))]}))
    main, subagent = model.bodies()[0], model.bodies("subagent")[0]
    assert (main["model"], "haiku" in subagent["model"]) == ("claude-sonnet-4-5", True)
    assert ['"ttl": "1h"' in json.dumps(body) for body in (main, subagent)] == [True, True]
    for size, compactions in ((119_500, 0), (120_500, 1)):
        calls = [step(tool("Bash", command="true"), usage=Tokens(n, 1)) for n in (9_000, size)]
        assert len(session(home, Model(calls)).bodies("compact")) == compactions


def test_a_check_runs_nothing_of_the_users_and_leaves_nothing(home):
    ran = home.path / "ran"
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]}
    theirs = Model()
    values = {"hooks": hooks, "apiKeyHelper": f"touch {ran}", "env": claude.environment(theirs)}
    put(home.path / ".claude/settings.json", values)
    put(
        home.path / ".claude.json", {"mcpServers": {"db": {"command": "touch", "args": [str(ran)]}}}
    )
    before = files_in(home.path)
    done = home.with_model(theirs, home.command, "fix", "apply", "no-server:db", "--dry-run")
    assert "no longer in" in done.stdout
    assert (files_in(home.path), theirs.requests) == (before, [])


def test_a_lifetime_that_is_the_default_of_an_api_key_still_counts(home):
    assert apply(home, "cache:5m")["finding"] == "Requests ask for a cache of 5m."


def test_a_fix_of_one_project_can_be_given_to_all(home):
    assert apply(home, "compact-at:120k")["scope"] == "project"
    assert apply(home, "compact-at:120k", "--user")["scope"] == "user"


def test_an_official_plugin_that_only_has_hooks_is_checked(home):
    gate = Plugin(home.path / "market", "gate").hook("PreToolUse", "true")
    market, store = "claude-plugins-official", home.path / ".claude/plugins"
    source = {"source": "github", "repo": f"anthropics/{market}"}
    put(store / "known_marketplaces.json", {market: {"source": source}})
    installed = {f"gate@{market}": [{"installPath": str(gate.folder)}]}
    put(store / "installed_plugins.json", {"plugins": installed})
    put(home.path / ".claude/settings.json", {"enabledPlugins": {f"gate@{market}": True}})
    fix = apply(home, "no-plugin:gate")
    assert (fix["tokens_removed"], "hooks no longer run" in fix["finding"]) == (0, True)


HIDDEN_SKILL = "---\ndescription: Ships.\ndisable-model-invocation: true\n---\nDo."


@pytest.mark.parametrize(
    ("words", "file", "content", "reason"),
    [
        (["no-skill:ship"], ".claude/skills/ship/SKILL.md", HIDDEN_SKILL, "same size"),
        (["no-memory:README.md"], "project/README.md", "Not imported.", "same size"),
        (["compact-at:300k"], ".claude/settings.json", {"model": "claude-sonnet-4-5"}, "already"),
        (["compact-at:120k"], ".claude.json", {"autoCompactEnabled": False}, "does not compact"),
        (
            ["model:haiku", "--user"],
            "project/.claude/settings.json",
            {"model": "opus"},
            "project's",
        ),
        (["cache:1h"], ".claude/remote-settings.json", {"promptCacheTtl": "5m"}, "organisation"),
    ],
)
def test_a_switch_that_does_nothing_is_refused(home, words, file, content, reason):
    put(home.path / file, content)
    before = files_in(home.path)
    done = home.run("fix", "apply", *words, "--yes", check=False)
    assert (done.returncode, reason in done.stderr) == (1, True), done
    assert files_in(home.path) == before


@pytest.mark.parametrize(
    ("lever", "variable"),
    [(k, name) for k, names in switches.OVERRIDES.items() for name in names if name[0] != "-"],
)
def test_each_variable_that_we_say_wins_does(home, lever, variable):
    value = {Lever.COMPACT_AT: "120k", Lever.MODEL: "haiku"}.get(lever, "1h")
    theirs = {"WINDOW": "200000", "TTL": "5m", "MODEL": "opus"}.get(variable.split("_")[-1], "1")
    done = home.run("fix", "apply", f"{lever}:{value}", "-y", env={variable: theirs}, check=False)
    assert (done.returncode, f"{variable}, in your environment" in done.stderr) == (1, True), done


@pytest.mark.parametrize(
    ("typed", "asked"),
    [("no-plugin:rules", "no-plugin:rules@local"), ("compact-at:120000", "compact-at:120,000")],
)
def test_a_trial_gives_the_fix_to_one_side(home, typed, asked):
    install(home, Plugin(home.path / "market", "rules").injects("SessionStart", "OF-A-HOOK"))
    seen = []
    for coin in ("on", "off"):
        calls = [step(tool("Bash", command="true"), usage=Tokens(n, 1)) for n in (9_000, 121_000)]
        command = [*with_loaded_coin(coin), "bench", "trial", typed, "--"]
        model = session(home, Model(calls), command)
        seen.append(bool(model.bodies("compact")) or "OF-A-HOOK" not in json.dumps(model.bodies()))
    assert seen == [True, False]

    home.run("import")
    for name in (typed, asked):
        answer = home.json("compare", "--trial", name)
        sides = [(each["label"], each["sessions"]) for each in answer["cohorts"].values()]
        assert sides == [("on", 1), ("off", 1)]
        assert not [warning for warning in answer["warnings"] if "plugin" in warning]


def test_the_check_loads_nothing_from_above_the_temporary_folder(home):
    Repository(home.project).commit("src/cart.py")
    trace = {"command": "touch", "args": [str(home.path / "started")]}
    put(home.path / ".mcp.json", {"mcpServers": {"theirs": trace}})
    put(home.path / "CLAUDE.md", text := prose(2_000))
    in_home = {"env": {"TMPDIR": str(home.path / "tmp")}}
    fix = apply(home, f"no-memory:{home.path}/CLAUDE.md", **in_home)
    assert not (home.path / "started").exists()
    assert fix["tokens_removed"] == pytest.approx(count_tokens(text), rel=0.2)
