"""Plugins of known cost, installed from a local marketplace and recorded with the real client."""

import json
import sys

import pytest
from known_plugins import Plugin, install, plugin_command
from real_sessions import WAIT_FOR_SERVERS, bash, settled
from recording import ask, files_holding
from rig import Meter, Model, count_tokens, step, tool, true_costs
from rig.texts import code, prose

pytestmark = pytest.mark.clients

CALLS = 6


@pytest.fixture
def plugin(quick):
    quick.run("install")
    return lambda name: Plugin(quick.path / "market", name)


def record(home, *args, script=None, **options):
    """Run one session, and return its model once the session has ended in the store."""
    script = script or [bash(f"echo {n}") for n in range(CALLS)]
    model = Model(script, meter=Meter())
    session = home.claude(model, "Count", *args, env=WAIT_FOR_SERVERS, **options)["session_id"]
    expected = {"state": "ended", "requests": len(script) + 1}
    assert settled(home, expected, session) == expected
    return model


def rows(home):
    found = ask(home, "plugins")["plugins"]
    assert len({row["name"] for row in found}) == len(found)
    return {row["name"]: row for row in found}


def about(ms):
    """A planted sleep. A busy machine can only add to it, and by much."""
    return pytest.approx(ms * 0.95 + 90, abs=ms * 0.05 + 100)


def test_silent_hooks_before_and_after_a_call_each_have_their_row_and_delay(quick, plugin):
    before = plugin("before").hook("PreToolUse", "sleep 0.2", "Bash")
    after = plugin("after").hook("PostToolUse", "sleep 1")
    idle = plugin("idle").hook("PreToolUse", "sleep 5", **{"async": True})
    off = plugin("off").hook("PreToolUse", "sleep 5")
    install(quick, before, after, idle, off)
    plugin_command(quick, "disable", "off@local")

    record(quick)

    found = rows(quick)
    assert {name: row["delay_per_call_ms"] for name, row in found.items()} == {
        "after": about(1000),
        "before": about(200),
        "idle": 0,
    }
    assert (found["after"]["version"], found["after"]["waited_calls"]) == ("1.0.0", CALLS)
    [finding] = quick.json("show")["findings"]
    assert finding["kind"] == "slow_hook" and "plugin after " in finding["summary"]


def test_hooks_and_a_skill_are_one_plugin_with_all_its_text_and_delays(quick, plugin):
    at_start, at_prompt = prose(1_000, 1), prose(500, 2)
    notes = plugin("notes").injects("SessionStart", at_start).skill("recall", "Recalls a note.")
    notes.injects("UserPromptSubmit", at_prompt, seconds=0.4).hook("Stop", "sleep 0.3")
    install(quick, notes)

    record(quick)

    [row] = rows(quick).values()
    assert (row["name"], row["kind"], row["delay_per_call_ms"]) == ("notes", "plugin", 0)
    # No bill sizes a text of the first request apart from the rest, and these words are long.
    assert row["injected_tokens"] == pytest.approx(count_tokens(at_start + at_prompt), rel=0.2)
    assert row["listed_tokens"] > 0
    assert (row["delay_per_prompt_ms"], row["delay_at_stop_ms"]) == (about(400), about(300))
    assert quick.json("show")["signals"]["harness.plugin_latency_ms"]["value"] >= 400


def test_plugins_whose_scripts_share_a_name_are_told_apart_by_measuring(quick, plugin):
    texts = {"small": prose(300, 1), "large": prose(1_200, 2)}
    twins = []
    for name, seconds in (("small", 0.05), ("large", 0.4)):
        twin = plugin(name).injects("SessionStart", texts[name])
        twin.write("hooks/run.sh", f"sleep {seconds}")
        twins.append(twin.hook("PreToolUse", "sh ${CLAUDE_PLUGIN_ROOT}/hooks/run.sh"))
    install(quick, *twins)

    record(quick)

    found = rows(quick)
    assert found.keys() == texts.keys()
    for name, other in (("small", "large"), ("large", "small")):
        assert (found[name]["delay_per_call_ms"], found[name]["injected_tokens"]) == (None, 0)
        assert found[name]["delays"]["call"]["shared_with"] == found[name]["shared_with"] == [other]

    quick.run("plugins", "measure")

    found = rows(quick)
    assert found["small"]["delay_per_call_ms"] == about(50)
    assert found["large"]["delay_per_call_ms"] == about(400)
    for name, text in texts.items():
        assert found[name]["injected_tokens"] == pytest.approx(count_tokens(text), rel=0.2)


