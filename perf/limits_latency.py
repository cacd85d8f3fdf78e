"""`limits --json` on 5,000 sessions of 20 requests over 90 days, with readings of both windows.

The figure is the median of 9 runs.
"""

import time
from random import Random
from statistics import median

from harness import Figure, run_ms
from recording import ask
from status import told_of_limit
from story import Story

SESSIONS, REQUESTS, DAYS, ROUNDS = 5_000, 20, 90, 9
_POINTS_PER_REQUEST = {("five_hour", 5 * 3600): 0.3, ("seven_day", 7 * 86_400): 0.011}


def measure(wheel):
    with wheel.home() as home:
        fill(home)
        home.run("import", timeout=1800)
        windows = ask(home, "limits")["windows"]
        assert [each["reason"] for each in windows if each["current"]] == [None, None]
        ms = median(run_ms(home, wheel.command, "limits", "--json") for _ in range(ROUNDS))
    yield Figure("limits", ms, " ms", 1000, f"{len(windows)} windows")


def fill(home):
    random, now, used, seen = Random(0), time.time(), {}, set()
    apart = DAYS * 86_400 / SESSIONS
    for number in range(SESSIONS):
        story = Story(live=False, at=now - apart * (SESSIONS - number)).prompt()
        for turn in range(REQUESTS):
            size = random.expovariate(1)
            story.wait(apart / REQUESTS - 2).reply(
                output=round(500 * size), cache_read=20_000 + 2000 * turn, cache_write=2000
            )
            for (name, seconds), points in _POINTS_PER_REQUEST.items():
                reset = round(now + seconds * (0.3 - (now + 0.3 * seconds - story.now) // seconds))
                used[reset] = used.get(reset, 0) + points * (0.7 + 0.3 * size)
                if (reading := (story.id, int(used[reset]), reset)) not in seen:
                    seen.add(reading)
                    told_of_limit(home, *reading, time.time() - story.now - 0.2, name)
        story.write(home.path / ".claude")
