"""Whose each wait and each text is, given the session's inventory."""

import json

import msgspec
import pytest
from ctxstats.events.inventory import TRIED_TOOLS, Extension, Hook
from ctxstats.events.moments import Moment
from ctxstats.sharing.summary import shared_summary
from ctxstats.signals.analysis.bills import bills
from ctxstats.signals.bill_sums import figures_of, sum_bills
from ctxstats.signals.compute import compute_report
from ctxstats.signals.plugin_measurement import Delay, PluginMeasurement
from story import CONTEXT_MODE, CONTEXT_MODE_HOOK, STARTUP, Story

RUN = "${CLAUDE_PLUGIN_ROOT}/run.sh"


def plugin(name, *events, matcher="", command=None, version="1", **more):
    hooks = tuple(Hook(event, command or f"{name}.sh", matcher) for event in events)
    return Extension("plugin", name, version, hooks=hooks, **more)


def own_hook(command, event):
    return Extension("hook", command, hooks=(Hook(event, command),))


def measured(of, call_ms=None, tokens=0, **more):
    delay = None if call_ms is None else Delay(call_ms, call_ms, call_ms)
    tried = {t: delay for t in TRIED_TOOLS if delay and any(h.matches(t) for h in of.hooks)}
    about = {"name": of.name, "version": of.version, "revision": of.revision, "at": 1}
    return PluginMeasurement(
        **about, tokens_per_request=tokens, delay_per_call=delay, call_delays=tried, **more
    )


def summed(*stories, measurements=()):
    each = (bill for story in stories for bill in bills(story.analysis()))
    rows = [(bill.kind, bill.name, msgspec.to_builtins(figures_of(bill))) for bill in each]
    known = {(each.name, each.revision): each for each in measurements}
    return {bill.name: bill for bill in sum_bills(rows, known)}


def delays(*stories, place="call", **options):
    found = summed(*stories, **options)
    return {name: bill.delays[place].ms for name, bill in found.items()}


def test_a_call_waits_before_and_after_and_only_where_a_matcher_takes_it(story):
    story.start(plugin("both", "PreToolUse", "PostToolUse", matcher="Bash|Edit"), plugin("none"))
    story.bash("ls", wait_ms=80, after_ms=60).read("a.py", wait_ms=3).bash("ls", wait_ms=100)
    assert delays(story) == {"both": 120, "none": 0}
    assert summed(story)["both"].time_in_hooks_ms == 240
    assert story.value("runtime.call_wait_ms")["max"] == 140


def test_a_failed_call_waits_for_the_hooks_of_its_own_event(story):
    story.start(plugin("good", "PostToolUse"), plugin("bad", "PostToolUseFailure"))
    story.bash("ls", after_ms=50).bash("false", exit_code=1, after_ms=900)
    assert delays(story) == {"good": 50, "bad": 900}


def test_where_two_could_be_the_cause_neither_is_blamed(story):
    story.start(plugin("a", "PreToolUse"), plugin("b", "PreToolUse"))
    for _ in range(6):
        story.bash("ls", wait_ms=900)
    figure = summed(story)["a"].delays["call"]
    assert (figure.ms, figure.at_most_ms, figure.shared_with) == (None, 900, ["b"])
    [finding] = [each for each in story.findings() if each.kind == "slow_hook"]
    assert "a or b" in finding.summary and "plugins measure" in finding.action


def test_a_measurement_settles_only_its_own_plugin_and_version(story):
    first, second = plugin("a", "PreToolUse"), plugin("a", "PreToolUse", version="2")
    story.start(first, own_hook("mine.sh", "PreToolUse")).bash("ls", wait_ms=230)
    assert delays(story, measurements=[measured(first, 17)]) == {"a": 17, "mine.sh": None}
    assert delays(story, measurements=[measured(second, 17)]) == {"a": None, "mine.sh": None}


def test_a_wait_that_no_measurement_explains_stays_open(story):
    log, formatter = plugin("log", "PostToolUse"), plugin("formatter", "PostToolUse")
    story.start(log, formatter).edit("a.py", after_ms=1_000)
    found = delays(story, measurements=[measured(log, 105), measured(formatter, 5)])
    assert found == {"log": None, "formatter": None}
    found = delays(story, measurements=[measured(log, 105), measured(formatter, 980)])
    assert found == {"log": 105, "formatter": 980}