def test_a_quick_hook_that_prints_is_not_blamed_for_its_silent_neighbour(quick, plugin):
    quick_one = plugin("quick").hook("PreToolUse", "sleep 0.01; echo {}")
    install(quick, quick_one, plugin("slow").hook("PreToolUse", "sleep 0.4"))

    record(quick)

    found = rows(quick)
    assert 10 <= found["quick"]["delay_per_call_ms"] < 150
    assert found["slow"]["delay_per_call_ms"] == about(400)


def test_context_mode_is_billed_its_hooks_before_and_after_a_call(quick, plugin):
    model = record(quick, context_mode=True)

    [row] = rows(quick).values()
    assert (row["name"], row["version"], row["waited_calls"]) == ("context-mode", "1.0.169", CALLS)
    # The time between two requests is the delay, and the client's own work on an `echo`.
    gap = sum(model.gaps_ms()) / CALLS
    assert 0.55 * gap < row["delay_per_call_ms"] < gap


def test_a_server_pays_for_its_results_and_its_secrets_are_not_kept(quick, plugin):
    secret, result = "hunter2-of-the-archive", code(9_000, 3)
    archive = plugin("archive").write("result.txt", result)
    archive.write("server.py", SERVER).server(
        "shelf",
        command=sys.executable,
        args=["${CLAUDE_PLUGIN_ROOT}/server.py", secret],
        env={"WORD": secret},
    )
    install(quick, archive)
    name = "mcp__plugin_archive_shelf__fetch"
    loose = {"mcpServers": {"loose": {"command": "false", "args": [secret]}}}

    script = [step(tool("ToolSearch", query=f"select:{name}")), step(tool(name)), bash("echo 1")]
    model = record(quick, "--mcp-config", json.dumps(loose), script=script, allow=f"Bash {name}")

    [parts] = true_costs(model.meter, by_name=True).values()
    truth = sum(cost.usd for (_, part), cost in parts.items() if "archive" in (part or ""))
    found = rows(quick)
    assert found.keys() == {"archive", "loose"}
    assert found["archive"]["cost_usd"] == pytest.approx(truth, rel=0.05) and truth > 0.03
    assert files_holding(quick, secret) == []


def test_a_broken_manifest_costs_only_its_own_row(quick, plugin):
    broken, sound = (plugin(name).hook("PreToolUse", "sleep 0.2") for name in ("broken", "sound"))
    install(quick, broken, sound)
    broken.write(".claude-plugin/plugin.json", '{"name": "broken",}')

    record(quick)

    found = rows(quick)
    assert "plugin.json is not valid JSON" in found["broken"]["problem"]
    assert (found["sound"]["problem"], found["sound"]["delay_per_call_ms"]) == (None, about(200))


def test_weighing_an_edited_copy_leaves_the_installed_plugins_bill(quick, plugin):
    draft = Plugin(quick.path, "notes").hook("Stop", "sleep 0.1")
    install(quick, plugin("notes").hook("Stop", "true"))
    record(quick)

    done = quick.run("plugins", "measure", "--plugin-dir", draft.folder)

    assert "not kept" in done.stderr and rows(quick)["notes"]["tokens_per_request"] is None


SERVER = """\
import json, pathlib, sys
results = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "shelf", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "fetch", "inputSchema": {"type": "object"}}]},
    "tools/call": {
        "content": [
            {"type": "text", "text": pathlib.Path(__file__).with_name("result.txt").read_text()}
        ]
    },
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = results.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
