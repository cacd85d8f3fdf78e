import pytest
from story import REDIRECT, RESTORE, usage

CACHED = usage(input=0, output=0, cache_read=40_000, cache_write=100)


def text(tokens):
    return "word" * tokens


def go_on(story, turns=10):
    for number in range(turns):
        story.bash(f"echo {number}", tokens=None if story.is_metered else CACHED)
    return story


def is_about(finding, kind, *facts):
    return finding.kind == kind and all(fact in finding.summary for fact in facts)


def only_finding(story):
    [finding] = story.findings()
    assert finding.action and finding.evidence
    return finding


def test_a_healthy_session_has_none(story):
    story.with_context_mode().prompt("Fix the total.").read("cart.py", text(1_500))
    story.bash("pytest", exit_code=1).edit("cart.py").bash("pytest", exit_code=1).edit("cart.py")
    story.bash("pytest", exit_code=1).edit("cart.py").bash("pytest").read("cart.py", text(1_500))
    story.bash("curl x", denied=REDIRECT).ctx("execute", ms=20_000).compact(restore=RESTORE)
    assert go_on(story).findings() == []


def test_an_oversized_result_costs_a_write_and_a_read_for_each_later_turn(story):
    finding = only_finding(go_on(story.metered().bash("npm test", text(20_000))))
    assert is_about(finding, "oversized_results", "npm test", "~20k")
    assert finding.cost_usd == pytest.approx(20_000 * (3.75 + 9 * 0.3) / 1e6)


def test_a_large_result_that_nothing_carried_is_trivial(story):
    assert go_on(story).bash("npm test", text(20_000)).findings() == []


def test_a_pause_that_breaks_the_cache_is_found_and_the_clients_odd_break_is_not(story):
    go_on(story, 2).reply(input=0, cache_write=40_100)
    assert story.findings() == []
    finding = only_finding(story.wait(900).reply(input=0, cache_write=40_100))
    assert is_about(finding, "cache_breaks", "1 after a pause of 15 min", "1 with no cause")
    assert finding.cost_usd == pytest.approx(2 * 40_100 * 3.45e-6, rel=0.01)
    assert any("idle 15 min" in each.note and "$0.14" in each.note for each in finding.evidence)


def test_rereads(story):
    story.metered()
    for _ in range(3):
        story.read("schema.sql", text(6_000))
    assert is_about(only_finding(go_on(story)), "rereads", "2 rereads", "~12k", "schema.sql")


def test_a_failing_loop_costs_its_repeated_turns(story):
    for _ in range(3):
        story.bash("make build", exit_code=2).bash("ls")
    finding = only_finding(story)
    assert is_about(finding, "failing_loop", "make build", "3 times")
    assert finding.cost_usd == pytest.approx(0.0009)


def test_redirects_that_the_agent_fought(story):
    story.bash("curl x", denied=REDIRECT).bash("curl x", denied=REDIRECT).bash("curl -s x")
    assert is_about(
        only_finding(story), "fought_redirects", "2 redirects", "context-mode", "2 turns"
    )


def test_a_compaction_without_a_restore_matters_if_something_was_lost_or_saved(story):
    assert story.prompt().compact().reply().findings() == []
    story.prompt("Keep prices in cents.").compact().reply()
    assert is_about(only_finding(story), "no_restore", "lost 1 ")


def test_a_snapshot_that_never_arrived(story):
    story.report("snapshot").compact().reply()
    assert is_about(only_finding(story), "no_restore", "snapshot")


def test_slow_hooks_and_servers_come_after_what_costs_money(story):
    for number in range(3):
        story.call("mcp__db__query", {"n": number}, ms=4_000).ran_hook("/opt/lint.sh", 2_000)
    go_on(story.bash("npm test", text(20_000)))
    result, hook, server = story.findings()
    assert is_about(result, "oversized_results", "npm test")
    assert is_about(hook, "slow_hook", " lint.sh", "2.0 s", "6.0 s", "3 calls")
    assert is_about(server, "slow_server", "db", "4.0 s", "12 s", "3 calls")


def test_a_silent_slow_hook_shows_in_the_wait(story):
    for number in range(6):
        story.bash(f"echo {number}", wait_ms=900)
    assert is_about(only_finding(story), "slow_hook", "wait", "900 ms", "5.4 s", "6 calls")


def test_a_server_that_was_loaded_and_never_used(story):
    story.offer("mcp__github__issues", "mcp__db__query", "mcp__tiny__ping")
    story.attach(
        "mcp_instructions_delta", addedNames=["github", "db"], addedBlocks=[text(9_000)] * 2
    )
    go_on(story, 30).call("mcp__db__query", {}, tokens=CACHED)
    assert is_about(only_finding(story), "unused_server", "github, tiny (MCP)")


