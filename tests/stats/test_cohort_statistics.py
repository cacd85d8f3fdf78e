"""The arithmetic of cohorts, against a library's answer and in seeded simulations."""

import random

import pytest
from ctxstats.stats.cohort_figures import COST
from ctxstats.stats.cohort_intervals import difference, estimate
from ctxstats.stats.cohort_sums import Cohort, Cohorts, Moments, Split
from ctxstats.stats.cohort_trial import trial_result


def sums(values):
    moments = Moments()
    for value in values:
        moments.add(*(value if isinstance(value, tuple) else (value, 1)))
    return moments


def trial(on, off):
    arm, baseline = (Cohort(label="", figures={COST: side}) for side in (on, off))
    return trial_result(Cohorts(split=Split.TRIAL, subject="x", arm=arm, baseline=baseline))


def test_means_get_welch_s_interval_from_sums_alone():
    # Student's sleep data, whose interval is in every textbook.
    ours = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
    theirs = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]
    interval = difference(estimate(sums(ours)), estimate(sums(theirs)))
    assert interval == pytest.approx((-3.3654832, 0.2054832))


def test_no_failure_in_a_few_calls_is_not_certainty():
    none, every = (estimate(sums([(hits, 1)] * 3), share=True) for hits in (0, 1))
    low, high = difference(none, none)
    assert low < -0.3 < 0.3 < high
    assert difference(every, none)[0] < 0.5
    assert difference(every, none, share=True)[1] == 1


def test_a_pooled_ratio_s_interval_holds_when_sessions_differ():
    dice = random.Random(1)

    def cohort():
        calls = [dice.randint(5, 300) for _ in range(30)]
        return estimate(sums((round(n * dice.betavariate(2, 18)), n) for n in calls), share=True)

    intervals = [difference(cohort(), cohort()) for _ in range(500)]
    assert 0.92 < sum(low < 0 < high for low, high in intervals) / 500 < 0.98


def test_looking_after_every_toss_does_not_credit_a_useless_plugin():
    dice = random.Random(2)

    def is_ever_misjudged():
        sides = Moments(), Moments()
        for _ in range(150):
            dice.choice(sides).add(dice.lognormvariate(0, 1), 1)
            if trial(*sides).verdict != "inconclusive":
                return True
        return False

    assert sum(is_ever_misjudged() for _ in range(60)) <= 3


@pytest.mark.parametrize(
    ("factor", "verdict"),
    [(0.7, "improved"), (1.4, "regressed"), (1, "neutral"), (0.97, "inconclusive")],
)
def test_verdicts(factor, verdict):
    costs = [0.9, 1.1] * 50
    result = trial(sums(cost * factor for cost in costs), sums(costs))
    assert (result.verdict, result.evidence) == (verdict, "repeated")
    assert bool(result.more_tosses_needed) == (verdict == "inconclusive")


def test_a_few_tosses_are_a_first_pass():
    result = trial(sums([1, 1]), sums([9] * 7))
    assert (result.verdict, result.evidence) == ("inconclusive", "first pass")
    assert result.more_tosses_needed == 3


@pytest.mark.parametrize(("known_usd", "verdict"), [(300, "inconclusive"), (30, "improved")])
def test_a_saving_that_comes_of_leaving_out_lower_bounds_is_not_credited(known_usd, verdict):
    on, off = ({COST: sums([mean - 0.1, mean + 0.1] * 15)} for mean in (2, 4))
    arm = Cohort(label="", figures=on, unpriced=10, unpriced_usd=known_usd)
    baseline = Cohort(label="", figures=off)
    result = trial_result(Cohorts(split=Split.TRIAL, subject="x", arm=arm, baseline=baseline))
    assert result.verdict == verdict
