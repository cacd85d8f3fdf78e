"""The real Codex plays a script, and what it logged is imported."""

import pytest
from ctxstats.signals.records import Call, Request
from rig import CodexModel, Tokens, apply_patch, say, shell, step, update_plan
from rig.codex import app_server_command, script, turn
from rollout import as_bytes, session_of

pytestmark = pytest.mark.clients

USAGE = Tokens(input=100, cache_read=850, cache_write=50, output=20, reasoning=5)
COUNTS = ("requests", "tool_calls", "compactions", "input", "output", "cache_write", "cache_read")


def totals(home):
    found = home.json("usage")["totals"]
    return [found[name] for name in COUNTS]


def values(home, session, *names):
    signals = home.json("show", session)["signals"]
    return [signals[name]["value"] for name in names]


def logged(home):
    """The one session in the home's rollouts."""
    return session_of(*(log.read_bytes() for log in home.path.glob(".codex/sessions/**/*.jsonl")))


def in_order(session, kind):
    return sorted(session.all(kind), key=lambda each: each.position)


def in_an_editor(home, *steps):
    model = CodexModel([], usage=USAGE)
    home.with_model(model, *app_server_command(model, steps))
    return model


def write_a_note(home):
    """Returns the thread, and the file that its stream was saved to."""
    (home.project / "AGENTS.md").write_text("Keep prices in cents.")
    steps = [
        step(update_plan({"Write the note": "in_progress"})),
        step(apply_patch("*** Add File: note.txt\n+marzipan")),
        step(shell("cat note.txt; exit 3")),
        step(say("Written.")),
    ]
    events = home.codex(CodexModel(steps, usage=USAGE), "Write a note")
    stream = home.path / "run.jsonl"
    stream.write_bytes(as_bytes(events))
    return events[0]["thread_id"], stream


def test_a_rollout_gives_the_totals_signals_and_text(home):
    thread, _ = write_a_note(home)
    home.run("import")
    assert totals(home) == [4, 3, 0, 400, 80, 200, 3400]
    [session] = home.json("sessions")["sessions"]
    assert (session["id"], session["client"], session["title"]) == (thread, "codex", "Write a note")
    assert session["project"] == str(home.project)
    assert session["cost_usd"] == pytest.approx(0.0071)
    names = (
        "usage.reasoning_tokens",
        "usage.prompt_cache_hit_rate",
        "runtime.blocked_command_rate",
    )
    assert values(home, thread, *names) == [20, 0.85, 0]
    assert {hit["session_id"] for hit in home.json("search", "marzipan")["hits"]} == {thread}


def test_a_stream_gives_the_same_tokens_and_calls_unpriced(quick):
    thread, stream = write_a_note(quick)
    quick.run("import", stream)
    assert totals(quick) == [1, 3, 0, 400, 80, 200, 3400]
    assert values(quick, thread, "usage.api_cost_usd", "usage.reasoning_tokens") == [None, 20]


def test_a_compaction_a_resume_and_a_fork_count_each_request_once(quick):
    full = Tokens(input=60_000, output=20)
    steps = [step(shell("true"), usage=full), step(say("Summary")), step(say("Done."))]
    limit = "--config=model_auto_compact_token_limit=50000"
    thread = quick.codex(CodexModel(steps, usage=USAGE), "Begin", limit)[0]["thread_id"]
    for how in ("resume", "fork"):
        quick.codex(CodexModel([], usage=USAGE), "Once more", how, thread)
    quick.run("import")
    assert totals(quick) == [5, 1, 1, 60_400, 100, 200, 3400]
    assert len(quick.json("sessions")["sessions"]) == 2
    assert values(quick, thread, "runtime.compaction_event_count", "usage.input_tokens") == [
        1,
        60_300,
    ]


