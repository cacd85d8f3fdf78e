import json
from pathlib import Path

import pytest
from ctxstats.core.paths import Paths
from ctxstats.hooks.install.script_files import hook_command
from ctxstats.signals.analysis.bills import bills
from ctxstats.signals.compute import compute_report
from ctxstats.signals.display_names import hook_name
from story import CONTEXT_MODE_HOOK, REDIRECT, STARTUP

WRITE, READ = 3.75e-6, 0.3e-6


def text(tokens):
    return "word" * tokens


def parts(story):
    details = compute_report(story.analysis()).details
    assert sum(part.cost_usd for part in details.input_parts) == pytest.approx(details.input_usd)
    return {(part.kind, part.name): part.cost_usd for part in details.input_parts}


def test_each_thing_pays_a_write_and_then_a_read_a_turn(story):
    story.metered().prompt("Hi").reply(text(50)).inject(STARTUP.ljust(800, "x")).reply(text(50))
    story.prompt(text(300)).bash("ls", text(2_000)).reply()
    assert parts(story) == pytest.approx(
        {
            ("system", None): 10_000 * (WRITE + 3 * READ),
            ("injection", "context-mode"): 200 * (WRITE + 2 * READ),
            ("prompts", None): 300 * (WRITE + READ),
            ("replies", None): 50 * (2 * WRITE + 3 * READ),
            ("tool_inputs", None): 50 * WRITE,
            ("tool", "Bash"): 2_000 * WRITE,
        },
        rel=0.02,
    )


def test_estimates_never_claim_more_than_was_billed(story):
    story.prompt().bash("ls", text(90_000)).reply().compact().reply()
    assert parts(story)["tool", "Bash"] <= 0.0003
    assert min(parts(story).values()) > 0


def test_a_cache_break_is_a_part_of_its_own(story):
    story.prompt().reply(input=0, cache_write=50_000).wait(900).reply(input=0, cache_write=50_000)
    assert parts(story)["cache_breaks", None] == pytest.approx(50_000 * (WRITE - READ), rel=1e-3)


def test_a_prompt_pays_for_its_subagents_too(story):
    story.prompt("First").reply().prompt("Second").reply()
    with story.subagent():
        story.reply()
    prompts = compute_report(story.analysis()).details.prompts
    assert [(p.text, p.requests, p.cost_usd) for p in prompts] == [
        ("First", 1, 0.00045),
        ("Second", 2, 0.0009),
    ]


def test_the_size_after_a_compaction_is_the_next_turns_once_there_is_one(story):
    story.reply(input=150_000).compact(postTokens=900)
    assert compute_report(story.analysis()).details.compactions[0].tokens_after == 900
    assert (
        compute_report(story.reply(input=19_600).analysis()).details.compactions[0].tokens_after
        == 19_600
    )


def test_a_plugins_bill_has_its_server_hooks_redirects_and_own_model(story):
    story.with_context_mode().bash("curl x", denied=REDIRECT)
    story.ctx("search", "## q\nfound", ms=30, wait_ms=120).ran_hook(CONTEXT_MODE_HOOK, 80)
    story.report("usage", "context-mode", model="claude-haiku-4-5", input_tokens=2_000)
    [bill] = bills(story.reply().analysis())
    assert (bill.kind, bill.name, bill.injected_tokens) == ("plugin", "context-mode", 45)
    assert (bill.calls, bill.call_ms, bill.search_hits, bill.searches) == (1, 30, 1, 1)
    assert (bill.hook_ms, bill.waits) == (80, [])
    assert (bill.redirects, bill.redirect_turns, bill.redirect_usd) == (1, 1, 0.00045)
    assert (bill.own_model_tokens, bill.own_model_usd) == (2_000, 0.002)


def test_the_recorder_s_own_hook_is_billed_only_if_it_took_time(story):
    command = hook_command(Paths(Path("/my data"), Path("/")))
    assert bills(story.ran_hook(command, 0, "Stop").reply().analysis()) == []
    [bill] = bills(story.ran_hook(command, 900, "SessionEnd").reply().analysis())
    assert (hook_name(bill.name), bill.hook_ms) == ("ctx-stats recorder", 900)


def test_a_hook_with_no_profile_and_an_unused_server_have_bills_of_their_own(story):
    answer = json.dumps({"hookSpecificOutput": {"additionalContext": text(1_000)}})
    story.offer("mcp__github__issues").ran_hook("prime.sh", 600, "SessionStart", answer)
    story.inject(text(1_000))
    hook, server = bills(story.reply(input=0, cache_write=9_000).analysis())
    assert (hook.name, hook.injected_tokens, hook.carry_usd) == ("prime.sh", 1_053, 0.00394875)
    assert (server.kind, server.name, server.calls, server.listed_tokens) == (
        "mcp_server",
        "github",
        0,
        9,
    )
