"""Dividing a limit holds together on any readings, and its errors cover the truth."""

import math
from random import Random

import pytest
from ctxstats.signals.usage_limits import LimitSample, windows_of
from ctxstats.stats.limit_division import divide, ledgers
from ctxstats.stats.limit_rate import Request
from limit_simulation import OUTSIDE, Scenario, simulate

NOW = 1_800_000_000


def divided(samples, requests):
    windows = windows_of(samples)
    return divide(ledgers(windows, windows, sorted(requests, key=lambda each: each.at)))


def shares(division):
    return {s: division.points({s: use}, is_whole=True) for s, use in division.use.items()}


@pytest.mark.parametrize("seed", range(30))
def test_the_rows_add_up_on_readings_that_make_no_sense(seed):
    random, used, samples, requests = Random(seed), 0, [], []
    sizes = random.choice(((0,), (0, 1, 900), (5, 10**9), (100, 200)))
    for step in range(random.choice((4, 40))):
        at, session = NOW - 9000 + step * random.choice((0, 1, 200)), random.randrange(4)
        tokens = random.choices(sizes, k=4)
        cost = random.choice((None, 0, sum(tokens) / 1e6, 50))
        requests += [Request(at, session, random.choice("ab"), *tokens, cost)] * random.randrange(3)
        used = min(max(used + random.choice((0, 1, 1, 2, 30, -20)), 0), 149)
        samples.append(LimitSample(at, session % 3, "codex", "", 300, used / 100, NOW))
    found = divided(samples, requests)
    assert len(found) in (0, len(windows_of(samples)))
    for each in found:
        rows = [*shares(each).values(), each.before, each.elsewhere]
        assert all(row.points >= 0 and math.isfinite(row.error) for row in rows)
        assert sum(row.points for row in rows) == pytest.approx(each.used, abs=0.01)


def test_the_stated_error_covers_nine_shares_in_ten_with_no_price_known():
    covered = []
    for outside, seed in ((each, seed) for each in OUTSIDE for seed in range(4)):
        [window] = simulate(Scenario(outside), seed, NOW)
        about = ("codex", "", 300)
        samples = [
            LimitSample(at, s, *about, p / 100, window.resets_at) for at, s, p in window.readings
        ]
        requests = [
            Request(at, s, model, *tokens, None) for at, s, model, tokens in window.requests
        ]
        [division] = divided(samples, requests)
        covered += [abs(e.points - window.truth[s]) <= e.error for s, e in shares(division).items()]
    assert sum(covered) >= 0.85 * len(covered)