def test_a_measurement_stands_only_for_the_hooks_that_it_ran():
    hooks = [("PostToolUse", "all.sh", ""), ("PreToolUse", "web.sh", "WebFetch")]
    mixed = Extension(
        "plugin",
        "a",
        hooks=tuple(Hook(*each) for each in [*hooks, ("PostToolUseFailure", "bad.sh")]),
    )
    mine = (
        own_hook(f"{event}.sh", event)
        for event in ("PreToolUse", "PostToolUse", "PostToolUseFailure")
    )
    in_force, known = (mixed, *mine), [measured(mixed, 8)]

    def after(act):
        return delays(act(Story().start(*in_force)), measurements=known)["a"]

    assert after(lambda story: story.call("mcp__db__query", {}, after_ms=10)) == 8
    assert after(lambda story: story.call("WebFetch", {}, wait_ms=900)) is None
    assert after(lambda story: story.bash("false", exit_code=1, after_ms=900)) is None


def test_a_timed_run_counts_although_its_plugin_has_a_silent_hook_too(story):
    hooks = Hook("PreToolUse", "loud.sh"), Hook("PreToolUse", "silent.sh")
    story.start(Extension("plugin", "a", hooks=hooks), plugin("b", "PreToolUse"))
    story.bash("ls", wait_ms=1_010).ran_hook("loud.sh", 1_000)
    assert delays(story) == {"a": 1_000, "b": None}


def test_a_matcher_takes_a_tool_by_its_old_name_and_a_slow_one_takes_all(story, monkeypatch):
    monkeypatch.setattr("ctxstats.events.patterns.MAX_SECONDS", 0.01)
    story.start(plugin("old", "PreToolUse", matcher="Task")).call("Agent", {}, wait_ms=300)
    assert delays(story) == {"old": 300}
    assert Hook("PreToolUse", "x", r"^(\w|\w\w)*\d$").matches("a" * 200)


def test_hooks_at_events_that_no_gap_shows_are_not_free(story):
    story.start(plugin("batch", "PostToolBatch"), plugin("last", "SessionEnd")).bash("ls")
    assert delays(story) == {"batch": None, "last": 0}
    assert summed(story)["last"].untimed_events == ["SessionEnd"]
    assert (
        delays(story, measurements=[measured(plugin("batch", "PostToolBatch"), 508)])["batch"]
        == 508
    )


def test_a_timed_hook_has_its_own_time_and_its_silent_neighbour_the_rest(story):
    story.start(plugin("loud", "PreToolUse"), plugin("silent", "PreToolUse"))
    story.bash("ls", wait_ms=230).ran_hook("loud.sh", 17).bash("pwd", wait_ms=230)
    assert delays(story) == {"loud": 17, "silent": 230}


def test_one_stall_does_not_blame_a_hook_that_is_quicker_than_its_neighbour(story):
    story.start(plugin("loud", "PreToolUse"), plugin("silent", "PreToolUse"))
    for wait_ms in (205, 210, 900):
        story.bash("ls", wait_ms=wait_ms).ran_hook("loud.sh", 200)
    assert delays(story) == {"loud": 200, "silent": None}


@pytest.mark.parametrize("asked", [{}, {"rewritten": {"command": "rtk git push"}}])
def test_the_wait_for_a_person_is_no_hooks(story, asked):
    story.start(plugin("a", "PreToolUse")).bash("git push", asks=True, wait_ms=9_000, **asked)
    assert delays(story) == {"a": None}
    assert delays(story.bash("ls", wait_ms=40)) == {"a": 40}
    assert story.value("runtime.call_wait_ms")["max"] == 40


def test_in_auto_mode_only_the_wait_after_a_call_is_told(story):
    story.start(plugin("both", "PreToolUse", "PostToolUse")).bash(
        "rm x", wait_ms=2_500, after_ms=70
    )
    for _, payload in story.payloads:
        payload["permission_mode"] = "auto"
    [bill] = summed(story).values()
    figure = bill.delays["call"]
    assert (figure.ms, figure.at_least_ms, bill.time_in_hooks_ms) == (None, 70, 70)


def request_after(story, ms):
    story.wait(ms / 1000).line("api-request")
    del story.logs[""][-1]["uuid"]
    return story


def test_a_prompt_waits_until_its_request_unless_a_compaction_comes_between(story):
    story.start(plugin("a", "UserPromptSubmit"))
    request_after(story.prompt(), 400).reply()
    request_after(story.prompt("More").compact(), 30_000).reply()
    assert delays(story, place="prompt") == {"a": 400}
    reading = story.reading("harness.plugin_latency_ms")
    assert (reading.value, reading.basis) == (400, "estimated")


