import msgspec
import pytest
from ctxstats.signals.catalogue import SIGNALS
from ctxstats.stats.arms import compare_arms
from ctxstats.stats.results import BASELINE, ArmResult, Run
from ctxstats.stats.verdicts import planned_looks
from msgspec.structs import replace

COST = "derived.cost_per_task_delta"


def runs(arm, costs, task="cart", failing=(), output=100, **more):
    def readings(cost):
        known = {} if cost is None else {"usage.api_cost_usd": cost}
        return known | {"usage.output_tokens": output}

    return [
        Run(task=task, arm=arm, repeat=n, passed=n not in failing, readings=readings(cost), **more)
        for n, cost in enumerate(costs)
    ]


def against(costs, baseline=None, **more):
    return runs(BASELINE, baseline or [1] * len(costs), more.get("task", "cart")) + runs(
        "terse", costs, **more
    )


def judge(*groups, measure="cost"):
    return compare_arms([run for group in groups for run in group], measure)["terse"]


@pytest.mark.parametrize(
    ("costs", "verdict"),
    [
        ([0.7, 0.72, 0.68], "improved"),
        ([0.8, 0.8, 0.8], "improved"),
        ([0.97, 0.97, 0.97], "improved"),
        ([1.3, 1.32, 1.28], "regressed"),
        ([1, 1, 1], "neutral"),
        ([0.999, 0.999, 0.999], "neutral"),
        ([1.001, 1.001, 1.001], "neutral"),
        ([0.99, 1, 1.01], "neutral"),
        ([0.8, 0.95, 0.9], "inconclusive"),
        ([0.5, 0.5], "inconclusive"),
    ],
)
def test_the_verdict_follows_the_interval(costs, verdict):
    assert judge(against(costs)).verdict == verdict


def test_a_saving_is_reported_with_its_interval():
    result = judge(against([0.7, 0.72, 0.68]))
    assert all(figure in result.reason for figure in ("-30.0%", "-35.0% to -25.0%", "3 pairs"))
    assert (result.evidence, result.warnings, result.more_pairs_needed) == ("repeated", [], None)
    assert result.deltas[COST].ci95 == pytest.approx((-0.34968, -0.25032), abs=1e-5)
    assert msgspec.json.decode(msgspec.json.encode(result), type=ArmResult) == result


def test_an_inconclusive_verdict_says_how_many_more_pairs():
    first = judge(against([0.5]))
    assert (first.evidence, first.more_pairs_needed) == ("first pass", 3)
    assert judge(against([0.8, 0.95, 0.9])).more_pairs_needed == 3


def test_a_cheap_arm_that_fails_the_gate_has_regressed():
    result = judge(against([0.1] * 3, failing=(0, 1, 2)))
    assert result.verdict == "regressed"
    assert "gate in 0 of 3" in result.reason
    assert (result.effect.change, result.deltas[COST].mean) == (None, None)
    assert "no saving" in result.deltas["usage.api_cost_usd"].reason
    assert result.outcomes == {"improved": 0, "neutral": 0, "regressed": 3}


def test_one_failure_withholds_credit_and_six_are_a_regression():
    result = judge(against([0.5] * 10, failing=[4]))
    assert (result.verdict, result.counted_pairs) == ("inconclusive", 9)
    assert result.more_pairs_needed == 40
    assert "1 of 10" in result.warnings[0]
    assert judge(against([0.5] * 10, failing=range(6))).verdict == "regressed"


def suite(arm_fails=(), baseline_fails=(), cost=0.5):
    """Ten tasks of four repeats. A failure is a task's number and a repeat."""
    return [
        run
        for task in range(10)
        for arm, fails, usd in ((BASELINE, baseline_fails, 1), ("terse", arm_fails, cost))
        for run in runs(arm, [usd] * 4, str(task), [n for t, n in fails if t == task])
    ]


def test_gates_that_fail_by_chance_on_both_sides_leave_a_saving_its_credit():
    result = judge(suite([(0, 0), (0, 1), (3, 2), (7, 1)], [(1, 0), (4, 3), (5, 2)]))
    assert (result.verdict, result.counted_pairs, result.effect.change) == ("improved", 33, -0.5)
    assert result.quality.change == -0.025
    assert result.quality.possible_loss == pytest.approx(0.164, abs=0.001)


def test_a_net_loss_of_over_one_pair_in_twenty_withholds_it():
    result = judge(suite([(0, 0), (2, 1), (3, 2), (7, 1)], [(1, 0)]))
    assert result.verdict == "inconclusive"
    assert "36 of 40" in result.reason


def test_a_gain_elsewhere_hides_no_task_that_the_arm_breaks():
    result = judge(suite([(0, n) for n in range(4)], [(n, 0) for n in range(1, 5)]))
    assert (result.verdict, result.quality.change) == ("regressed", 0)
    assert "On one task" in result.reason


