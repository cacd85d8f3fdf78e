"""What was billed outside the transcript. A story's request is 100 tokens in and 10 out."""

import itertools
import random

import pytest
from ctxstats.core.config import Config, ModelPrice
from ctxstats.signals.analysis.completeness import gaps
from ctxstats.signals.compute import compute_overview
from ctxstats.signals.declare import Analysis
from ctxstats.signals.session import Session
from recording import QuickHome, write
from story import START, Story, usage

COST, UNLOGGED, CLIENT = (f"usage.{kind}_cost_usd" for kind in ("api", "unlogged", "client"))
REQUEST = 0.00045
SEARCH = 0.01 + 10 * REQUEST


def used(requests, searches=0, usd=None):
    """The client's count of so many requests. A search is a fee, and ten requests' tokens."""
    size = requests + 10 * searches
    return {
        "inputTokens": 100 * size,
        "outputTokens": 10 * size,
        "webSearchRequests": searches,
        "costUSD": requests * REQUEST + searches * SEARCH if usd is None else usd,
    }


def costs(story):
    return story.value(COST), story.value(UNLOGGED), gaps(story.analysis())


def expect(total, unlogged, *reasons):
    return pytest.approx(total), unlogged and pytest.approx(unlogged), list(reasons)


def test_the_difference_from_the_clients_total_is_added_and_is_no_request(story):
    story.prompt().search().reply().client_total(sonnet=used(2, searches=1))
    assert costs(story) == expect(2 * REQUEST + SEARCH, SEARCH)
    assert story.value("usage.input_tokens") == 1_200
    assert compute_overview(story.analysis()).requests == 2
    assert (story.reading(COST).reason, story.reading(CLIENT).reason) == (None, None)


@pytest.mark.parametrize("field", ["startTime", "totalCostUSD"])
def test_a_total_needs_only_its_models(story, field):
    for runs in (1, 2):
        story.prompt().search().client_total(sonnet=used(runs, searches=runs))
        del story.logs[""][-1][field]
    assert costs(story) == expect(2 * (REQUEST + SEARCH), 2 * SEARCH)


def test_without_the_clients_total_a_search_costs_its_fee_at_least(story):
    assert costs(story.prompt().search(3)) == expect(REQUEST + 0.03, 0.03, "unlogged_request")
    assert story.reading(COST).is_lower_bound


def test_an_old_client_lists_its_searches_and_gives_no_count(story):
    story.search().logs[""][-1]["toolUseResult"] = {"results": ["Well", {}, "and", {}]}
    assert story.value(UNLOGGED) == pytest.approx(0.02)


def test_a_subagents_greps_are_no_web_searches(story):
    story.call("Agent", {}).logs[""][-1]["toolUseResult"] = {"searchCount": 9}
    assert costs(story) == expect(REQUEST, None)


def test_a_resume_goes_on_with_the_clients_count(story):
    story.prompt().search().client_total(sonnet=used(1, searches=1))
    story.prompt().search().client_total(sonnet=used(2, searches=2))
    assert costs(story) == expect(2 * (REQUEST + SEARCH), 2 * SEARCH)

    story.prompt().search()
    fee = 2 * SEARCH + 0.01
    assert costs(story) == expect(3 * REQUEST + fee, fee, "unlogged_request")
    assert "before 1 " in story.reading(CLIENT).reason


def test_a_subagent_that_outlasts_the_main_thread_is_counted_once(story):
    story.prompt().reply()
    with story.subagent():
        story.wait(600).reply()
    story.client_total(sonnet=used(2)).wait(60).prompt().reply().client_total(sonnet=used(3))
    assert costs(story) == expect(3 * REQUEST, 0)


def test_a_count_that_began_again_is_compared_with_what_came_after(story):
    for _ in range(30):
        story.prompt().reply()
    restart = story.wait(60).now
    story.prompt().search().client_total(restart, sonnet=used(1, searches=1))
    assert costs(story) == expect(31 * REQUEST + SEARCH, SEARCH)
    assert "as after a crash" in story.reading(CLIENT).reason


