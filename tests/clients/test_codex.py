"""The real Codex plays a script, and what it logged is imported."""

import pytest
from rig import CodexModel, Tokens, apply_patch, say, shell, step, update_plan
from rollout import as_bytes

pytestmark = pytest.mark.clients

USAGE = Tokens(input=100, cache_read=850, cache_write=50, output=20, reasoning=5)
COUNTS = ("requests", "tool_calls", "compactions", "input", "output", "cache_write", "cache_read")


def totals(home):
    found = home.json("usage")["totals"]
    return [found[name] for name in COUNTS]


def values(home, session, *names):
    signals = home.json("show", session)["signals"]
    return [signals[name]["value"] for name in names]


def write_a_note(home):
    """Returns the thread, and the file that its stream was saved to."""
    (home.project / "AGENTS.md").write_text("Keep prices in cents.")
    script = [
        step(update_plan({"Write the note": "in_progress"})),
        step(apply_patch("*** Add File: note.txt\n+marzipan")),
        step(shell("cat note.txt; exit 3")),
        step(say("Written.")),
    ]
    events = home.codex(CodexModel(script, usage=USAGE), "Write a note")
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
    script = [step(shell("true"), usage=full), step(say("Summary")), step(say("Done."))]
    limit = "--config=model_auto_compact_token_limit=50000"
    thread = quick.codex(CodexModel(script, usage=USAGE), "Begin", limit)[0]["thread_id"]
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
