"""The distributions against SciPy, over the whole range that benchmarks and teams reach."""

import math
import random
import subprocess
import sys

import pytest
from ctxstats.stats.distributions import beta_quantile, fair_coin_cdf, t_quantile
from scipy.special import betainc, betaincinv, stdtrit

# Not 1,000, for which SciPy's own beta quantile is off in the eighth digit.
COUNTS = [1, 2, 3, 5, 10, 33, 100, 101, 1_234, 12_345, 400_000, 5_000_000]


def close_to(value):
    return pytest.approx(value, rel=1e-9, abs=1e-300)


@pytest.mark.parametrize("probability", [1e-9, 1e-6, 0.0005, 0.025, 0.5, 0.6, 0.8, 0.975, 0.9995])
def test_t_quantiles_agree_with_scipy(probability):
    dice = random.Random(probability)
    fractional = [10 ** dice.uniform(0, 5) for _ in range(200)]
    for freedom in [*COUNTS, *fractional, 10_000, 10_001, 1e12]:
        assert t_quantile(probability, freedom) == close_to(stdtrit(freedom, probability)), freedom


@pytest.mark.parametrize("probability", [0.025, 0.975])
@pytest.mark.parametrize("a", COUNTS)
def test_beta_quantiles_agree_with_scipy(probability, a):
    for b in COUNTS:
        assert beta_quantile(probability, a, b) == close_to(betaincinv(a, b, probability)), b


@pytest.mark.parametrize("tosses", COUNTS)
def test_the_tails_of_a_fair_coin_agree_with_scipy(tosses):
    near_half = (round(tosses / 2 + z * tosses**0.5 / 2) for z in (-6, -2, -0.1, 0, 0.1, 2, 6))
    for heads in {0, tosses - 1, *(each for each in near_half if 0 <= each < tosses)}:
        assert fair_coin_cdf(heads, tosses) == close_to(betainc(tosses - heads, heads + 1, 0.5))


def test_sums_that_overflowed_give_no_number_and_do_not_hang():
    assert math.isnan(t_quantile(0.025, math.inf / math.inf))


def test_small_numbers_of_tosses_give_the_exact_fractions():
    assert [fair_coin_cdf(heads, 3) * 8 for heads in range(4)] == pytest.approx([1, 4, 7, 8])
    assert fair_coin_cdf(0, 0) == 1


def test_an_interval_needs_neither_scipy_nor_numpy():
    code = (
        "import sys; sys.modules.update(scipy=None, numpy=None)\n"
        "import ctxstats.stats.arms, ctxstats.stats.cohort_comparison\n"
        "from ctxstats.stats.intervals import paired_spread, share_interval\n"
        "paired_spread([1, 2, 4]), share_interval(1, 3)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
