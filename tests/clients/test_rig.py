"""The rig itself: each real client completes a scripted session, and nothing leaks."""

import os
import subprocess
import sys

import pytest
from real_sessions import WAIT_FOR_SERVERS
from rig import (
    FULL_CONTEXT,
    CodexModel,
    Model,
    Pages,
    Tokens,
    apply_patch,
    ctx,
    network,
    say,
    shell,
    step,
    tool,
    update_plan,
)


@pytest.mark.clients
def test_claude_code_plays_a_script_and_bills_its_usage(home):
    seen_midway = []
    model = Model(
        [
            step(tool("Bash", command="echo hello | tee greeting")),
            lambda _: seen_midway.append((home.project / "greeting").read_text()),
            step(say("Greeted.")),
        ],
        usage=Tokens(input=1_000, output=100, cache_read=10_000),
    )
    result = home.claude(model, "Say hello")
    assert (result["result"], result["stderr"]) == ("Greeted.", "")
    assert result["total_cost_usd"] == pytest.approx(0.015)
    assert model.results() == ["hello"]
    assert seen_midway == ["hello\n"]


@pytest.mark.clients
def test_a_subagent_has_its_own_script_and_a_full_context_is_compacted(home):
    agent = tool("Agent", description="Count", prompt="Count the sheep", run_in_background=False)
    model = Model(
        [step(agent), step(tool("Bash", command="true"), usage=FULL_CONTEXT), step(say("Three."))],
        subagents={"Count the sheep": [step(tool("Bash", command="echo 3")), step(say("3"))]},
    )
    assert home.claude(model, "How many are there?")["result"] == "Three."
    kinds = [request.kind for request in model.requests]
    assert kinds == ["main", "subagent", "subagent", "main", "compact", "main"]


@pytest.mark.clients
def test_an_assertion_that_fails_in_mid_session_fails_the_test(home):
    with pytest.raises(pytest.fail.Exception, match="midway"):
        home.claude(Model([lambda _: pytest.fail("midway")]), "Hello")


@pytest.mark.clients
def test_a_client_gets_a_namespace_unless_the_tests_already_run_in_one(home):
    model = Model([step(tool("Bash", command="readlink /proc/self/ns/net || echo none"))])
    home.claude(model, "Where are you?")
    link = "/proc/self/ns/net"
    ours = os.readlink(link) if os.path.islink(link) else "none"
    needs_its_own = network.can_isolate() and not network.is_isolated()
    assert (model.results() != [ours]) == needs_its_own


@pytest.mark.clients
def test_context_mode_redirects_fetches_and_searches(home):
    pages = Pages({"/guide": "<h1>Guide</h1><p>Keep prices in cents.</p>"})
    url = f"{pages.url}/guide"
    fetch = step(ctx("fetch_and_index", url=url, source="guide"))
    search = step(ctx("search", queries=["cents"]))
    model = Model([step(tool("Bash", command=f"curl {url}")), fetch, fetch, search])
    home.claude(model, "Read the guide", context_mode=True, pages=pages, env=WAIT_FOR_SERVERS)
    redirected, fresh, cached, found = model.results()
    assert "context-mode: curl/wget redirected" in redirected
    assert "Fetched and indexed **" in fresh
    assert "Cached: **" in cached
    assert "Keep prices in cents." in found
    assert pages.fetched == ["/guide"]


@pytest.mark.clients
def test_codex_plays_a_script_and_writes_a_rollout(home):
    model = CodexModel(
        [
            step(update_plan({"Write the note": "in_progress"})),
            step(apply_patch("*** Add File: note.txt\n+hello")),
            step(shell("cat note.txt; exit 3")),
            step(say("Written.")),
        ],
        usage=Tokens(input=100, cache_read=850, cache_write=50, output=20, reasoning=5),
    )
    events = home.codex(model, "Write a note")
    items = {e["item"]["type"]: e["item"] for e in events if e["type"] == "item.completed"}
    assert items["todo_list"]["items"] == [{"text": "Write the note", "completed": False}]
    assert items["file_change"]["status"] == "completed"
    assert items["command_execution"]["aggregated_output"] == "hello\n"
    assert items["command_execution"]["exit_code"] == 3
    assert items["agent_message"]["text"] == "Written."
    usage = events[-1]["usage"]
    assert (usage["input_tokens"], usage["cached_input_tokens"]) == (4_000, 3_400)
    assert (usage["cache_write_input_tokens"], usage["reasoning_output_tokens"]) == (200, 20)
    assert len(list(home.path.glob(".codex/sessions/**/rollout-*.jsonl"))) == 1


@pytest.mark.parametrize("runs_in_the_home", [True, False])
def test_closing_a_home_ends_the_process_in_its_lease_only_if_it_is_its_own(home, runs_in_the_home):
    waiter = [sys.executable, "-c", "print(flush=True); input()"]
    env = home.env if runs_in_the_home else {}
    with subprocess.Popen(waiter, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as daemon:
        daemon.stdout.readline()
        home.paths.create()
        home.paths.lease.write_text(f"{daemon.pid}\n")
        home.close()
        daemon.communicate(b"\n")
    assert daemon.returncode == (-15 if runs_in_the_home else 0)