def test_requests_that_the_client_forgot_are_kept_and_leave_the_run_a_lower_bound(story):
    story.prompt().reply().client_total(sonnet=used(1))
    for _ in range(30):
        story.prompt().reply()
    story.prompt().search().client_total(sonnet=used(2, searches=1))
    assert costs(story) == expect(32 * REQUEST + 0.01, 0.01, "unlogged_request")


def test_a_small_run_before_a_crash_is_not_taken_off_the_unlogged_requests(story):
    restart = story.prompt().reply().wait(60).now
    story.prompt().search().client_total(restart, sonnet=used(1, searches=1))
    assert costs(story) == expect(2 * REQUEST + SEARCH, SEARCH)


def test_a_request_that_only_the_next_total_holds_is_counted_once(story):
    story.prompt().reply().reply().client_total(sonnet=used(1))
    story.prompt().search().client_total(sonnet=used(3, searches=1))
    assert costs(story) == expect(3 * REQUEST + SEARCH, SEARCH)


def test_a_second_terminal_counts_from_zero_while_the_first_goes_on(story):
    opened = story.prompt().search().reply().wait(60).now
    story.prompt().reply().client_total(opened, sonnet=used(2))
    story.prompt().reply().client_total(sonnet=used(3, searches=1))
    assert costs(story) == expect(5 * REQUEST + SEARCH, REQUEST + SEARCH)


def test_two_terminals_go_on_from_the_same_total(story):
    story.prompt().search().client_total(sonnet=used(1, searches=1))
    story.prompt().search().client_total(sonnet=used(2, searches=2))
    story.prompt().reply().client_total(sonnet=used(2, searches=1))
    assert costs(story) == expect(3 * REQUEST + 2 * SEARCH, 2 * SEARCH)


@pytest.mark.parametrize("asked_for", ["claude-sonnet-4-5[1m]", "a-gateways-alias"])
def test_a_model_under_two_names_is_counted_once(story, asked_for):
    story.model = "claude-sonnet-4-5-20250929"
    title = {"inputTokens": 50, "outputTokens": 5, "costUSD": 0.000075}
    story.reply().client_total(**{asked_for: used(1), "claude-haiku-4-5": title})
    assert costs(story) == expect(REQUEST + 0.000075, 0.000075)


def test_many_small_requests_do_not_add_up_to_a_long_contexts_price(story):
    story.reply().client_total(sonnet=used(5_001))
    assert story.value(UNLOGGED) == pytest.approx(5_000 * REQUEST)


def test_one_long_request_has_the_price_that_the_client_gave_it(story):
    long = {"inputTokens": 300_100, "outputTokens": 10, "costUSD": REQUEST + 1.8}
    assert story.reply().client_total(sonnet=long).value(UNLOGGED) == pytest.approx(1.8)


def test_another_price_is_no_unlogged_request(story):
    story.reply().client_total(sonnet=used(1, usd=5))
    assert costs(story) == expect(REQUEST, 0)
    assert "differently" in story.reading(CLIENT).reason


def test_the_users_prices_hold_for_unlogged_tokens_too():
    story = Story(config=Config(prices={"claude-sonnet-4-5": ModelPrice(input=1, output=0)}))
    story.reply().client_total(sonnet=used(3))
    assert costs(story) == expect(0.0003, 0.0002)
    assert "own prices" in story.reading(CLIENT).reason


def test_the_clients_guess_for_an_unknown_model_is_not_taken(story):
    story.reply().client_total(sonnet=used(1), house=used(1, usd=9))
    assert costs(story) == expect(REQUEST, None, "unpriced")
    assert "No price for house" in story.reading(CLIENT).reason


def never_final(story):
    with story.subagent():
        story.reply(output=1).logs["a1"][-1]["message"]["stop_reason"] = None


def lost_subagent(story):
    story.call("Agent", {}).logs[""][-1]["toolUseResult"] = {"agentId": "gone"}


