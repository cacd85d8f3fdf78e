"""What a Codex request is billed beside its tokens: its service tier and its web searches."""

import pytest
from ctxstats.signals.records import Request
from rollout import Rollout, session_of, tokens


def usages(*logs):
    requests = sorted(session_of(*logs).all(Request), key=lambda request: request.position)
    return [request.usage for request in requests]


def tiers(*logs):
    return ["fast" if usage.fast else usage.tier for usage in usages(*logs)]


@pytest.mark.parametrize(
    ("logged", "tier"),
    [("priority", "fast"), ("Fast", "fast"), ("flex", "flex"), ("auto", ""), (7, "")],
)
def test_the_tier_is_read_from_each_line_that_can_have_it(logged, tier):
    logs = [
        Rollout(service_tier=logged).prompt("Go").bill(),
        Rollout().prompt("Go").settings(service_tier=logged).bill(),
        Rollout().line("turn_context", service_tier=logged).bill(),
        Rollout().line("token_usage_record", usage=tokens(), service_tier=logged),
    ]
    assert [tiers(log) for log in logs] == [[tier]] * 4


@pytest.mark.parametrize("off", [{}, {"service_tier": None}, {"service_tier": "default"}])
def test_a_tier_holds_until_it_is_switched_off(off):
    log = Rollout().settings(service_tier="priority").prompt("a").bill().prompt("b").bill()
    assert tiers(log.settings(**off).prompt("c").bill()) == ["fast", "fast", ""]


def test_a_change_in_mid_turn_applies_from_the_next_turn():
    log = Rollout().prompt("Go").shell("ls").settings(service_tier="priority").shell("ls")
    assert tiers(log.prompt("More").shell("ls")) == ["", "", "fast"]


def test_the_tier_on_a_usage_record_is_that_requests_alone():
    log = Rollout().settings(service_tier="priority")
    log.line("token_usage_record", usage=tokens(7), service_tier="default")
    assert tiers(log.bill()) == ["", "fast"]


def test_a_subagent_goes_on_with_the_tier_of_the_history_that_it_was_handed():
    parent = Rollout().settings(service_tier="priority").prompt("Go").shell("ls")
    child = parent.fork(parent_thread_id=parent.id).prompt("Count").shell("ls")
    assert tiers(parent, child) == ["fast", "fast"]


@pytest.mark.parametrize("billed_first", [True, False])
def test_a_search_has_a_fee_and_opening_a_page_has_none(billed_first):
    log = Rollout().bill() if billed_first else Rollout()
    for action in ("search", "open_page", "search", "find_in_page"):
        log.item("web_search_call", status="completed", action={"type": action})
    log.item("web_search_call", status="failed", action={"type": "search"})
    log = log if billed_first else log.bill()
    assert [usage.web_searches for usage in usages(log.prompt("On").say("Yes").bill())] == [2, 0]
