"""Usage limits and the overview's tip, from the clients' reports to the screen."""

import re
import time

import pytest
from ctxstats.events.types import LimitSeen
from ctxstats.signals.usage_limits import LimitSample, limits_from_samples
from recording import ask, imported
from rollout import Rollout, collect
from status import told_of_limit
from story import START, Story

NOW = 1_800_000_000


def seen(minutes_ago, percent, session=1, resets_in=7200):
    at = NOW - 60 * minutes_ago
    return LimitSample(at, session, "claude-code", "", 300, percent / 100, NOW + resets_in)


def limit(*samples):
    [only] = limits_from_samples(samples, NOW)
    return only


def test_the_pace_comes_from_the_last_fifth_of_the_window():
    found = limit(seen(170, 1), seen(30, 40), seen(0, 60))
    assert (found.used, found.per_hour) == (0.6, 0.4)
    assert found.full_at == pytest.approx(NOW + 3600, abs=1)


def test_a_pace_that_outlasts_the_window_gives_no_time():
    found = limit(seen(30, 10), seen(0, 15))
    assert (found.per_hour, found.full_at) == (0.1, None)


@pytest.mark.parametrize("earlier", [[], [seen(1, 40)], [seen(30, 59)], [seen(90, 10)]])
def test_too_few_samples_give_no_pace(earlier):
    found = limit(*earlier, seen(0, 60))
    assert (found.per_hour, found.full_at) == (None, None)


def test_a_window_that_has_reset_is_gone():
    assert limits_from_samples([seen(30, 90, resets_in=-1)], NOW) == []


def test_an_idle_sessions_old_share_is_not_believed_but_a_real_fall_is():
    assert limit(seen(9, 60), seen(1, 20, session=2)).used == 0.6
    assert limit(seen(9, 60), seen(1, 2)).used == 0.02


def test_codex_tells_its_limits_and_an_odd_shape_costs_nothing():
    rollout = Rollout().prompt("go")
    window = {"used_percent": 68.0, "window_minutes": 10080, "resets_at": rollout.now + 500}
    for limits in ({"primary": window}, {"primary": window}, {"primary": "soon"}, None):
        rollout.event("token_count", info=None, rate_limits=limits)
    collector = collect(rollout)
    found = {e.id: e for _, e in collector.events if isinstance(e, LimitSeen)}
    assert [(e.client, e.window_minutes, e.used) for e in found.values()] == [
        ("codex", 10080, 0.68)
    ]
    assert collector.problems == []


@pytest.mark.parametrize(
    "wrong",
    [
        {"used_percent": 1_799_034_907},
        {"used_percent": 500},
        {"used_percent": -3},
        {"used_percent": float("nan")},
        {"window_minutes": 1_799_034_907},
        {"window_minutes": -300},
        {"resets_at": 9_999_999_999},
        {"resets_at": NOW},
        {"resets_at": 1},
    ],
)
def test_a_limit_that_cannot_be_true_is_left_out_and_the_other_stays(wrong):
    rollout = Rollout().prompt("go")
    window = {"used_percent": 103, "window_minutes": 300, "resets_at": rollout.now + 500}
    limits = {"primary": window | wrong, "secondary": window | {"window_minutes": 10080}}
    rollout.event("token_count", info=None, rate_limits=limits)
    found = [e for _, e in collect(rollout).events if isinstance(e, LimitSeen)]
    assert [(e.window_minutes, e.used) for e in found] == [(10080, 1.03)]


@pytest.mark.parametrize(("size", "kept"), [(200_000, 200_000), (1, None), (2_000, None)])
def test_a_context_window_that_cannot_be_true_is_left_out(story, size, kept):
    story.prompt().reply(input=50_000).hook("Stop", context_window={"context_window_size": size})
    assert story.analysis().session.info.context_window == kept


@pytest.mark.parametrize("day", ["1970-01-21", "2001-01-01", "2106-02-07", "2286-11-20"])
def test_a_time_that_cannot_be_true_does_not_date_the_session(history, day):
    history.prompt().reply().reply()
    history.logs[""][1]["timestamp"] = f"{day}T10:00:00Z"
    info = history.analysis().session.info
    assert START <= info.started_at <= info.last_at <= history.now


def test_the_overview_and_usage_show_the_limit_and_who_spent_in_it(quick):
    now = time.time()
    before = Story("before-window", live=False, at=now - 5 * 3600).prompt().reply(output=900_000)
    small = Story("small-one", live=False, at=now - 900).prompt().reply(output=10_000)
    large = Story("large-one", live=False, at=now - 900).prompt("Port it").reply(output=100_000)
    imported(quick, before, small, large)
    assert ask(quick, "usage")["limits"] == []
    told_of_limit(quick, large.id, 40, now + 7200, age=1800)
    told_of_limit(quick, "status-line-only", 62, now + 7200)

    [found] = ask(quick, "usage")["limits"]
    assert (found["used"], found["window_minutes"], found["reason"]) == (0.62, 300, None)
    assert [session["id"] for session in found["sessions"]] == ["large-one", "small-one"]
    assert ask(quick)["limits"][0]["used"] == 0.62
    assert len(ask(quick, "sessions")["sessions"]) == 3
    reset = time.strftime("%H:%M", time.gmtime(now + 7200))
    overview, usage = quick.run().stdout, quick.run("usage").stdout
    for screen in (overview, usage):
        assert re.search(rf"LIMIT +62% .*5 h.*{reset}.*~\d", screen)
    assert "large-on $1.50 · small-on $0.15" in overview
    assert "large-on    $1.50  Port it" in usage
    assert "TIP" not in overview


def test_the_tip_names_the_costliest_finding_of_the_week(quick):
    story = Story("looping", live=False, at=time.time() - 900).prompt()
    for _ in range(3):
        story.bash("make", exit_code=2, tokens={"input_tokens": 9, "output_tokens": 10_000})
    imported(quick, story)
    assert re.search(r"TIP +make .*3 times.*~\$0\.30", quick.run().stdout)
    assert ask(quick)["look"]["command"] == "ctx-stats explain derived.error_loop_detected looping"


def test_the_tip_names_a_server_that_many_sessions_load_and_none_uses(quick):
    def session():
        tools = [f"mcp__github__do_the_thing_number_{number}" for number in range(900)]
        story = Story(live=False, at=time.time() - 900).offer(*tools)
        return story.prompt().reply(input=20_000)

    imported(quick, session(), session(), session())
    assert re.search(r"TIP +github .*3 sessions.*~\$", quick.run().stdout)