@pytest.mark.parametrize(
    ("happen", "reason"),
    [
        (never_final, "usage_not_final"),
        (lost_subagent, "no_log"),
        (Story.compact, "unlogged_compaction"),
        (lambda story: story.call("WebFetch", {"url": "https://example.com"}), "unlogged_request"),
    ],
)
def test_a_gap_makes_a_lower_bound_until_the_clients_total_fills_it(story, happen, reason):
    happen(story.prompt().reply())
    assert gaps(story.analysis()) == [reason]
    assert (
        story.reading(COST).is_lower_bound and story.reading("usage.output_tokens").is_lower_bound
    )

    story.client_total(sonnet=used(9))
    assert (story.value(COST), story.reading(COST).reason) == (pytest.approx(9 * REQUEST), None)


def test_a_reply_is_final_once_any_of_its_lines_is(story):
    for reason in (None, "end_turn"):
        story.assistant(message="msg_1").logs[""][-1]["message"]["stop_reason"] = reason
    assert gaps(story.analysis()) == []


def test_a_compaction_with_its_request_is_no_gap(story):
    with story.prompt().reply().subagent("acompact-1"):
        story.reply()
    assert gaps(story.compact().analysis()) == []
    assert gaps(story.compact().analysis()) == ["unlogged_compaction"]


def test_turns_that_only_the_hook_saw_make_a_lower_bound(story):
    story.hook("UserPromptSubmit", prompt="Go").hook("Stop")
    assert gaps(story.analysis(after=0)) == []
    assert "no log" in story.reason(COST)

    assert costs(story.wait(600).prompt().reply()) == expect(REQUEST, None, "no_log")


def test_the_result_is_the_same_in_any_order_and_when_asked_after_every_event(story):
    story.prompt().search().compact().reply()
    never_final(story)
    story.client_total(sonnet=used(4, searches=1)).prompt().search().reply()
    story.client_total(sonnet=used(6, searches=2)).prompt().search()
    events, whole = story.events(), compute_overview(story.analysis())
    assert whole.cost_usd == pytest.approx(7 * REQUEST + 2 * SEARCH + 0.01)
    for seed in range(20):
        session = Session(story.id, story.setup.signal_config)
        for event in random.Random(seed).sample(events, len(events)):
            session.apply([event])
            row = compute_overview(Analysis(session, story.now + 60))
        assert (row.cost_usd, row.gaps) == (whole.cost_usd, "unlogged_request")


def attempt(kind, model, output):
    return {"type": kind, "model": model, "input_tokens": 100_000, "output_tokens": output}


@pytest.mark.parametrize("named", ["claude-opus-4-6", "claude-haiku-4-5"])
@pytest.mark.parametrize(("declined_after", "usd"), [(200, 0.505 + 0.105), (0, 0.105)])
def test_each_attempt_of_a_fallback_is_billed_at_its_own_model(story, named, declined_after, usd):
    story.model = named
    attempts = [
        attempt("message", "claude-opus-4-6", declined_after),
        attempt("fallback_message", "claude-haiku-4-5", 1_000),
    ]
    for _ in range(2):
        story.assistant(message="msg_1", tokens=usage(100_000, 1_000, iterations=attempts))
    assert story.value(COST) == pytest.approx(usd)


def test_a_compaction_by_the_server_is_billed_beside_the_reply(story):
    steps = [attempt("compaction", None, 1_000), {"type": "message", **usage()}]
    assert story.reply(iterations=steps).value(COST) == pytest.approx(0.315 + REQUEST)


@pytest.mark.parametrize(
    ("first", "last"), [("message", "fallback_message"), ("compaction", "message")]
)
@pytest.mark.parametrize("is_in_total", [True, False])
def test_the_servers_own_steps_count_once_if_the_client_counts_them_or_not(
    story, first, last, is_in_total
):
    steps = [attempt(first, "claude-haiku-4-5", 1_000), {"type": last, **usage()}]
    counted = {
        "claude-haiku-4-5": {"inputTokens": 100_000, "outputTokens": 1_000, "costUSD": 0.105}
    }
    story.prompt().search().reply(iterations=steps)
    story.client_total(sonnet=used(2, searches=1), **(counted if is_in_total else {}))
    assert costs(story) == expect(0.105 + 2 * REQUEST + SEARCH, SEARCH)


