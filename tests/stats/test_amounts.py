import pytest
from ctxstats.core.config import Config
from ctxstats.events.profile import Profiles
from ctxstats.settings.loading import Settings
from ctxstats.sharing.summary import shared_summary
from ctxstats.signals.catalogue import SIGNALS
from ctxstats.signals.compute import compute_report
from ctxstats.stats.amounts import READING_IDS, amounts_of, with_amounts
from ctxstats.stats.pairs import pair_signals
from ctxstats.stats.results import BASELINE, Run
from ctxstats.views.signal_text import format_reading
from story import Story

COST = "derived.cost_per_task_delta"
OUTCOME = "derived.session_outcome"


def run_of(*stories, arm="terse", passed=True):
    run = Run(task="cart", arm=arm, repeat=1, passed=passed, attempts=len(stories))
    return with_amounts(run, [story.analysis() for story in stories])


def test_attempts_add_up_and_their_rates_are_pooled():
    failed = Story().prompt().bash("make", exit_code=1)
    second = Story().prompt().bash("ls").bash("pwd").edit("cart.py")
    run = run_of(failed, second)
    assert (run.prompts, run.tool_calls, run.model) == (2, 4, "claude-sonnet-4-5")
    assert run.readings["usage.api_cost_usd"] == pytest.approx(4 * 0.00045)
    assert run.readings["derived.tool_error_rate"] == 1 / 4
    assert run.readings["waste.avoidable_tokens.low"] == 0
    assert "usage.reasoning_tokens" not in run.readings
    assert set(run.readings) < set(READING_IDS)
    assert run.first_edit_seconds > run_of(second).first_edit_seconds > 0
    assert run_of(failed).first_edit_seconds is None


def test_a_retry_in_the_same_session_is_one_sessions_cost(story):
    resumed = with_amounts(
        Run(task="cart", arm="a", repeat=1, passed=True, attempts=2),
        [story.reply().reply().analysis()],
    )
    signals = pair_signals(resumed, run_of(Story().reply(), Story().reply(), arm=BASELINE))
    assert (signals[COST], signals["derived.per_session_cost_delta"]) == (0, 0.00045)


def test_a_stored_session_gives_the_same_amounts(story):
    story.prompt().bash("make", exit_code=1).ctx("search", "## q\nfound").reply()
    assert amounts_of(compute_report(story.analysis())) == run_of(story).readings


def test_a_floor_does_not_pass_for_the_cost():
    mixed, unpriced = Story().reply(), Story()
    mixed.model = unpriced.model = "mystery"
    for stories in ([mixed.reply()], [Story().reply(), unpriced.reply()]):
        readings = run_of(*stories).readings
        assert "usage.api_cost_usd" not in readings
        assert readings["usage.output_tokens"] == 20


def test_an_attempt_that_never_reached_the_model_adds_nothing():
    assert run_of(Story().prompt(), Story().reply()).readings["usage.output_tokens"] == 10


def test_the_plugins_own_model_is_on_its_arms_bill(story):
    story.reply().report("usage", model="claude-sonnet-4-5", input_tokens=1000)
    baseline = run_of(Story().reply(), arm=BASELINE)
    signals = pair_signals(run_of(story), baseline)
    assert signals[COST] == pytest.approx(0.003)
    assert signals["derived.tokens_per_task_delta"] == 1000
    story.report("usage", model="mystery", input_tokens=1)
    assert pair_signals(run_of(story), baseline)[COST] is None


def test_a_helper_session_is_the_plugins_and_no_attempt(story, tmp_path):
    (tmp_path / "notes.toml").write_text('name = "notes"\nhelpers.prompt = "^Observe:"')
    helper = Story().prompt("Observe: a call").reply()
    helper.setup = Settings(Config(), Profiles.load(tmp_path))
    run = run_of(story.prompt().reply(), helper)
    assert (run.prompts, run.readings["usage.output_tokens"]) == (1, 10)
    assert (run.plugin_tokens, run.plugin_usd) == pytest.approx((110, 0.00045))


def test_a_pair_gives_no_saving_unless_both_pass():
    baseline = run_of(Story().reply().reply(), arm=BASELINE)
    signals = pair_signals(run_of(Story().reply(), passed=False), baseline)
    compared = {name for name, signal in SIGNALS.items() if signal.compares}
    assert set(signals) == compared - {"derived.handoff_success"}
    assert (signals[COST], signals[OUTCOME]) == (None, "regressed")
    assert signals["derived.resolve_rate_delta"] == -1
    baseline.outside_failure = "login"
    assert set(pair_signals(run_of(Story().reply()), baseline).values()) == {None}


def test_half_of_a_pair_shows_and_shares_its_comparison(story):
    signals = pair_signals(run_of(story.reply()), run_of(Story().reply().reply(), arm=BASELINE))
    story.report("task", "bench", pair={k: v for k, v in signals.items() if v is not None})
    reading = story.reading(COST)
    assert (reading.basis, "one benchmark pair" in reading.reason) == ("reported", True)
    assert format_reading(SIGNALS[COST], reading) == "-0.00045"
    assert "gave none" in story.reason("derived.verification_pass_delta")
    shared = shared_summary(compute_report(story.analysis()), "session-1").signals
    assert (shared[OUTCOME].value, shared["harness.pass_at_1"].value) == ("neutral", 1)


def test_a_pairs_value_of_the_wrong_type_is_ignored(story):
    wrong = {COST: "cheap", OUTCOME: "my secret", "harness.pass_at_1": 7}
    story.report("task", "bench", pair=wrong)
    assert [story.value(name) for name in wrong] == [None] * 3
