from story import REDIRECT

LATENCY = "harness.plugin_latency_ms"
ERRORS = "harness.plugin_error_rate"


def test_hooks_of_one_event_run_side_by_side(story):
    story.ran_hook("a", 200, "SessionStart").ran_hook("b", 300, "SessionStart")
    story.ran_hook("c", 40, "UserPromptSubmit").bash("ls").ran_hook("late", 999)
    assert story.value(LATENCY) == 340
    assert story.report("config", latency_ms=12).value(LATENCY) == 12


def test_a_command_that_fails_in_a_ctx_tool_is_no_fault_of_the_plugin(story):
    assert "operation" in story.bash("ls").reason(ERRORS)
    story.ran_hook("a").ran_hook("b", kind="hook_cancelled").bash("curl x", denied=REDIRECT)
    story.ctx("execute", "Exit code: 3", failed=True)
    story.ctx("search", "MCP error -32000: Connection closed", failed=True)
    story.report("error").report("snapshot")
    assert story.reading(ERRORS).fraction == (3, 7)


def test_the_growth_curve_is_the_main_threads(story):
    with story.reply(input=10, cache_write=90).subagent():
        story.reply(input=5_000)
    story.reply(input=10, cache_read=90, cache_write=50)
    assert story.value("derived.context_growth_curve") == [100, 150]


def test_hedging_leaves_out_code(story):
    story.reply("I think it might be the cache, but check.").bash("ls")
    story.reply("Fixed `maybe` here:\n```\n# perhaps, probably\n```")
    assert story.value("derived.agent_hedging_curve") == [22.22, 0]


def test_reports_replace_what_the_profile_reads_of_the_same_plugin(story):
    story.ctx("search", "## q\nfound").ctx("fetch_and_index", "Cached: **x**")
    story.report("search", results=0).report("search", results=3, reindexed=True)
    story.report("fetch", "context-mode", cached=False)
    hits = story.reading("runtime.search_hit_rate")
    assert (hits.fraction, hits.basis) == ((2, 3), "reported")
    assert story.reading("runtime.bm25_reuse_rate").fraction == (2, 3)
    assert story.reading("runtime.fetch_cache_hit_rate").fraction == (0, 1)


def test_a_reported_fallback_is_degraded_mode(story):
    assert story.report("degraded").value("runtime.degraded_mode_active") is True


def test_a_reported_restore_counts_only_if_the_transcript_shows_it(story):
    story.report("snapshot").compact().report("restore").inject("Where we were.").reply()
    story.report("snapshot").compact().report("restore").reply()
    assert story.reading("runtime.snapshot_created").fraction == (2, 2)
    assert story.reading("runtime.restore_success").fraction == (1, 2)


def test_the_recorder_is_no_plugin(story):
    ours = """f='/state/record.sh'; [ ! -r "$f" ] || . "$f\""""
    story.ran_hook(ours, 9, "SessionStart").reply()
    assert (story.value(ERRORS), story.value(LATENCY)) == (None, None)
    story.ran_hook("lint", kind="hook_non_blocking_error")
    assert story.reading(ERRORS).fraction == (1, 1)
