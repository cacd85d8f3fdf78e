"""Any order and any duplicates give the same readings, streamed or recomputed."""

import json

from ctxstats.signals import compute
from ctxstats.signals.declare import Analysis
from ctxstats.signals.session import Session
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from plugin_texts import CLAUDE_MEM, MEMORY_INDEX, observation, snippets
from story import CONTEXT_MODE_HOOK, NUDGE, REDIRECT, RESTORE, Story

REWRITE = json.dumps({"hookSpecificOutput": {"updatedInput": {"command": "rtk ls"}}})


def in_a_subagent(story):
    with story.subagent():
        story.bash("ls").compact().reply()


def over_two_lines(story):
    for output in (9, 159):
        story.assistant(message="msg_long", tokens={"input_tokens": 5, "output_tokens": output})


def by_an_unknown_model(story):
    story.model, known = "house-model", story.model
    story.reply().model = known


STEPS = [
    lambda s: s.prompt(),
    lambda s: s.reply(cache_read=5_000, cache_write=700),
    lambda s: s.with_context_mode(),
    lambda s: s.with_context_mode(hooks=False),
    lambda s: s.bash("ls", wait_ms=30),
    lambda s: s.bash("ls", asks=True, wait_ms=900),
    lambda s: s.bash("ls", hooked=False),
    lambda s: s.bash("ls").ran_hook("rtk hook", stdout=REWRITE),
    lambda s: s.bash("ls").ran_hook(CONTEXT_MODE_HOOK, kind="hook_cancelled"),
    lambda s: s.bash("curl x", denied=REDIRECT),
    lambda s: s.bash("sudo x", denied="Blocked by security policy"),
    lambda s: s.bash("pytest", "1 failed", exit_code=1),
    lambda s: s.bash("pytest"),
    lambda s: s.background("pytest"),
    lambda s: s.notify("failed"),
    lambda s: s.notify("completed", mid_turn=True),
    lambda s: s.call("TaskStop", {"task_id": "b1"}),
    lambda s: s.read("a.py").inject(NUDGE, "PreToolUse"),
    lambda s: s.edit("a.py"),
    lambda s: s.edit("a.py", refused="<tool_use_error>no</tool_use_error>"),
    lambda s: s.grep("total"),
    lambda s: s.ctx("execute", ms=70),
    lambda s: s.ctx("search", "## q\nNo results found.", ms=20),
    lambda s: s.ctx("search", "## q\nfound", hooked=False),
    lambda s: s.ctx("fetch_and_index", "ok=1 cache=2 err=0"),
    lambda s: s.compact(),
    lambda s: s.compact("manual", restore=RESTORE),
    lambda s: s.wait(-30),
    lambda s: s.end(),
    lambda s: s.report("search", "context-mode", results=1).report("degraded"),
    lambda s: s.report("pack", files=[{"path": "a.py"}]).relevant("a.py"),
    lambda s: s.report("snapshot").report("memory", items=[{"id": "m", "files": ["a.py"]}]),
    lambda s: s.call("TodoWrite", {"todos": [{"content": "Fix a.py", "status": "pending"}]}),
    lambda s: s.inject(MEMORY_INDEX),
    lambda s: s.call(f"{CLAUDE_MEM}get_observations", {"ids": [1]}, observation(1, "a.py")),
    lambda s: s.call("mcp__claude-context__search_code", {}, snippets("a.py:1-2")),
    lambda s: s.call("mcp__wiki__search", {"query": "vat"}, "[]"),
    lambda s: s.bash("cat log", "word" * 30_000),
    in_a_subagent,
    over_two_lines,
    by_an_unknown_model,
]


def everything(session, now):
    results = compute.compute_results(Analysis(session, now))
    tables = (results.totals.requests, results.totals.calls)
    return (
        results.report,
        results.fixes,
        results.bills,
        [sorted(rows, key=lambda r: r.id) for rows in tables],
    )


def recomputed(story, events):
    session = Session(story.id, story.setup.signal_config)
    session.apply(events)
    return session


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(STEPS), min_size=3, max_size=14), st.randoms(use_true_random=True))
def test_any_order_and_duplication_give_the_same_readings(steps, random):
    story = Story()
    for step in steps:
        step(story)
    events, now = story.events(), story.now + 1
    expected = everything(recomputed(story, events), now)

    repeats = random.choices(events, k=len(events) // 2)
    # The same call again from a hook that is registered twice, a moment later.
    echoes = [replace(e, at=e.at + 0.004) for e in repeats if e.kind.startswith("call_")]
    arrivals = events + repeats + echoes
    random.shuffle(arrivals)

    live = Session(story.id, story.setup.signal_config)
    for count, event in enumerate(arrivals, start=1):
        live.apply([event])
        so_far = compute.compute_streamed(Analysis(live, now))
        if count % 7 == 0:
            assert so_far == compute.compute_streamed(
                Analysis(recomputed(story, arrivals[:count]), now)
            )
    assert everything(live, now) == expected
    assert everything(recomputed(story, arrivals), now) == expected
