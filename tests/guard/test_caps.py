"""Each cap stops a session, `guard allow` lets it go on, and the guard then still guards."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from guarding import GuardedSession, replace_server
from recording import ask
from rig import wait_until
from status import told_of_limit


def standing(home, session):
    return next(
        each for each in home.json("guard", "status")["sessions"] if each["id"] == session.id
    )


def test_the_cost_cap_counts_subagents_and_stops_every_agent(home, guarded):
    session = guarded("--max-cost", "3")
    assert [session.prompt(), session.request(1.5)] == [{}, {}]

    stop = session.request(1.8, agent="a1")

    assert stop["continue"] is False
    assert "cost $3.30, and its cap is $3.00" in stop["stopReason"]
    assert f"ctx-stats guard allow {session.id[:8]}" in stop["stopReason"]
    assert session.request(0) == stop
    assert session.prompt("<task-notification>done</task-notification>") == stop
    assert session.prompt() == {"decision": "block", "reason": stop["stopReason"]}
    assert session.hook("Stop", stop_hook_active=True) == stop
    assert session.hook("Stop", stop_hook_active=False) == {}
    assert GuardedSession(home).prompt() == {}


def test_allow_grants_the_cap_again_and_only_after_a_stop(home, guarded):
    session = guarded("--max-cost", "3")
    session.prompt()
    session.log_reply(4.5)
    assert wait_until(lambda: standing(home, session)["cost_usd"] == 4.5)
    assert "nothing was changed" in home.run("guard", "allow", session.id[:4]).stdout
    assert session.batch()["continue"] is False
    assert standing(home, session)["stopped_by"] == ["cost"]

    assert "$7.50" in home.run("guard", "allow").stdout

    assert [session.prompt(), session.request(1.5)] == [{}, {}]
    session.log_reply(1.5)
    assert "cost $7.50, and its cap is $7.50" in session.prompt()["reason"]


def test_a_stop_can_be_lifted_after_a_resume_on_another_day(home, guarded):
    session = guarded("--max-cost", "3")
    assert session.request(4.5)["continue"] is False
    replace_server(home)
    session.hook("SessionStart", source="resume")

    assert "$7.50" in home.run("guard", "allow", session.id).stdout
    assert session.prompt() == {}


def test_a_script_is_told_of_its_stop_as_it_ends_unless_it_went_on(home, guarded):
    script, watched = guarded("--max-cost", "3", attended=False), GuardedSession(home)
    stop = script.request(4.5)
    assert watched.request(4.5)["continue"] is False

    assert [script.end(), script.end(), watched.end()] == [
        (1, stop["stopReason"]),
        (0, ""),
        (0, ""),
    ]

    assert script.request(0) == stop
    home.run("guard", "allow", script.id)
    assert (script.prompt(), script.end()) == ({}, (0, ""))


def test_one_cap_can_be_dropped(home, guarded):
    session = guarded("--max-cost", "3", "--max-subagents", "0")
    assert session.request(6)["continue"] is False
    home.run("guard", "enable", "--max-cost", "off", "--project")
    assert (session.prompt(), session.spawn("a")["continue"]) == ({}, False)
    assert GuardedSession(home, folder=home.path).request(6)["continue"] is False


def test_a_changed_cap_applies_at_once(home, guarded):
    session = guarded("--max-cost", "1000")
    assert session.request(6) == {}
    home.run("guard", "enable", "--max-cost", "3")
    assert "$6.00" in session.prompt()["reason"]
    home.run("guard", "enable", "--max-cost", "9")
    assert session.prompt() == {}


def test_near_the_cap_the_hook_waits_for_a_late_log(home, guarded):
    session = guarded("--max-cost", "3")
    assert [session.prompt(), session.request(0.3), session.batch()] == [{}, {}, {}]

    with ThreadPoolExecutor() as pool:
        second_unlogged = pool.submit(session.batch)
        count = home.paths.guard / f"{session.id}.main.count"
        assert wait_until(lambda: count.read_text() == "3\n")
        session.log_reply(3)

        assert "cost $3.30" in second_unlogged.result()["stopReason"]


def test_far_from_the_cap_a_lease_passes_calls_without_asking(home, guarded):
    # A request costs at most $3.12, so three are spare, and one more may be unlogged.
    session = guarded("--max-cost", "10")
    assert session.request(0.3) == {}
    home.paths.guard_program.write_text("")

    assert [session.batch(output="x" * size) for size in (1, 10, 10_000, 500_000)] == [{}] * 4
    assert "did not answer" in session.batch()["systemMessage"]


def test_a_subagent_past_the_count_is_not_started(home, guarded):
    session = guarded("--max-subagents", "2")
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(session.spawn, "abcd"))

    refused = [each for each in answers if each]
    assert [each["hookSpecificOutput"]["permissionDecision"] for each in refused] == ["deny"] * 2
    assert "2 subagents, and its cap is 2" in refused[0]["stopReason"]
    assert session.request(0.3, agent="a1") == {}

    home.run("guard", "allow")
    assert [bool(session.spawn(call)) for call in "efg"] == [False, False, True]


def test_subagents_that_no_call_started_count_too(guarded):
    session = guarded("--max-subagents", "1")
    assert session.request(0.3, agent="a1") == {}
    assert "2 subagents" in session.request(0.3, agent="a2")["stopReason"]


def test_the_limit_cap_follows_the_status_lines_readings(home, guarded):
    refused = home.run("guard", "enable", "--max-limit", "80", check=False)
    assert (refused.returncode, "install --statusline" in refused.stderr) == (1, True)
    home.run("install", "--statusline")
    session, resets_at = guarded("--max-limit", "80%"), int(time.time()) + 7200

    def at(percent):
        told_of_limit(home, session.id, percent, resets_at)
        ask(home, "sessions")
        return session.prompt().get("reason", "")

    assert at(79) == ""
    assert "5 h usage limit is 81% used, and your cap is 80%" in at(81)
    assert "81%" in GuardedSession(home).prompt()["reason"]
    assert "86%" in home.run("guard", "allow", session.id).stdout
    assert at(85) == ""
    assert "your cap is 86%" in at(86)


@pytest.mark.parametrize("variable", ["ANTHROPIC_API_KEY", "CLAUDE_CODE_USE_BEDROCK"])
def test_a_session_with_a_key_is_held_only_to_its_own_readings(home, guarded, variable):
    home.run("install", "--statusline")
    session, resets_at = guarded("--max-limit", "80"), int(time.time()) + 7200
    told_of_limit(home, session.id, 81, resets_at, age=5)
    ask(home, "sessions")
    session.env[variable] = "0"
    assert "81%" in session.prompt()["reason"]

    session.env[variable] = "1"
    session.hook("SessionStart", source="resume")
    assert (session.prompt(), standing(home, session)["stopped_by"]) == ({}, [])

    # A reading shows that the client ignores the key.
    told_of_limit(home, session.id, 82, resets_at, age=-1)
    ask(home, "sessions")
    session.hook("SessionStart", source="compact")
    replace_server(home)
    assert "82%" in session.prompt()["reason"]


def test_an_unpriced_model_is_named_once_and_makes_the_cost_a_lower_bound(home, guarded):
    session = guarded("--max-cost", "3")
    session.model = "house-model"
    assert "house-model has no price" in session.request(300)["systemMessage"]
    assert session.prompt() == {}
    assert standing(home, session)["cost_usd"] is None

    session.model = "claude-sonnet-4-5"
    assert "cost at least $3.00" in session.request(3)["stopReason"]
    assert standing(home, session)["lower_bound"] is True


def test_your_own_prices_apply_to_a_running_session(home, guarded):
    session = guarded("--max-cost", "3")
    assert session.request(1.5) == {}
    home.paths.config.parent.mkdir(parents=True)
    home.paths.config.write_text('[prices."claude-sonnet-4-5"]\ninput = 3\noutput = 150\n')
    assert "cost $15.00" in session.prompt()["reason"]


def test_a_projects_caps_replace_the_users(home, guarded):
    inside = guarded("--max-cost", "3", "--project")
    outside = GuardedSession(home, folder=home.path)
    assert [bool(each.request(6)) for each in (inside, outside)] == [True, False]

    home.run("guard", "enable", "--max-cost", "9")
    assert [bool(each.prompt()) for each in (inside, outside)] == [True, False]

    home.run("guard", "disable", "--project")
    assert inside.prompt() == {}


def test_a_variable_leaves_one_session_unguarded(guarded):
    session = guarded("--max-cost", "3")
    session.env["CTX_STATS_GUARD"] = "off"
    assert session.request(6) == {}


def test_forgetting_a_session_leaves_nothing_of_it_with_the_guard(home, guarded):
    kept, session = guarded("--max-cost", "3"), GuardedSession(home)
    for each in (kept, session):
        each.prompt()
        each.request(1)
    home.run("import")
    home.run("store", "forget", session.id, "--yes")

    session.log_reply(1.5)
    # After two changes to the other session, the server has made a whole round.
    kept.log_reply(1.5)
    assert wait_until(lambda: round(standing(home, kept)["cost_usd"], 2) == 2.5)
    kept.log_reply(1.5)
    assert wait_until(lambda: round(standing(home, kept)["cost_usd"], 2) == 4)
    assert list(home.paths.guard.glob(f"{session.id}*")) == []

    assert "cost $4.00" in session.request(1.5)["stopReason"]
