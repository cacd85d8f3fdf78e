"""Made-up windows of a usage limit, whose weights are hidden and whose true shares are known."""

import math
import time
import uuid
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from random import Random

from status import told_of_limit
from story import Story

# Dollars for a million input tokens. Output, cache reads and cache writes are multiples of it.
MODELS = {"claude-sonnet-4-5": 3, "claude-opus-4-5": 5, "claude-haiku-4-5": 1}
LIST_RATIOS = (1, 5, 0.1, 1.25)
OUTSIDE = ("none", "bursts", "steady", "session", "small bursts", "trickle")


@dataclass(frozen=True)
class Scenario:
    outside: str = "bursts"
    """One of `OUTSIDE`. Steady use comes in requests at random times, and a trickle evenly."""
    windows: int = 1
    minutes: int = 300
    silent: int = 0
    """How many of a window's three sessions send no readings."""
    api_key: bool = False
    """Whether a fourth session runs, which uses no limit."""
    plan_change: bool = False
    """Whether the last window's plan is another."""
    even: bool = False
    """Whether all sessions work throughout, at fixed intervals."""
    delay: float = 0
    """Up to how many seconds old a reading is."""


@dataclass
class SimulatedWindow:
    resets_at: float
    requests: list = field(default_factory=list)
    """Time, session, model, and tokens: input, output, cache read and cache write."""
    readings: list = field(default_factory=list)
    """Time, session and percent."""
    truth: Counter = field(default_factory=Counter)
    """Points by session, up to the last rise. None is for use from elsewhere."""


def simulate(scenario, seed, now):
    """Return the windows, of which the last is still open at `now`."""
    random = Random(f"{scenario}{seed}")
    weights = _hidden_weights(random)
    rounding, lags = random.choice((math.floor, round, math.ceil)), random.random() < 0.5
    pace = _log_uniform(random, 25, 250)
    seconds, windows, scale = 60 * scenario.minutes, [], None
    for number in range(scenario.windows):
        start = now - seconds * (0.96 + 1.1 * (scenario.windows - 1 - number))
        window = SimulatedWindow(round(start + seconds))
        span = seconds * random.uniform(0.4, 0.95)
        sessions = [
            str(uuid.UUID(int=random.getrandbits(128))) for _ in range(3 + scenario.api_key)
        ]
        for session in sessions:
            window.requests += _requests(random, session, start, span, pace, scenario.even)
        window.requests.sort()
        costs = [
            sum(map(math.prod, zip(weights[model], tokens, strict=True)))
            * (session in sessions[:3])
            for _, session, model, tokens in window.requests
        ]
        scale = scale or random.uniform(35, 60) / sum(costs)
        if scenario.plan_change and number == scenario.windows - 1:
            scale *= random.choice((0.25, 0.5, 2))
        uses = [(r[0], r[1], cost * scale) for r, cost in zip(window.requests, costs, strict=True)]
        uses += _outside(random, scenario.outside, start, span)
        _read(
            window,
            sorted(uses, key=lambda use: use[0]),
            sessions[scenario.silent : 3],
            rounding,
            lags,
            lambda: random.uniform(0, scenario.delay),
        )
        windows.append(window)
    return windows


def _log_uniform(random, low, high):
    return math.exp(random.uniform(math.log(low), math.log(high)))


def _hidden_weights(random):
    """Weights that are up to three times off list prices. Cache reads are free in one of three."""
    kinds = [ratio * _log_uniform(random, 0.4, 2.5) for ratio in LIST_RATIOS]
    kinds[2] *= random.choice((0, 1, 1))
    weights = {}
    for model, price in MODELS.items():
        own = price * _log_uniform(random, 0.5, 2)
        weights[model] = [own * kind * _log_uniform(random, 0.8, 1.25) for kind in kinds]
    return weights


def _requests(random, session, start, span, pace, even):
    """A session that overlaps the others, works in turns, and pauses between them."""
    model = random.choices(list(MODELS), (3, 3, 1))[0]
    first, last = start + span * random.uniform(0, 0.3), start + span * random.uniform(0.7, 1)
    count = round(pace * random.uniform(0.5, 1.5))
    waits = [random.expovariate(1) * (15 if random.random() < 0.06 else 1) for _ in range(count)]
    if even:
        first, last, waits = start, start + span, [1] * count
    growth, output = _log_uniform(random, 400, 4000), _log_uniform(random, 150, 2000)
    at, cached, unit = first, 0, (last - first) / sum(waits)
    for wait in waits:
        at += wait * unit
        new = round(growth * random.lognormvariate(-0.5, 1)) if cached else 18_000
        if cached + new > 170_000:
            cached, new = 12_000, 15_000
        read = 0 if wait > 25 else cached
        wrote = round(output * random.lognormvariate(-0.5, 1)) + 1
        yield at, session, model, (random.randint(1, 40), wrote, read, cached + new - read)
        cached += new


def _outside(random, kind, start, span):
    points = random.uniform(5, 25)
    if kind == "bursts":
        starts = [start + span * random.random() for _ in range(random.randint(1, 4))]
        times = [at + span * random.uniform(0, 0.01) for at in starts for _ in range(5)]
    elif kind == "steady":
        times = [start + span * random.random() for _ in range(random.choice((60, 300)))]
    elif kind == "session":
        first, length = start + span * random.uniform(0, 0.6), span * random.uniform(0.15, 0.4)
        times = [first + length * random.random() for _ in range(60)]
    elif kind == "small bursts":
        times = [start + span * random.random() for _ in range(round(points))]
    elif kind == "trickle":
        return [(start + span * number / 1000, None, points / 1000) for number in range(1000)]
    else:
        return []
    return [(at, None, points / len(times) * random.uniform(0.3, 1.7)) for at in times]


def _read(window, uses, reporters, rounding, lags, delay):
    """Report the limit after each request of a reporter, until it is full."""
    so_far, seen, top, totals = Counter(), set(), -1, [(-math.inf, 0)]
    for at, session, points in uses:
        so_far[session] += points
        totals.append((at, so_far.total()))
        shown = bisect_right(totals, (at - delay(), math.inf), hi=len(totals) - lags) - 1
        percent = rounding(totals[shown][1])
        if percent > 100:
            window.requests = [each for each in window.requests if each[0] < at]
            return
        if session in reporters and (session, percent) not in seen:
            seen.add((session, percent))
            window.readings.append((at + 0.2, session, percent))
            if percent > top:
                top, window.truth = percent, so_far.copy()


def record(home, windows, minutes=300):
    """Leave the transcripts and the status line's readings where the client would."""
    stories, name = {}, {300: "five_hour", 10_080: "seven_day"}[minutes]
    for window in windows:
        for at, session, model, (fresh, output, read, written) in window.requests:
            if session not in stories:
                stories[session] = Story(session, live=False, at=at - 2).prompt()
            story = stories[session]
            story.now, story.model = at - 1, model
            story.reply(input=fresh, output=output, cache_read=read, cache_write=written)
        for at, session, percent in window.readings:
            told_of_limit(home, session, percent, window.resets_at, time.time() - at, name)
    for story in stories.values():
        story.write(home.path / ".claude")
    home.run("import")


def errors(window, answer):
    """Return how far off each share is in a window of `limits --json`, with its stated error."""
    found = [(s["points"] - window.truth[s["id"]], s["error"]) for s in answer["sessions"]]
    rest = answer["elsewhere"], answer["before_first_reading"]
    off = sum(each["points"] for each in rest) - window.truth[None]
    return [*found, (off, math.hypot(*(each["error"] for each in rest)))]