@pytest.mark.parametrize("stream_first", [True, False])
def test_a_stream_and_its_rollout_count_once(quick, stream_first):
    _, stream = write_a_note(quick)
    rollouts = quick.path / ".codex/sessions"
    for path in (stream, rollouts) if stream_first else (rollouts, stream):
        quick.run("import", path)
    assert totals(quick) == [4, 3, 0, 400, 80, 200, 3400]


def test_code_mode_gives_each_inner_call_with_its_files_plan_and_outcome(quick):
    (quick.project / "a.py").write_text("x = 1\n")
    first = """
        await tools.update_plan({plan: [{step: "Fix cart.py", status: "in_progress"}]});
        for (const name of ["a", "gone"]) await tools.exec_command({cmd: `cat ${name}.py`});
        await tools.apply_patch(["*** Begin Patch", "*** Add File: b.py", "+y", "*** End Patch"]
            .join("\\n"));
    """
    check = "until test -e go; do sleep 0.05; done; python -m unittest missing"
    start = f'store("run", await tools.exec_command({{cmd: "{check}", yield_time_ms: 250}}))'
    poll = """
        await tools.exec_command({cmd: "touch go"});
        await tools.write_stdin({session_id: load("run").session_id, chars: ""});
    """
    model = CodexModel([step(script(code)) for code in (first, start, poll)], usage=USAGE)
    quick.codex(model, "Go", "--config=allow_login_shell=false", model_name="gpt-5.6-terra")
    calls = in_order(logged(quick), Call)
    assert [(call.input.tool, call.outcome) for call in calls[:5]] == [
        ("update_plan", "ok"),
        ("exec_command", "ok"),
        ("exec_command", "failed"),
        ("apply_patch", "ok"),
        ("exec", "ok"),
    ]
    assert calls[0].input.plan.steps[0].names == ("cart.py",)
    assert [read.path for read in calls[1].input.reads] == [str(quick.project / "a.py")]
    assert calls[3].input.edits == (str(quick.project / "b.py"),)
    assert [call.outcome for call in calls if call.input.verifies] == ["failed"]


def test_a_compaction_on_the_server_is_a_request_that_the_stream_leaves_out(quick):
    summary = {"type": "compaction", "encrypted_content": "opaque"}
    steps = [
        step(shell("true"), usage=Tokens(input=60_000)),
        step(summary, usage=Tokens(input=777)),
    ]
    remote = '--config=model_providers.scripted.name="OpenAI"'
    limit = "--config=model_auto_compact_token_limit=50000"
    events = quick.codex(CodexModel(steps, usage=Tokens(input=100)), "Begin", remote, limit)
    billed = [(each.purpose, each.usage.input) for each in in_order(logged(quick), Request)]
    assert billed == [("turn", 60_000), ("compaction", 777), ("turn", 100)]
    assert events[-1]["usage"]["input_tokens"] == 60_100


def test_each_request_has_the_tier_that_it_was_sent_with_in_order_across_a_revert(quick):
    model = in_an_editor(
        quick,
        turn("One"),
        turn("Two", serviceTier="priority"),
        turn("Three"),
        ("thread/revert", {"beforeTurnId": 2}),
        turn("Four", serviceTier="flex"),
        turn("Five", serviceTier=None),
    )
    sent = [body.get("service_tier") for body in model.bodies()]
    assert sent == [None, "priority", "priority", "flex", None]
    usages = [request.usage for request in in_order(logged(quick), Request)]
    assert ["priority" if usage.fast else usage.tier or None for usage in usages] == sent


def test_a_review_is_a_prompt_and_the_last_rename_is_the_title(quick):
    review = {"target": {"type": "custom", "instructions": "Check the marzipan"}}
    renames = [("thread/name/set", {"name": name}) for name in ("Cart", "Totals", "Cart")]
    in_an_editor(quick, turn("Go"), ("review/start", review), *renames)
    quick.run("import")
    assert [each["title"] for each in quick.json("sessions")["sessions"]] == ["Cart"]
    assert [hit["kind"] for hit in quick.json("search", "marzipan")["hits"]] == ["prompt"]
