"""The arithmetic of cohorts, against a library's answer and in seeded simulations."""

import random

import pytest
from ctxstats.stats.cohort_intervals import difference, estimate
from ctxstats.stats.cohort_sums import Moments


def sums(values):
    moments = Moments()
    for value in values:
        moments.add(*(value if isinstance(value, tuple) else (value, 1)))
    return moments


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
