"""With the real Claude Code, our cost is the client's own."""

import pytest
from real_sessions import USAGE, bash, settled, subagent
from rig import FULL_CONTEXT, Model, step, tool

pytestmark = pytest.mark.clients

ALLOW = "Bash Agent WebSearch"
SEARCH_USD = 0.052


def search():
    return step(tool("WebSearch", query="vat rates"))


def agreeing(result, **more):
    return {"usage.api_cost_usd": round(result["total_cost_usd"], 6), **more}


def test_searches_a_subagent_and_a_compaction_are_all_in_the_cost(home):
    home.run("install")
    script = [search(), subagent("LOOK it up"), bash("true", usage=FULL_CONTEXT), search()]
    model = Model(script, subagents={"LOOK": [search()]}, usage=USAGE)

    result = home.claude(model, "Find the rate", allow=ALLOW)

    kinds = [request.kind for request in model.requests]
    assert [kinds.count(kind) for kind in ("search", "subagent", "compact")] == [3, 2, 1]
    expected = agreeing(result, requests=8) | {"usage.unlogged_cost_usd": round(3 * SEARCH_USD, 6)}
    assert settled(home, expected) == expected
    assert home.json("show")["signals"]["usage.api_cost_usd"]["reason"] is None
    assert home.json("usage")["totals"]["cost_usd"] == pytest.approx(result["total_cost_usd"])


def test_resumes_and_forks_count_each_search_once(quick):
    quick.run("install")

    def run(*args):
        script = [bash("true", usage=FULL_CONTEXT), search()]
        return quick.claude(Model(script, usage=USAGE), "Go", *args, allow=ALLOW)

    parent = run()["session_id"]
    resumed = run("--resume", parent)
    fork = run("--resume", parent, "--fork-session")

    own = round(fork["total_cost_usd"] - resumed["total_cost_usd"], 6)
    expected = {"usage.api_cost_usd": own, "usage.unlogged_cost_usd": SEARCH_USD}
    assert settled(quick, expected, fork["session_id"]) == expected
    assert settled(quick, agreeing(resumed), parent) == agreeing(resumed)
    assert quick.json("usage")["totals"]["cost_usd"] == pytest.approx(fork["total_cost_usd"])


def test_a_session_that_keeps_no_log_is_a_gap_and_not_free(quick):
    quick.run("install")
    quick.claude(Model([bash("true")]), "Go", "--no-session-persistence")

    expected = {"tool_calls": 1, "usage.api_cost_usd": None, "state": "ended"}
    assert settled(quick, expected) == expected
    assert "kept no log" in quick.json("show")["signals"]["usage.api_cost_usd"]["reason"]
