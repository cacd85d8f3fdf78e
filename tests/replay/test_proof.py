"""`fix list` shows what a fix has saved by the bills since, and nothing if they show nothing."""

import json
import time

import pytest
from recording import ask, imported
from replaying import READ, WRITE, WRITE_1H, billed, growing, short, turn, with_server
from story import START, Story

HOURS = 7_200


def apply(home, change):
    servers = {name: {"command": "x"} for name in ("tracker", "wiki")}
    (home.project / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    home.run("fix", "apply", change, "--yes", "--no-check")
    return time.time() + 1


def proof(home):
    return ask(home, "fix", "list")["fixes"][0]["proof"]


@pytest.fixture
def removed(quick):
    imported(quick, *(short(START + HOURS * n, "tracker", cwd=quick.project) for n in range(3)))
    return apply(quick, "no-server:tracker")


def test_a_removal_is_measured_in_the_billed_size_of_first_requests(quick, removed):
    imported(quick, *(short(removed + 400 * n, cwd=quick.project) for n in range(2)))
    assert (proof(quick)["status"], proof(quick)["saved_usd"]) == ("too_soon", None)
    assert "Too soon" in quick.run("fix", "list").stdout

    imported(quick, short(removed + 800, cwd=quick.project), short(removed, cwd="/code/other"))
    found = proof(quick)
    assert (found["status"], found["sessions"]) == ("saved", 3)
    assert found["saved_usd"] == pytest.approx(3 * 4_000 * (WRITE + 2 * READ), rel=0.01)
    assert 0 < found["low_usd"] < found["saved_usd"] < found["high_usd"]
    assert found["predicted_usd"] == pytest.approx(found["saved_usd"], rel=0.2)
    assert " tokens smaller" in quick.run("fix", "list").stdout


def test_two_removals_at_once_share_the_fall_by_their_sizes(quick):
    def both(at):
        story = with_server(Story(live=False, at=at, cwd=quick.project).metered(), "wiki", 1_000)
        return with_server(story).prompt("Go").bash("ls").bash("pwd").reply()

    imported(quick, *(both(START + HOURS * n) for n in range(3)))
    apply(quick, "no-server:tracker")
    now = apply(quick, "no-server:wiki")
    imported(quick, *(short(now + 400 * n, cwd=quick.project) for n in range(3)))
    saved = [fix["proof"]["saved_usd"] for fix in ask(quick, "fix", "list")["fixes"]]
    assert saved == pytest.approx([3 * n * (WRITE + 2 * READ) for n in (1_000, 4_000)], rel=0.02)


def test_each_type_of_subagent_is_set_against_the_model_that_it_had(quick):
    def session(at, **models):
        story = turn(Story(live=False, at=at, cwd=quick.project), 0, 10_000)
        for name, (kind, model) in models.items():
            story.call("Agent", {"subagent_type": kind}, details={"agentId": name})
            with story.subagent(name):
                story.model = f"claude-{model}-4-5"
                story.assistant({"type": "text", "text": "Ok"}, tokens=billed(0, 100_000, output=0))
        return story

    explore = "Explore", "haiku"
    imported(quick, session(START, a1=explore, a2=explore, a3=("Plan", "opus")))
    now = apply(quick, "subagent-model:claude-sonnet-4-5")
    imported(quick, *(session(now + HOURS * n, a1=("Plan", "sonnet")) for n in range(3)))
    assert proof(quick)["saved_usd"] == pytest.approx(3 * 100_000 * (6.25e-6 - WRITE))


def test_a_removal_that_left_the_requests_as_they_were_saved_nothing(quick, removed):
    imported(quick, *(short(removed + 400 * n, "tracker", cwd=quick.project) for n in range(3)))
    assert (proof(quick)["status"], proof(quick)["saved_usd"]) == ("no_effect", 0)


def test_sessions_that_vary_too_much_prove_nothing_yet(quick, removed):
    sizes = (6_000, 12_000, 20_000)
    stories = (Story(live=False, at=removed + 400, cwd=quick.project) for _ in sizes)
    imported(quick, *(turn(story, 0, size) for story, size in zip(stories, sizes, strict=True)))
    found = proof(quick)
    assert found["status"] == "too_soon"
    assert found["low_usd"] < 0 < found["high_usd"]


def session(home, at, hour, pause=1_200):
    story = turn(Story(live=False, at=at, cwd=home.project), 0, 100_000, hour).wait(pause)
    is_warm = hour or pause < 300
    return turn(story, 100_000 * is_warm, 100 if is_warm else 100_100, hour)


@pytest.mark.parametrize(
    ("hour", "pause", "status", "saved"),
    [
        (True, 1_200, "saved", 200_100 * WRITE - 100_100 * WRITE_1H - 100_000 * READ),
        (True, 10, "cost_more", 100_100 * (WRITE - WRITE_1H)),
        (False, 1_200, "no_effect", 0),
    ],
)
def test_a_cache_is_judged_by_the_pauses_that_came(quick, hour, pause, status, saved):
    imported(quick, session(quick, START, False))
    now = apply(quick, "cache:1h")
    imported(quick, *(session(quick, now + HOURS * n, hour, pause) for n in range(3)))
    found = proof(quick)
    assert (found["status"], found["saved_usd"]) == (status, pytest.approx(3 * saved))


def test_earlier_compactions_are_judged_against_the_same_work_without_them(quick):
    imported(quick, growing(15, cwd=quick.project))
    now = apply(quick, "compact-at:80k")
    imported(quick, *(growing(2, at=now, cwd=quick.project) for _ in range(3)))
    assert proof(quick)["status"] == "too_soon"

    story = growing(7, at=now, cwd=quick.project).compact(preTokens=80_100).prompt("Go")
    for _ in range(20):
        story.bash("ls")
    imported(quick, story)
    found = proof(quick)
    # Twenty requests read 70,000 tokens less. The summary's own request read them once more.
    assert (found["status"], found["saved_usd"]) == (
        "saved",
        pytest.approx(19 * 70_000 * READ, rel=0.05),
    )


def test_a_window_that_contexts_grow_past_had_no_effect(quick):
    now = apply(quick, "compact-at:80k")
    imported(quick, *(growing(15, at=now, cwd=quick.project) for _ in range(3)))
    assert proof(quick)["status"] == "no_effect"
