"""The size of the context window comes from the client, or is unknown."""

import time

import pytest
from ctxstats.signals.compute import compute_overview
from rollout import Rollout, session_of
from story import Story


def report_window(story, size):
    return story.wait(60).hook("Stop", context_window={"context_window_size": size})


def test_the_latest_size_that_a_hook_reported_counts(story):
    report_window(
        report_window(report_window(story.reply(input=50_000), 200_000), 1_000_000), 200_000
    )
    session = compute_overview(story.analysis())
    assert (session.context_window, session.context_share) == (200_000, 0.25)


def test_a_subagents_window_is_not_the_sessions(story):
    with story.reply().subagent():
        report_window(story, 100_000)
    assert compute_overview(story.analysis()).context_share is None


@pytest.mark.parametrize("size", [0, -1, "big", True, None, 10**30])
def test_a_senseless_size_is_unknown_and_costs_nothing_else(story, size):
    session = compute_overview(report_window(story, size).analysis())
    assert (session.context_window, session.state) == (None, "idle")


def test_codex_reports_it_with_its_counts():
    rollout = Rollout().prompt("Hi").say("Hello").bill()
    rollout.lines[-1]["payload"]["info"]["model_context_window"] = 258_400
    assert session_of(rollout).info.context_window == 258_400


def test_the_overview_shows_the_share_or_else_the_tokens(quick):
    report_window(Story(at=time.time() - 90).prompt("Sized").reply(input=122_000), 200_000).spool(
        quick
    )
    Story(at=time.time() - 90).prompt("Unsized").reply(input=59_000).spool(quick)
    lines = quick.run().stdout.splitlines()
    sized, unsized = (next(each for each in lines if name in each) for name in ("Sized", "Unsized"))
    assert (" 61% " in sized, " 59k " in unsized) == (True, True)
