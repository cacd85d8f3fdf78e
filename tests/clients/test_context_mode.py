"""The real Claude Code with the real context-mode. Each value is counted from the script."""

import json
import math

import pytest
from real_sessions import USAGE, WAIT_FOR_SERVERS, bash, settled, subagent
from rig import FULL_CONTEXT, Model, Pages, ctx, say, step, tool
from rig.tokenizer import count_tokens

pytestmark = pytest.mark.clients

# Eight requests, each with one call: three raw, and five to context-mode.
MIDWAY = {
    "requests": 8,
    "tool_calls": 8,
    "runtime.hook_availability": True,
    "runtime.degraded_mode_active": False,
    "runtime.tool_interception_rate": (3, 3),
    "runtime.ctx_substitution_rate": (1, 3),
    "runtime.blocked_command_rate": (1, 8),
    "runtime.ctx_execute_adoption_rate": (1, 2),
    "runtime.search_hit_rate": (1, 2),
    "runtime.bm25_reuse_rate": (2, 2),
    "runtime.fetch_cache_hit_rate": (1, 2),
    "runtime.compaction_event_count": 0,
    "runtime.snapshot_created": None,
    "runtime.restore_success": None,
    "runtime.ttfpa_post_compaction_ms": None,
    "runtime.mcp_server_latency_ms": {"n": 5},
    "runtime.call_wait_ms": {"n": 6},
    "recorder.coverage": (8, 8),
    "usage.input_tokens": 800,
    "usage.output_tokens": 400,
    "usage.cache_read_tokens": 80_000,
    "usage.cache_write_tokens": 8_000,
    "usage.reasoning_tokens": 0,
    "usage.prompt_cache_hit_rate": (80_000, 88_800),
    "usage.api_cost_usd": 0.0624,
    "usage.client_cost_usd": None,
}
# Six more calls, of which one is invalid and four are raw. Nine more requests: two are the
# subagent's, one is the compaction's, and one has the usage of a full context.
AFTERWARDS = {
    "requests": 17,
    "tool_calls": 14,
    "runtime.hook_availability": True,
    "runtime.degraded_mode_active": False,
    "runtime.tool_interception_rate": (7, 7),
    "runtime.ctx_substitution_rate": (1, 7),
    "runtime.blocked_command_rate": (1, 13),
    "runtime.ctx_execute_adoption_rate": (1, 5),
    "runtime.search_hit_rate": (2, 3),
    "runtime.bm25_reuse_rate": (3, 3),
    "runtime.fetch_cache_hit_rate": (1, 2),
    "runtime.compaction_event_count": 1,
    "runtime.snapshot_created": True,
    "runtime.restore_success": True,
    "runtime.mcp_server_latency_ms": {"n": 6},
    "runtime.call_wait_ms": {"n": 11},
    "recorder.coverage": (13, 13),
    "usage.input_tokens": 2_600,
    "usage.output_tokens": 850,
    "usage.cache_read_tokens": 354_000,
    "usage.cache_write_tokens": 16_000,
    "usage.reasoning_tokens": 0,
    "usage.prompt_cache_hit_rate": (354_000, 372_600),
    "usage.api_cost_usd": 0.18675,
    "usage.client_cost_usd": 0.18675,
}


def tokens(text):
    return math.ceil(len(text.encode()) / 4)


def test_every_signal_in_mid_session_and_afterwards(quick):
    quick.run("install")
    pages = Pages({"/guide": "<h1>Guide</h1><p>Keep prices in cents.</p>"})
    fetch = step(ctx("fetch_and_index", url=f"{pages.url}/guide", source="guide"))
    midway = {}
    script = [
        step(say("I will look around."), tool("Bash", command="ls")),
        bash(f"curl {pages.url}/guide"),
        bash("git push"),
        fetch,
        fetch,
        step(ctx("search", queries=["cents"])),
        step(ctx("search", queries=["zebra"])),
        step(ctx("execute", language="shell", code="echo 42")),
        lambda _: midway.update(settled(quick, MIDWAY)),
        step(tool("NoSuchTool")),
        subagent("Count the sheep"),
        bash("echo full", usage=FULL_CONTEXT),
        bash("python3 -m unittest"),
        step(ctx("search", queries=["prices"])),
        step(say("Prices are in cents.")),
    ]
    counting = [bash("echo 3"), step(say("3"))]
    model = Model(script, subagents={"Count the sheep": counting}, usage=USAGE)

    result = quick.claude(
        model,
        "Fix it",
        "--disallowedTools",
        "Bash(git push:*)",
        context_mode=True,
        pages=pages,
        env=WAIT_FOR_SERVERS,
    )

    assert midway == MIDWAY
    assert settled(quick, AFTERWARDS) == AFTERWARDS
    assert (result["stderr"], result["total_cost_usd"]) == ("", pytest.approx(0.18675))
    signals = quick.json("show")["signals"]
    check_sizes(signals, model)
    check_timings(signals)


def check_sizes(signals, model):
    """The bill here is scripted, so these are only estimates. test_cost_split.py has a true one."""
    results = signals["usage.tool_output_tokens"]["value"]
    framed = sum(count_tokens(each) + 15 for each in model.results())
    assert results == pytest.approx(framed, rel=0.25)
    inputs = signals["runtime.verbosity_ratio"]["denominator"]
    injected = signals["usage.injected_tokens"]
    # Its start-up text of 1,150 tokens: at the start, for the subagent, and after the compaction.
    assert 3 * 1_100 < injected["value"] == injected["parts"]["context-mode"]["value"] < 5_000
    assert signals["usage.estimated_tokens"]["value"] > results + inputs + injected["value"]


def check_timings(signals):
    assert signals["runtime.ttfpa_post_compaction_ms"]["basis"] == "measured"
    [server] = signals["runtime.mcp_server_latency_ms"]["parts"].values()
    calls = {name: part["value"]["n"] for name, part in server["parts"].items()}
    assert calls == {"ctx_fetch_and_index": 2, "ctx_search": 3, "ctx_execute": 1}
    hooks = signals["runtime.hook_latency_ms"]["value"]
    assert sum(row["n"] for row in hooks if "sessionstart.mjs" in row["command"]) == 2


def test_as_a_plain_mcp_server_it_is_degraded(quick):
    quick.run("install")
    server = {"command": "node", "args": [str(quick.context_mode() / "server.bundle.mjs")]}
    execute = tool("mcp__sandbox__ctx_execute", language="shell", code="echo 42")
    model = Model([bash("ls"), step(execute)])
    config = json.dumps({"mcpServers": {"sandbox": server}})

    quick.claude(model, "Run it", "--mcp-config", config, allow="Bash mcp__sandbox")

    assert "42" in model.results()[1]
    expected = {
        "runtime.hook_availability": False,
        "runtime.degraded_mode_active": True,
        "runtime.tool_interception_rate": None,
        "runtime.ctx_substitution_rate": None,
        "runtime.blocked_command_rate": None,
        "runtime.ctx_execute_adoption_rate": None,
        "runtime.mcp_server_latency_ms": {"n": 1},
        "recorder.coverage": (2, 2),
    }
    assert settled(quick, expected) == expected
