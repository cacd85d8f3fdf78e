"""Dividing a limit holds together on any readings, and its errors cover the truth."""

import math
from random import Random
from statistics import fmean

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


def simulated(scenario, seed):
    """Return each session's estimate and true share, in windows whose models have no price."""
    windows, samples, requests = simulate(scenario, seed, NOW), [], []
    for each in windows:
        about = ("codex", "", 300)
        samples += [
            LimitSample(at, s, *about, p / 100, each.resets_at) for at, s, p in each.readings
        ]
        requests += [Request(at, s, model, *tokens, None) for at, s, model, tokens in each.requests]
    return [
        (share, window.truth[session])
        for window, division in zip(windows, divided(samples, requests), strict=True)
        for session, share in shares(division).items()
    ]


def test_the_stated_error_covers_nine_shares_in_ten_with_no_price_known():
    found = [
        row for kind in OUTSIDE for seed in range(3) for row in simulated(Scenario(kind), seed)
    ]
    covered = [abs(share.points - truth) <= share.error for share, truth in found]
    assert sum(covered) >= 0.85 * len(covered)


@pytest.mark.parametrize(
    ("scenario", "within"),
    [
        (Scenario("small bursts"), 1.4),
        (Scenario("trickle", even=True), 3.5),
        (Scenario(silent=2), 3),
        (Scenario(windows=4, plan_change=True), 3),
    ],
    ids=["many small bursts", "a trickle beside even work", "one session reports", "another plan"],
)
def test_the_worst_share_of_a_hard_window_is_near_on_average(scenario, within):
    windows = (simulated(scenario, seed) for seed in range(10))
    assert fmean(max(abs(e.points - truth) for e, truth in rows) for rows in windows) < within


@pytest.mark.parametrize("seed", range(3))
def test_readings_from_the_start_of_a_reply_show_no_use_from_elsewhere(seed):
    """A request is a tenth of a point or so, and a reading leaves out the last 30 seconds."""
    random, at, requests, samples = Random(seed), NOW - 17_000, [], []
    for _ in range(400):
        at += random.choices((4, 12, 100), (10, 10, 1))[0]
        tokens = 0, random.randint(20, 250), 0, 0
        requests.append(Request(at, session := random.randrange(3), "a", *tokens, None))
        used = sum(each.output for each in requests if each.at < at - 30) // 1000
        samples.append(LimitSample(at, session, "codex", "", 300, used / 100, NOW))
    [division] = divided(samples, requests)
    assert division.elsewhere.points + division.elsewhere.error < 2