@pytest.mark.parametrize(("headless", "expected"), [(True, 1_000), (False, None)])
def test_the_time_until_the_first_prompt_is_a_hooks_only_in_a_headless_run(
    story, headless, expected
):
    story.start(plugin("a", "SessionStart"), headless=headless).queue("enqueue").prompt().reply()
    assert delays(story, place="start") == {"a": expected}


def test_the_first_turns_delay_is_a_lower_bound_where_a_hook_was_not_timed(story):
    story.start(plugin("a", "SessionStart", "UserPromptSubmit"))
    story.ran_hook("a.sh", 20, "SessionStart").prompt().reply()
    assert story.reading("harness.plugin_latency_ms").is_lower_bound


def test_a_hook_is_known_by_its_status_message(story):
    hook = Hook("PreToolUse", "a.sh", label="Checking…")
    story.start(Extension("plugin", "a", hooks=(hook,))).bash("ls").ran_hook("Checking…", 30)
    assert delays(story) == {"a": 30}


def test_a_strangers_script_is_not_context_modes_because_of_its_name(story):
    story.start(plugin("mine", "PreToolUse", command=CONTEXT_MODE_HOOK)).with_context_mode()
    story.bash("ls").ran_hook(CONTEXT_MODE_HOOK, 30)
    assert {name: bill.hook_runs for name, bill in summed(story).items()} == {
        "mine": 1,
        "context-mode": 0,
    }


def test_a_renamed_copy_of_a_profiled_plugin_is_one_row_under_its_own_name(story):
    server = CONTEXT_MODE.split("__")[1]
    story.start(plugin("fork", "SessionStart", servers=(server,))).with_context_mode()
    [bill] = summed(story.ctx("search", STARTUP).reply()).values()
    assert (bill.name, bill.calls, bill.injected_tokens > 0) == ("fork", 1, True)


def test_without_an_inventory_a_plugin_has_its_server_and_skills_but_no_delay(history):
    history.offer("mcp__plugin_docs_web__get").attach("skill_listing", content="- docs:find: Finds")
    history.attach("agent_listing_delta", addedLines=["- Plan: Plans", "- docs:reader: Reads it"])
    [bill] = summed(history.prompt().reply(input=9_000)).values()
    assert (bill.kind, bill.name, bill.delays["call"].ms, bill.is_unused) == (
        "plugin",
        "docs",
        None,
        True,
    )
    assert "live" in bill.delays["call"].reason


def test_a_plugin_whose_agent_ran_is_not_unused(history):
    history.offer("mcp__plugin_docs_web__get").call("Agent", {"subagent_type": "docs:reader"})
    [bill] = summed(history).values()
    assert (bill.agent_runs, bill.is_unused) == (1, False)


def test_text_that_two_could_have_injected_is_counted_only_once_they_are_measured():
    a, b = (plugin(name, "SessionStart", command=RUN) for name in "ab")
    story = Story().metered().start(a, b)
    for size in (100, 300):
        answer = json.dumps({"hookSpecificOutput": {"additionalContext": "word " * size}})
        story.ran_hook(RUN, 10, "SessionStart", answer).inject("word " * size)
    found = summed(story.prompt().reply())
    assert [(bill.cost_usd, bill.shared_with) for bill in found.values()] == [
        (None, ["b"]),
        (None, ["a"]),
    ]

    sizes = [
        measured(a, injected_tokens={Moment.START: 100}),
        measured(b, injected_tokens={Moment.START: 300}),
    ]
    whole, found = found["a"].shared_text[0], summed(story, measurements=sizes)
    assert [found[name].cost_usd for name in "ab"] == pytest.approx(
        [whole.usd / 4, whole.usd * 3 / 4]
    )


def test_a_server_pays_for_keeping_its_results(story):
    story.metered().prompt().call("mcp__db__query", {}, "word" * 9_000).reply().prompt().reply()
    [bill] = summed(story).values()
    assert bill.cost_usd == pytest.approx(9_000 * (3.75 + 0.3) / 1e6, rel=0.01)


def test_two_stop_hooks_of_one_spelling_that_took_as_long_are_both_timed(story):
    story.start(*(plugin(name, "Stop", command=RUN) for name in "ab")).prompt().reply().wait(0.3)
    infos = [{"command": RUN, "durationMs": ms} for ms in (295, 300)]
    story.line("system", subtype="stop_hook_summary", hookInfos=infos)
    assert delays(story, place="stop") == {"a": 300, "b": 300}