def test_heavy_start_up_context(story):
    story.prompt().reply(input=0, cache_write=60_000)
    assert is_about(only_finding(story), "heavy_start", "60k")


def test_a_log_that_begins_in_mid_conversation_has_no_start_up_to_blame(history):
    assert history.reply(input=0, cache_write=60_000).findings() == []


@pytest.mark.parametrize(
    ("path", "name"), [("/code/shop/CLAUDE.md", "CLAUDE.md"), ("", "A memory file")]
)
def test_a_heavy_memory_file(story, path, name):
    story.attach("instructions", files=[{"path": path, "content": text(8_000)}])
    assert is_about(only_finding(go_on(story, 30)), "heavy_start", name, "~8.4k")


@pytest.mark.parametrize(
    "between",
    [
        lambda story: story.prompt("I changed it, try again"),
        lambda story: story.bash("git restore cart.py"),
        lambda story: story.bash(f"sed -i s/a/{story.now}/ cart.py && ruff check", exit_code=1),
    ],
)
def test_failures_with_a_change_between_are_no_loop(story, between):
    for _ in range(3):
        between(story.bash("pytest", exit_code=1))
    assert story.findings() == []


def test_a_subagents_edit_breaks_its_parents_loop(story):
    for name in "abc":
        with story.bash("pytest", exit_code=1).subagent(name):
            story.edit("cart.py")
    assert story.findings() == []


def test_a_hook_with_no_profile_is_fought_as_a_hook(story):
    for url in "ab":
        story.bash(f"curl {url}", denied="use WebFetch instead").bash(f"curl {url}")
    assert is_about(only_finding(story), "fought_redirects", "2 redirects", "a hook", "2 turns")


def test_a_figure_of_speech_is_no_lost_instruction(story):
    assert story.prompt("Don't worry about it. Never mind that.").compact().reply().findings() == []


def test_a_long_and_growing_context(story):
    story.metered()
    for number in range(60):
        story.prompt(f"Task {number}").bash(f"cat {number}", text(4_000))
    finding = only_finding(story)
    assert is_about(finding, "long_context", "grew to 249k", "of 60 requests")
    assert "prompts" in finding.action


def test_large_results_count_together(story):
    story.metered()
    for number in range(5):
        story.bash(f"make {number}", text(5_100))
    assert is_about(only_finding(story.reply()), "oversized_results", "4 more")


@pytest.mark.parametrize(
    ("tool", "inputs", "advice"),
    [
        ("Write", {"file_path": "/a", "content": "x"}, "edit only"),
        ("Bash", {"command": "git diff main"}, "changed files"),
        ("Grep", {"pattern": "a"}, "narrow the search"),
        ("mcp__db__query", {}, "limit"),
        ("Bash", {"command": "npm test"}, "quiet flag"),
    ],
)
def test_the_advice_on_a_large_result_fits_its_call(story, tool, inputs, advice):
    assert advice in only_finding(story.metered().call(tool, inputs, text(20_000)).reply()).action


@pytest.mark.parametrize(
    ("pause", "advice"),
    [
        (lambda s: s.reply(input=0, cache_read=40_100).wait(14_400).prompt(), "long break"),
        (lambda s: s.bash("rm a", tokens=CACHED, asks=True, wait_ms=900_000), "permission prompt"),
        (lambda s: s.bash("make", tokens=CACHED, ms=900_000), "in the background"),
        (lambda s: s.call("AskUserQuestion", {}, tokens=CACHED, wait_ms=900_000), "your answer"),
    ],
)
def test_the_advice_on_a_pause_fits_what_the_agent_waited_for(story, pause, advice):
    pause(go_on(story, 2))
    assert advice in only_finding(story.reply(input=0, cache_write=40_200)).action


def test_a_hook_at_the_end_of_a_turn_has_no_matcher_to_narrow(story):
    for _ in range(3):
        story.bash("ls").reply().wait(3).ran_hook("notify.sh", 3_000, "Stop")
    assert "matcher" not in only_finding(story).action


def test_without_a_plugin_nobody_misses_a_snapshot_or_a_restore(quick, story):
    story.prompt("Never push to main.").reply().compact(summary="Work began.").reply().spool(quick)
    screen = quick.run("show").stdout
    assert "lost 1 instruction" in screen
    assert not any(words in screen for words in ("snapshot", "restore", "don't"))