def test_any_number_of_nested_subagents_interleave_and_each_request_counts_once(history):
    history.prompt()
    for part, agent in itertools.product(range(3), range(300)):
        line = {"isSidechain": True, "uuid": f"{agent}-{part}", "parentUuid": f"{agent}-{part - 1}"}
        history.assistant(message=f"msg_{agent}", **line)
        if part:
            del history.logs[""][-1]["requestId"]
    session = history.analysis().session
    assert compute_overview(history.analysis()).requests == 300
    assert {line.agent for line in session.request("msg_7").lines} == {"7-0"}


class TestForks:
    @pytest.fixture
    def unlogged(self, tmp_path):
        """Each session's unlogged cost, which no order of reading may change."""

        def in_every_order(*stories):
            answers = []
            for number, order in enumerate(itertools.permutations(stories)):
                self.home = home = QuickHome(tmp_path / str(number))
                for file in write(home, *order):
                    home.run("import", file)
                shown = (home.json("show", each.id)["signals"][UNLOGGED] for each in stories)
                answers.append([each["value"] and round(each["value"], 6) for each in shown])
            assert answers == answers[:1] * len(answers)
            return answers[0]

        return in_every_order

    @pytest.fixture
    def parent(self):
        story = Story(live=False).prompt().search().reply()
        return story.client_total(sonnet=used(2, searches=1))

    def fork_of(self, parent):
        fork = parent.fork()
        for line in fork.logs[""]:
            if line["type"] == "assistant":
                line.setdefault("requestSessionId", parent.id)
        return fork.prompt().search()

    def test_a_fork_is_not_charged_what_it_inherited(self, unlogged, parent):
        fork = self.fork_of(parent).client_total(sonnet=used(3, searches=2))
        next_fork = self.fork_of(fork).client_total(sonnet=used(4, searches=3))
        parent.wait(3600).prompt().reply().client_total(sonnet=used(3, searches=1))

        assert unlogged(parent, fork, next_fork) == [round(SEARCH, 6)] * 3
        reason = self.home.json("show", fork.id)["signals"][CLIENT]["reason"]
        assert "$0.02" in reason

    def test_a_fork_is_recomputed_when_its_parents_total_is_read(self, quick, parent):
        fork = self.fork_of(parent).client_total(sonnet=used(3, searches=2))
        total = parent.logs[""].pop()
        quick.run("import", *write(quick, parent, fork))
        assert quick.json("usage")["totals"]["lower_bound"]

        parent.logs[""].append(total)
        quick.run("import", *write(quick, parent))
        totals = quick.json("usage")["totals"]
        assert (totals["unlogged_usd"], totals["lower_bound"]) == (pytest.approx(2 * SEARCH), False)

    def test_a_branch_counts_from_zero(self, unlogged, parent):
        branch = self.fork_of(parent).client_total(START + 30, sonnet=used(1, searches=1))
        assert unlogged(parent, branch) == [round(SEARCH, 6)] * 2

    def test_with_its_parent_gone_a_forks_total_is_not_used(self, unlogged, parent):
        fork = self.fork_of(parent).client_total(sonnet=used(3, searches=2))
        assert unlogged(fork) == [0.02]
        signals = self.home.json("show", fork.id)["signals"]
        assert "unknown amount" in signals[CLIENT]["reason"]
        assert signals[COST]["reason"].startswith("A lower bound")

    def test_with_its_parent_gone_a_fork_does_not_go_on_from_its_grandparent(
        self, unlogged, parent
    ):
        gone = self.fork_of(parent).client_total(sonnet=used(3, searches=2))
        fork = self.fork_of(gone).client_total(sonnet=used(4, searches=3))
        assert unlogged(parent, fork) == [round(SEARCH, 6), 0.02]
