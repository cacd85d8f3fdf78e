"""What a benchmark's run is sent, and what it leaves, in the home of a user with much set up."""

import json
from types import SimpleNamespace

import pytest
from benching import THEIRS, echo_server, furnish, hook, job, run_jobs, write
from rig import CodexModel, Home, Model, say, shell, step, tool

pytestmark = pytest.mark.clients

PROMPT = "--help $(touch made) `touch made` 'é'"
GUIDANCE = 'Be "terse", $HOME.'
SHOW = 'echo "[$CTX_STATS_RUN_ID][$INDEX][$OF_THE_USER][$CLAUDE_CODE_SSE_PORT]"'


def files_of(home):
    folders = [home.path / name for name in (".claude", ".codex", ".agents", ".local")]
    found = [home.path / ".claude.json", *(f for top in folders for f in top.rglob("*"))]
    return {file: file.read_bytes() for file in found if file.is_file()}


def run_twice(home, model, agent, **arm):
    """Two attempts in one session, started from inside a session of Claude Code."""
    furnish(home, model)
    servers = {"mcpServers": {"arm": echo_server("index-${CTX_STATS_RUN_ID}")}}
    arm["mcp_config"] = write(home, "servers.json", servers)
    arm |= {"guidance": GUIDANCE, "env": {"INDEX": "${CTX_STATS_RUN_ID}.db"}}
    truth = {"task": "fix", "relevant_files": ["a.py"], "tags": {"then": "Try again."}}
    asked = job(home, "r1", agent, arm, prompt=PROMPT, **truth)
    before = files_of(home)
    outcome = run_jobs(home, model, asked, env={"CLAUDECODE": "1", "CLAUDE_CODE_SSE_PORT": "1"})
    return SimpleNamespace(
        home=home, model=model, job=asked, changed=before != files_of(home), **outcome["r1"]
    )


@pytest.fixture(scope="module")
def claude(tmp_path_factory):
    delegate = {"description": "Look", "prompt": "DELEGATED", "run_in_background": False}
    calls = [tool("Bash", command=SHOW), tool("mcp__arm__echo")]
    calls += [tool("mcp__plugin_my-plugin_a_b__echo"), tool("Agent", **delegate)]
    script = [*map(step, calls), step(say("First.")), step(say("Second."))]
    model = Model(script, subagents={"DELEGATED": [step(tool("Bash", command="true"))]})
    with Home(tmp_path_factory.mktemp("home")) as home:
        manifest = {
            "name": "my-plugin",
            "mcpServers": {"a.b": echo_server("${CLAUDE_PLUGIN_DATA}")},
        }
        write(home, "plugin/.claude-plugin/plugin.json", manifest)
        settings = write(home, "arm.json", hook("SessionStart", "echo FROM-THE-ARMS-HOOK"))
        plugin = str(home.path / "plugin")
        yield run_twice(home, model, "claude", plugin_dir=plugin, settings=settings)


@pytest.fixture(scope="module")
def codex(tmp_path_factory):
    echo = {"type": "function_call", "namespace": "mcp__arm", "name": "echo", "arguments": "{}"}
    model = CodexModel([step(shell(SHOW)), step(echo), step(say("First.")), step(say("Second."))])
    with Home(tmp_path_factory.mktemp("home")) as home:
        settings = write(home, "arm.toml", {"model_reasoning_effort": "low"})
        yield run_twice(home, model, "codex", settings=settings)


@pytest.fixture(params=["claude", "codex"])
def run(request):
    return request.getfixturevalue(request.param)


def sent(run):
    return json.dumps([request.body for request in run.model.requests])


def test_the_users_own_set_up_is_shut_out_and_left_alone(run):
    assert THEIRS not in sent(run)
    assert not (run.home.path / "theirs-ran").exists()
    assert not run.changed


def test_that_set_up_does_reach_a_plain_session(home):
    for model, client in ((Model(), home.claude), (CodexModel(), home.codex)):
        furnish(home, model)
        client(model, "Hello")
        for words in (f"{THEIRS}-skill", f"{THEIRS} .c"):
            assert words in json.dumps(model.bodies())
    assert (home.path / "theirs-ran").exists()


def test_the_users_login_is_used(claude, codex):
    assert claude.model.credentials == {"Bearer dummy-oauth"}
    assert codex.model.credentials == {"Bearer dummy-codex-key"}


def test_the_prompt_is_data_and_the_guidance_is_not_part_of_it(claude, codex):
    first = claude.model.bodies()[0]
    assert first["messages"][0]["content"][-1]["text"] == PROMPT
    assert GUIDANCE in first["system"][-1]["text"]
    texts = [
        (item["role"], part["text"])
        for item in codex.model.bodies()[0]["input"]
        for part in item.get("content", ())
    ]
    assert texts[-1] == ("user", PROMPT)
    assert [role for role, text in texts if GUIDANCE in text] == ["developer"]


def test_the_arms_variables_and_tools_get_the_runs_id(run):
    shown, echoed = map(str, run.model.results()[:2])
    assert "[r1][r1.db][][]" in shown
    assert "index-r1" in echoed
    assert run.plugin_ran is True


def test_the_arms_settings_apply(claude, codex):
    assert "FROM-THE-ARMS-HOOK" in sent(claude)
    assert codex.model.bodies()[0]["reasoning"]["effort"] == "low"


def test_a_plugins_server_is_allowed_and_keeps_its_data_with_the_run(claude):
    assert claude.model.results()[2].startswith(claude.job["scratch"])


def test_a_later_attempt_goes_on_in_the_same_session(run):
    first, second = run.attempts
    assert (first["answer"], second["answer"]) == ("First.", "Second.")
    assert (
        [first["session_id"]]
        == [second["session_id"]]
        == [report["session"]["id"] for report in run.reports]
    )


def test_every_request_is_recorded_with_the_truth_about_the_task(run):
    (report,) = run.reports
    assert report["session"]["requests"] == len(run.model.requests)
    assert (report["details"]["task"], report["session"]["helper_of"]) == ("fix", None)


def test_our_hooks_saw_every_call_the_subagents_too(claude):
    coverage = claude.reports[0]["signals"]["recorder.coverage"]
    assert (coverage["numerator"], coverage["denominator"]) == (5, 5)


def test_only_claude_code_has_a_cost_of_its_own(claude, codex):
    def costs(run):
        signals = run.reports[0]["signals"]
        return signals["usage.client_cost_usd"]["value"], signals["usage.api_cost_usd"]["value"]

    assert costs(claude)[0] == pytest.approx(costs(claude)[1])
    assert costs(codex)[0] is None
    assert costs(codex)[1] > 0


def test_in_the_users_own_store_such_a_session_is_set_aside(claude, codex, quick):
    quick.run("import", f"{claude.job['scratch']}/claude", f"{codex.job['scratch']}/codex/sessions")
    sessions = quick.json("sessions")["sessions"]
    assert [(s["helper_of"], s["project"]) for s in sessions] == [
        ("experiments", "(experiments)")
    ] * 2
    assert "experiments" not in quick.run("plugins").stdout
    assert quick.run("show", check=False).returncode == 1
