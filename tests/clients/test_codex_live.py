"""The real Codex is recorded live, and gives the numbers that importing its rollouts gives."""

import json
import re
import sys
from collections import Counter
from pathlib import Path

import pytest
from recording import QuickHome, ask, eventually, stored
from rig import CodexModel, Tokens, apply_patch, say, shell, step, tool, update_plan
from rig.codex import in_namespace, poll, script, spawn_agent, wait_for_agent

pytestmark = pytest.mark.clients

USAGE = Tokens(input=100, cache_read=850, output=20)
SERVER = [
    f"--config=mcp_servers.my-docs.{name}={json.dumps(value)}"
    for name, value in {
        "command": sys.executable,
        "args": ["-P", str(Path(__file__).parents[1] / "support/echo_server.py"), "found"],
        "default_tools_approval_mode": "approve",
        "required": True,
    }.items()
]
BAD_PATCH = "*** Update File: missing.py\n@@\n-a\n+b"
# What only hooks can show.
FROM_HOOKS = {
    "recorder.coverage",
    "runtime.call_wait_ms",
    "runtime.compaction_cost",
    "runtime.ctx_substitution_rate",
    "runtime.degraded_mode_active",
    "runtime.hook_availability",
    "runtime.tool_interception_rate",
}


def every_direct_call(home):
    steps = [
        step(update_plan({"Write a.py": "in_progress"})),
        step(apply_patch("*** Add File: a.py\n+x = 1")),
        step(apply_patch(BAD_PATCH)),
        step(shell("apply_patch <<'E'\n*** Begin Patch\n*** Add File: b.py\n+y\n*** End Patch\nE")),
        step(shell("cat a.py"), shell("exit 3")),
        step(tool("no_such_tool")),
        step(in_namespace("mcp__my_docs", "echo")),
        step(shell("until test -e go; do sleep 0.05; done; exit 4", yield_time_ms=250)),
        lambda body: (home.project / "go").touch() or poll(body),
        step(spawn_agent("Look around")),
        wait_for_agent,
        step(shell("true"), usage=Tokens(input=60_000)),
        step(say("The summary.")),
    ]
    model = CodexModel(steps, USAGE, subagents={"Look around": [step(shell("cat missing"))]})
    limit = "--config=model_auto_compact_token_limit=50000"
    return home.codex(model, "Begin", limit, *SERVER)[0]["thread_id"]


def every_inner_call(home):
    code = f"""
        await tools.update_plan({{plan: [{{step: "Write c.py", status: "in_progress"}}]}});
        await tools.exec_command({{cmd: "exit 5", login: false}});
        await tools.mcp__my_docs__echo({{}});
        await tools.apply_patch("*** Begin Patch\\n*** Add File: c.py\\n+z\\n*** End Patch");
        await tools.apply_patch(`*** Begin Patch\\n{BAD_PATCH}\\n*** End Patch`);
    """
    model = CodexModel([step(script(code))], USAGE)
    return home.codex(model, "Script it", *SERVER, model_name="gpt-5.6-terra")[0]["thread_id"]


def coverage(home, session):
    reading = ask(home, "show", session)["signals"]["recorder.coverage"]
    return reading["numerator"], reading["denominator"]


def answers(home):
    """Each session's signals, the totals, and every call's outcome."""
    signals = {
        each["id"]: {
            name: reading
            for name, reading in ask(home, "show", each["id"])["signals"].items()
            if name not in FROM_HOOKS
        }
        for each in ask(home, "sessions")["sessions"]
    }
    exported = home.run("export", "--all", "--events", "--format", "jsonl").stdout
    calls = {
        row["call_id"]: (row["tool"], row["outcome"], row["tokens"])
        for row in map(json.loads, exported.splitlines())
        if row["type"] == "tool_result"
    }
    return signals, ask(home, "usage")["totals"], calls


def test_a_recorded_session_equals_the_import_of_its_rollouts(home, tmp_path):
    # With one project, only the hooks lead to the rollouts.
    home.run("install", "--project", "--codex", "--trust-hooks")
    direct, scripted = every_direct_call(home), every_inner_call(home)
    for how in ("resume", "fork"):
        home.codex(CodexModel([step(shell("ls"))], USAGE), "Once more", how, direct)
    home.codex(CodexModel([step(shell("ls"))]), "Not chosen", cwd=tmp_path)

    with QuickHome(tmp_path / "importer") as importer:
        logs = home.path.glob(".codex/sessions/**/*.jsonl")
        importer.run("import", *(log for log in logs if "Not chosen" not in log.read_text()))
        imported = answers(importer)
    assert answers(home) == imported
    signals, totals, calls = imported
    assert (len(signals), len(calls), totals["tool_calls"], totals["compactions"]) == (3, 21, 21, 1)
    assert Counter(outcome for _, outcome, _ in calls.values()) == {
        "ok": 14,
        "failed": 4,
        "invalid": 3,
    }
    assert (coverage(home, direct), coverage(home, scripted)) == ((12, 12), (3, 3))
    [compaction] = ask(home, "show", direct)["signals"]["runtime.compaction_cost"]["value"]
    assert compaction["trigger"] == "auto"
    assert {check["status"] for check in home.json("doctor")["checks"]} == {"ok"}


def test_an_ephemeral_session_has_its_state_and_calls_and_an_unknown_cost(home):
    home.run("install", "--codex", "--trust-hooks")
    model = CodexModel([step(shell("exit 3")), step(shell("ls"))], USAGE)
    session = home.codex(model, "Count the marzipan", "--ephemeral")[0]["thread_id"]
    [row] = ask(home, "sessions")["sessions"]
    assert (row["title"], row["state"], row["tool_calls"]) == ("Count the marzipan", "ended", 2)
    signals = ask(home, "show", session)["signals"]
    assert {name: each["value"] for name, each in signals.items() if each["value"] is not None} == {
        "recorder.coverage": 1,
        "runtime.compaction_event_count": 0,
        "config.agent_id": "codex",
    }
    found = home.run("search", "marzipan").stdout
    assert ("Count the marzipan" in found, "codex resume" in found) == (True, False)


def test_recording_adds_nothing_to_what_the_model_gets(home):
    def sent():
        steps = [step(shell("true"), usage=Tokens(input=60_000)), step(say("The summary."))]
        model = CodexModel(steps, USAGE)
        home.codex(model, "Go", "--config=model_auto_compact_token_limit=50000")
        items = (item for body in model.bodies() for item in body["input"])
        texts = json.dumps([item.get("content") or item.get("output") for item in items])
        return re.sub(r"(Chunk ID|Wall time): [\w.]+", "", texts)

    plain = sent()
    home.run("install", "--codex", "--trust-hooks")
    assert sent() == plain
    assert [each["recorded_live"] for each in ask(home, "sessions")["sessions"]] == [True, False]


def test_hooks_run_once_they_are_trusted_in_codex_and_show_nothing(home):
    home.run("install", "--codex")
    model = CodexModel([step(shell("ls")), step(say("All listed."))])
    with home.codex_in_terminal(model, ready="Review hooks") as terminal:
        terminal.choose("› 2. Trust all")
        terminal.sees("Ask Codex to do")
        terminal.submit("List them")
        assert "hook" not in terminal.sees("All listed.").lower()
        # No question is asked, so the daemon has read the rollout by itself.
        query = "SELECT requests || ' ' || tool_calls FROM sessions WHERE live"
        assert eventually(lambda: stored(home, query) == ["2 1"])