def test_what_an_async_hook_adds_and_a_linter_complains_of_is_their_text(story):
    late = Extension("plugin", "late", hooks=(Hook("PostToolUse", "late.sh", is_async=True),))
    others = plugin("lint", "PostToolUse"), plugin("edits", "PostToolUse", matcher="Edit")
    story.start(late, *others).prompt().bash("ls")
    about = {"hookEvent": "PostToolUse", "hookName": "PostToolUse:Bash"}
    answer = {"hookSpecificOutput": {"additionalContext": "word " * 100}}
    story.attach("async_hook_response", response=answer, **about)
    error = {"blockingError": "word " * 300, "command": "lint.sh"}
    story.attach("hook_blocking_error", blockingError=error, **about)
    story.attach("hook_additional_context", content=["word " * 200], **about)
    tokens = {name: bill.injected_tokens for name, bill in summed(story).items()}
    assert tokens == pytest.approx({"late": 110, "lint": 550, "edits": 0}, rel=0.1)


def test_an_unprofiled_servers_hit_rate_is_an_estimate_that_is_not_shared(story):
    for answer in ("[]", '[{"id": 7}]'):
        story.call("mcp__tracker__search_issues", {"query": "cart"}, answer)
    [bill] = summed(story).values()
    assert (bill.search_hits, bill.searches, bill.estimated_searches) == (1, 2, 2)
    shared = shared_summary(compute_report(story.analysis()), "1")
    assert "runtime.search_hit_rate" not in shared.signals


@pytest.mark.parametrize("sizes", [(0, 0), (220, 0), (20, 20)])
def test_text_that_the_measurements_do_not_explain_stays_shared(story, sizes):
    both = [plugin(name, "UserPromptSubmit") for name in "ab"]
    story.metered().start(*both).prompt()
    story.inject("word " * 200, "UserPromptSubmit").inject(
        "word " * 400, "UserPromptSubmit"
    ).reply()
    known = [
        measured(p, injected_tokens={Moment.PROMPT: n}) for p, n in zip(both, sizes, strict=True)
    ]
    found = summed(story, measurements=known)
    assert [(bill.injected_tokens, len(bill.shared_text)) for bill in found.values()] == [
        (0, 1)
    ] * 2


def test_a_refusal_and_an_objection_to_a_stop_are_their_hooks_text(story):
    story.metered().start(
        plugin("guard", "PreToolUse"), plugin("nag", "Stop"), plugin("bell", "Stop")
    )
    story.prompt().bash("rm x", denied="word" * 800, ms=0, wait_ms=60).reply()
    story.user("Stop hook feedback:\n" + "word" * 500, isMeta=True)
    error = {"blockingError": "word" * 500, "command": "nag.sh"}
    story._count(error["blockingError"])
    found = summed(
        story.attach("hook_blocking_error", hookEvent="Stop", blockingError=error).reply()
    )
    tokens = {name: bill.injected_tokens for name, bill in found.items()}
    assert tokens == pytest.approx({"guard": 800, "nag": 1_000, "bell": 0}, rel=0.05)
    assert found["guard"].delays["call"].ms == 60
    assert found["guard"].refusals == 1 and found["guard"].cost_usd > 0.003


def test_a_refusal_that_names_its_plugin_is_that_ones(story):
    story.start(plugin("a", "PreToolUse"), plugin("b", "PreToolUse"))
    story.bash("rm x", denied="No.\n\nThis hook comes from the b@far plugin.")
    assert {name: bill.refusals for name, bill in summed(story).items()} == {"a": 0, "b": 1}


def test_start_up_text_that_no_log_shows_is_billed_as_measured(story):
    style = plugin("style")
    story.metered().start(style).prompt().reply().prompt().reply()
    [bill] = summed(story, measurements=[measured(style, tokens=2_000)]).values()
    assert (bill.measured_tokens, bill.cost_usd) == (
        2_000,
        pytest.approx(2_000 * (3.75 + 0.3) / 1e6),
    )


def test_a_stop_hook_that_shows_as_progress_and_in_the_summary_ran_once(history):
    progress = {"type": "hook_progress", "hookEvent": "Stop", "command": "bell.sh"}
    history.reply().line("progress", toolUseID="turn", data=progress)
    history.line(
        "system", subtype="stop_hook_summary", toolUseID="turn", hookInfos=[{"command": "bell.sh"}]
    )
    assert summed(history)["bell.sh"].hook_runs == 1
