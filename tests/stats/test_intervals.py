import pytest
from ctxstats.stats.intervals import paired_spread, pairs_needed, share_interval, smallest_saving
from simulated import World

# Student's sleep data, whose intervals are in every textbook.
FIRST = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
SECOND = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]


def test_the_paired_interval_is_students():
    spread = paired_spread([a - b for a, b in zip(FIRST, SECOND, strict=True)])
    assert spread.ci95 == pytest.approx((-2.4598858, -0.7001142))
    assert (spread.n, spread.mean, spread.median) == pytest.approx((10, -1.58, -1.3))


@pytest.mark.parametrize("spread", [paired_spread([]), paired_spread([2])])
def test_too_few_values_give_no_interval_and_say_so(spread):
    assert (spread.ci95, spread.stdev) == (None, None)
    assert spread.reason


def test_values_that_never_vary_give_a_point():
    assert paired_spread([0.1] * 3).ci95 == (0.1, 0.1)


def test_three_passes_of_three_are_no_certainty():
    assert share_interval(3, 3) == pytest.approx((0.025 ** (1 / 3), 1))


def test_the_smallest_saving_falls_with_pairs_and_rises_with_arms():
    assert [smallest_saving(pairs, 1, 0.12) for pairs in (2, 3, 20)] == [None, 0.429, 0.107]
    assert smallest_saving(20, 3, 0.12) > 0.12
    assert smallest_saving(3, 1, noise=1) is None
    assert pairs_needed(-0.1, None, 0.95) == 59


@pytest.mark.parametrize("world", [World(), World(arms=3), World(tasks=5, repeats=4, flaky=0.1)])
def test_identical_arms_are_seldom_called_different(world):
    rates = world.verdict_rates(600)
    assert 0 < rates["improved"] <= 0.05
    assert 0 < rates["regressed"] <= 0.06


@pytest.mark.parametrize(
    ("case", "least", "most"),
    [
        ({"saving": 0.25, "flaky": 0.1}, 0.7, 1),
        ({"saving": 0.25, "flaky": 0.1, "arm_fails": 0.35}, 0, 0.1),
        ({"saving": 0.1, "runaways": (0.1, 2.5)}, 0, 0.05),
    ],
)
def test_a_realistic_suite_credits_a_saving_and_nothing_that_only_looks_like_one(case, least, most):
    assert least <= World(tasks=10, repeats=4, **case).verdict_rates(150)["improved"] <= most


def test_the_promised_saving_is_found_four_times_in_five():
    world = World(repeats=10, saving=smallest_saving(10, 1))
    assert world.verdict_rates(400)["improved"] == pytest.approx(0.8, abs=0.06)
