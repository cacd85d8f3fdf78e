"""The delay that timings with and without a plugin give."""

import random

import pytest
from ctxstats.signals.plugin_measurement import Delay
from ctxstats.stats.timings import as_delay, less, typical


def delay(timings, without):
    return as_delay(less(typical(timings), typical(without)))


def test_few_timings_give_welchs_interval():
    # The standard error is the root of 100/3, and t with two degrees of freedom is 4.303.
    assert delay([100, 110, 120], [10, 10, 10]) == Delay(100, 75.2, 124.8)


def test_one_stall_of_the_machine_does_not_count():
    assert delay([210, 211, 209, 210, 3_000], [10] * 5).ms == pytest.approx(200, abs=1)


def test_no_delay_is_negative():
    assert delay([8, 9, 10], [20, 21, 22]) == Delay(0, 0, 0)


@pytest.mark.parametrize("count", [3, 5, 12])
def test_the_interval_holds_the_truth_19_times_in_20(count):
    dice = random.Random(count)

    def holds():
        found = delay(*([dice.gauss(mean, 5) for _ in range(count)] for mean in (120, 20)))
        return found.low_ms <= 100 <= found.high_ms

    assert sum(holds() for _ in range(1_000)) >= 930
