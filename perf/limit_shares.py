"""How far `limits --json` is from the true shares of simulated windows, through the real store.

Three sessions work at once under weights that are hidden, and drawn afresh for each seed: see
tests/support/limit_simulation.py. Readings are whole points, rounded up, down or to the nearest,
and lag by a request in half of the seeds. A window misses if any session's points, or those from
elsewhere and before the first reading together, are more than 3 off.
"""

import time

from harness import Figure
from limit_simulation import Scenario, errors, record, simulate
from recording import ask

WINDOWS, TARGET = 32, 3

CASES = {
    "no outside use, 1 window": Scenario("none"),
    "bursts, 1 window": Scenario("bursts"),
    "bursts, 4 windows": Scenario("bursts", 4),
    "bursts, 2 windows of 7 days": Scenario("bursts", 2, minutes=10_080),
    "bursts, readings up to a minute old": Scenario(delay=60),
    "bursts, sessions at an even pace": Scenario(even=True),
    "bursts of a point each": Scenario("small bursts"),
    "a trickle": Scenario("trickle"),
    "a trickle, sessions at an even pace": Scenario("trickle", even=True),
    "a session elsewhere at the same time, 1 window": Scenario("session"),
    "a session elsewhere at the same time, 4 windows": Scenario("session", 4),
    "steady outside use, 1 window": Scenario("steady"),
    "steady outside use, 4 windows": Scenario("steady", 4),
    "bursts, readings from one session, 1 window": Scenario(silent=2),
    "bursts, readings from one session, 4 windows": Scenario(windows=4, silent=2),
    "bursts, a fourth session on an API key": Scenario(api_key=True),
    "bursts, another plan in the last of 4 windows": Scenario(windows=4, plan_change=True),
}


def measure(wheel):
    for name, scenario in CASES.items():
        found = [
            w for seed in range(WINDOWS // scenario.windows) for w in run(wheel, scenario, seed)
        ]
        worst = sorted(max(abs(off) for off, _ in window) for window in found)
        shares = [abs(off) <= error for window in found for off, error in window]
        beside = (
            f"{sum(each > TARGET for each in worst)} of {len(worst)} windows miss; the median "
            f"window's worst is {worst[len(worst) // 2]:.1f}; the stated error covers "
            f"{sum(shares) / len(shares):.0%} of shares"
        )
        yield Figure(f"worst share, {name}", worst[-1], " points", TARGET, beside)


def run(wheel, scenario, seed):
    windows = simulate(scenario, 1000 + seed, time.time())
    with wheel.home() as home:
        record(home, windows, scenario.minutes)
        answer = ask(home, "limits", "--since", "60d")
    return [errors(*pair) for pair in zip(windows[::-1], answer["windows"], strict=True)]