def test_a_runaway_of_the_arm_takes_more_evidence():
    def with_one_run(cost):
        group = suite(cost=0.89)
        group[4].readings["usage.api_cost_usd"] = cost
        return judge(group)

    assert with_one_run(1.7).verdict == "improved"
    result = with_one_run(2.4)
    assert result.effect.interval[1] < 0
    assert (result.verdict, "ran away" in result.reason) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("costs", "failing", "verdict"),
    [
        ([0.5] * 10, (), "improved"),
        ([1.5] * 10, (), "regressed"),
        ([0.5] * 9, (), "inconclusive"),
        ([0.9] * 10, (), "inconclusive"),
        ([0.5] * 30, (0,), "inconclusive"),
    ],
)
def test_an_early_look_stops_only_what_the_rest_could_hardly_overturn(costs, failing, verdict):
    group = against(costs, failing=failing)
    early = compare_arms(group, "cost", unfinished=["terse"])["terse"]
    assert (early.verdict, early.effect.confidence) == (verdict, 0.99)
    assert judge(group).verdict != "inconclusive"


def test_looks_come_after_whole_repeats_and_enough_pairs():
    assert [planned_looks(*shape) for shape in ((10, 4), (1, 20), (3, 3), (10, 1))] == [
        [1, 2, 3],
        [10, 15],
        [],
        [],
    ]


@pytest.mark.parametrize(
    ("flaw", "said"),
    [
        ({"attempts": 2}, "first attempt"),
        ({"timed_out": True}, "finished in time"),
        ({"tests_passed": 8, "tests_total": 10}, "single tests"),
        ({"plugin_ran": False}, "never seen to run"),
        ({"plugin_usd": None}, "unknown in some runs"),
    ],
)
def test_a_flaw_in_one_run_withholds_credit(flaw, said):
    *others, last = runs(BASELINE, [1] * 5, tests_passed=9, tests_total=10) + runs(
        "terse", [0.5] * 5
    )
    result = judge(others, [replace(last, **flaw)])
    assert result.verdict == "inconclusive"
    assert said in result.reason


def test_an_outside_failure_counts_against_nobody():
    *others, last = against([0.5] * 4)
    result = judge(others, [replace(last, passed=False, outside_failure="rate_limit")])
    assert (result.verdict, result.pairs, result.left_out_pairs) == ("improved", 3, 1)
    [warning] = result.warnings
    assert "1 pair" in warning and "rate limit" in warning


def test_a_task_that_was_never_tried_holds_the_verdict_back():
    untried = against([1] * 3, task="tax", outside_failure="login")
    result = judge(against([0.5] * 3), untried)
    assert (result.verdict, result.more_pairs_needed) == ("inconclusive", 1)
    assert (judge(untried).verdict, judge(untried).pairs) == ("inconclusive", 0)


def test_a_task_that_nobody_solves_is_set_aside():
    hard = [run for arm in (BASELINE, "terse") for run in runs(arm, [9] * 3, "hard", range(3))]
    result = judge(against([0.5] * 3), hard)
    assert (result.verdict, result.effect.change) == ("improved", -0.5)
    [warning] = result.warnings
    assert "1 task" in warning


def test_the_cost_of_an_arms_failed_runs_gets_a_warning():
    hard = runs(BASELINE, [1] * 3, "hard", range(3)) + runs("terse", [2] * 3, "hard", range(3))
    assert "25.0%" in judge(against([0.5] * 3), hard).warnings[1]


def test_different_models_are_not_compared():
    result = judge(runs(BASELINE, [1] * 3, model="opus"), runs("terse", [0.2] * 3, model="haiku"))
    assert (result.verdict, result.left_out_pairs, result.deltas[COST].n) == ("inconclusive", 3, 0)


def test_each_task_is_measured_against_its_own_size():
    result = judge(against([0.008] * 3, [0.01] * 3), against([8] * 3, [10] * 3, task="big"))
    assert result.effect.interval == pytest.approx((-0.2, -0.2))


def test_savings_on_small_tasks_do_not_outweigh_a_higher_bill():
    small = [against([0.5] * 3, task=str(n)) for n in range(4)]
    result = judge(*small, against([110] * 3, [100] * 3))
    assert result.verdict == "inconclusive" and "total cost" in result.reason
    assert (result.effect_over_tasks.n, result.effect_over_tasks.change) == pytest.approx(
        (5, -0.38)
    )
    assert judge(*small).effect_over_tasks is None


