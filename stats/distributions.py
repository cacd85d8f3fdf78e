"""Student's t, beta and binomial distributions, computed with the standard library.

All three come from the beta distribution's cumulative function. SciPy has them, but would double
the size of an install, so it is only the tests' reference. mpmath's `betainc` takes seconds once
the counts reach the thousands.
"""

from functools import lru_cache
from itertools import count
from math import copysign, exp, isnan, lgamma, log, log1p, pi, sqrt
from statistics import NormalDist

_MAX_NEWTON_STEPS = 200


@lru_cache(maxsize=4096)
def t_quantile(probability: float, freedom: float) -> float:
    """Return the quantile of Student's t. The degrees of freedom may be fractional."""
    if freedom > 10_000 or isnan(freedom):
        # The series in 1 / freedom is good to nine digits here. The loops below never end on NaN.
        z = NormalDist().inv_cdf(probability)
        return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    if probability == 0.5:
        return 0.0
    # freedom / (freedom + t²) has a beta distribution, and its odds are freedom / t².
    log_odds = _beta_log_odds(2 * min(probability, 1 - probability), freedom / 2, 0.5)
    return copysign(sqrt(freedom) * exp(-log_odds / 2), probability - 0.5)


def beta_quantile(probability: float, a: float, b: float) -> float:
    return 1 / (1 + exp(-_beta_log_odds(probability, a, b)))


def fair_coin_cdf(heads: int, tosses: int) -> float:
    """Return the probability of at most `heads` heads in `tosses` tosses of a fair coin."""
    return exp(_log_cdf(0, tosses - heads, heads + 1)) if heads < tosses else 1


def _beta_log_odds(probability: float, a: float, b: float) -> float:
    """Return log(x / (1 - x)) of the beta distribution's quantile x.

    The log of the cumulative function is concave in the log odds, so Newton's method converges
    from any start.
    """
    if probability > 0.5:
        return -_beta_log_odds(1 - probability, b, a)
    log_odds = log(a / b)
    for _ in range(_MAX_NEWTON_STEPS):
        log_cdf = _log_cdf(log_odds, a, b)
        step = (log(probability) - log_cdf) * exp(log_cdf - _log_density(log_odds, a, b))
        log_odds += step
        if abs(step) < 1e-9:
            break
    return log_odds


def _log_cdf(log_odds: float, a: float, b: float) -> float:
    """Return the log of the regularised incomplete beta function, at the x with these log odds."""
    # The continued fraction converges quickly only below the middle of the distribution.
    if log_odds > log((a + 1) / (b + 1)):
        return log1p(-exp(_log_lower_tail(-log_odds, b, a)))
    return _log_lower_tail(log_odds, a, b)


def _log_lower_tail(log_odds: float, a: float, b: float) -> float:
    """Evaluate the incomplete beta function's continued fraction, by Lentz's method."""
    x = 1 / (1 + exp(-log_odds))
    fraction, c, d = 1.0, 1.0, 0.0
    for n in count(1):
        m = n // 2
        term = x * (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) / ((a + n - 1) * (a + n))
        c, d = 1 + term / c, 1 / (1 + term * d)
        fraction *= c * d
        if n % 2 and abs(c * d - 1) < 1e-14:
            break
    return _log_density(log_odds, a, b) - log(a * fraction)


def _log_density(log_odds: float, a: float, b: float) -> float:
    """Return log(x^a (1 - x)^b / B(a, b)), which is the log of the density of the log odds.

    It uses Stirling's form, because a difference of `lgamma`s loses digits for large counts.
    """
    n = a + b
    powers = a * (log1p(b / a) - log1p(exp(-log_odds))) + b * (log1p(a / b) - log1p(exp(log_odds)))
    errors = _stirling_error(n) - _stirling_error(a) - _stirling_error(b)
    return powers + log(a * b / (2 * pi * n)) / 2 + errors


def _stirling_error(z: float) -> float:
    """Return `lgamma(z)` minus Stirling's approximation of it."""
    if z > 100:
        return 1 / (12 * z) - 1 / (360 * z**3)
    return lgamma(z) - (z - 0.5) * log(z) + z - log(2 * pi) / 2