def test_more_arms_need_more_evidence():
    costs = [0.8, 0.85, 0.9]
    assert judge(against(costs)).verdict == "improved"
    crowded = judge(against(costs), runs("other", [1] * 3))
    assert (crowded.verdict, crowded.effect.confidence) == ("inconclusive", 0.975)


def test_the_plugins_own_model_is_part_of_the_cost():
    terse = against([0.9] * 3, output=50, plugin_usd=0.3)
    assert judge(terse).verdict == "regressed"
    by_output = judge(terse, measure="output_tokens")
    assert by_output.verdict == "improved"
    [warning] = by_output.warnings
    assert "fell by 50.0%" in warning and "rose by 20.0%" in warning


def test_an_unknown_measure_gives_no_verdict():
    result = judge(against([None] * 3))
    assert (result.verdict, result.effect.n, result.more_pairs_needed) == ("inconclusive", 0, None)
    assert "no price" in result.warnings[0]
    assert judge(against([1] * 3), measure="seconds").verdict == "inconclusive"


def test_a_baseline_of_zero_has_no_share():
    idle = runs(BASELINE, [1] * 3, tool_calls=0) + runs("terse", [1] * 3, tool_calls=2)
    result = judge(idle, measure="tool_calls")
    assert result.effect.change is None and "is 0" in result.reason


def test_a_rewriting_arm_is_said_to_be_flattered():
    group = against([1] * 3)
    group[-1].readings["runtime.ctx_substitution_rate"] = 0.5
    result = judge(group)
    assert "never count as failed" in result.warnings[0]
    assert result.deltas["runtime.ctx_substitution_rate"].arm_mean == 0.5


def test_every_comparison_signal_has_a_value_or_a_reason():
    deltas = judge(against([0.5] * 4, failing=[0])).deltas
    assert {name for name, signal in SIGNALS.items() if signal.compares} < set(deltas)
    assert all(spread.ci95 or spread.reason for spread in deltas.values())
    completion = deltas["harness.task_completion_rate"]
    assert (completion.mean, completion.baseline_mean) == (0.75, 1)
    assert deltas["harness.pass_at_1_baseline"].mean == 1
    assert deltas["derived.agent_outcome_delta"].ci95 == pytest.approx((-0.716, 0.383), abs=1e-3)
    few = judge(against([0.5] * 2, failing=[0])).deltas["derived.agent_outcome_delta"]
    assert "not attributed" in few.reason


def test_a_signal_with_parts_is_found_by_its_own_id():
    group = against([1] * 3)
    for run in group:
        run.readings["waste.avoidable_tokens.low"] = 500 if run.arm == BASELINE else 200
    deltas = judge(group).deltas
    assert deltas["waste.avoidable_tokens"].mean == -300
    assert "waste.avoidable_tokens.low" in deltas["waste.avoidable_tokens"].reason
    assert {name for name, s in SIGNALS.items() if s.type in ("range", "latency")} < set(deltas)


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        ({"attempts": 2}, "first attempt in 0 of 3"),
        ({"tests_passed": 8, "tests_total": 10}, "single tests in 3 of 3"),
    ],
)
def test_a_flaw_in_every_run_is_a_loss_of_quality(flaw, reason):
    baseline = runs(BASELINE, [1] * 3, tests_passed=9, tests_total=10)
    terse = runs("terse", [0.5] * 3, **flaw)
    result = judge(baseline, terse)
    assert result.verdict == "regressed" and reason in result.reason
    first = judge(baseline[:1], terse[:1])
    assert (first.verdict, first.more_pairs_needed) == ("inconclusive", 2)


@pytest.mark.parametrize(("failed_cost", "verdict"), [(1, "improved"), (30, "inconclusive")])
def test_a_runaway_that_fails_counts_against_a_saving(failed_cost, verdict):
    result = judge(against([failed_cost] + [0.8] * 39, failing=(0,)))
    assert result.verdict == verdict
    assert ("+53.0%" in result.reason) == (verdict == "inconclusive")


def test_a_failed_runaway_casts_the_same_doubt_as_one_that_passed():
    for failing in ((), (0,)):
        assert "ran away" in judge(against([3.2] + [0.8] * 39, failing=failing)).reason


def test_a_baseline_that_gives_up_cheaply_takes_no_saving_away():
    baseline = runs(BASELINE, [0.1] * 4 + [1] * 6, failing=range(4))
    assert judge(baseline, runs("terse", [0.8] * 10)).verdict == "improved"


@pytest.mark.parametrize(
    ("small", "large", "said"), [(1.2, 500, "did not rise"), (0.99, 1_400, "by +38.8%")]
)
def test_no_verdict_stands_against_the_total(small, large, said):
    result = judge(against([small] * 116), against([large] * 4, [1_000] * 4, task="tax"))
    assert (result.verdict, said in result.reason) == ("inconclusive", True)
