"""Time that the guard adds to a tool call of the real client, beside what context-mode adds.

Calls are timed as in call_overhead.py. The guard runs alone, with no recorder. With a model that
answers at once, its cap is $100. Within a dollar of its cap it must wait for the client's log if
requests outrun that, so there the model takes 200 ms, which is still faster than any real one.
"""

import time
from statistics import median

from call_overhead import CALLS, WARM_UP_CALLS, added_ms, call_ms
from harness import Figure, interleaved
from real_sessions import bash
from rig import Model

ROUNDS = 7
_REPLY_SECONDS = 0.2


def slow_call_ms(home, **options):
    def think(_):
        time.sleep(_REPLY_SECONDS)

    model = Model(each for n in range(WARM_UP_CALLS + CALLS) for each in (think, bash(f"echo {n}")))
    home.claude(model, "Count", **options)
    return median(model.gaps_ms()[WARM_UP_CALLS:])


def measure(wheel):
    yield _share(wheel, "far from the cap", call_ms, cap=100)
    yield _share(wheel, "near the cap", slow_call_ms, cap=1)


def _share(wheel, where, timed, cap):
    with wheel.home() as bare, wheel.home() as ours, wheel.home() as peers:
        ours.run("guard", "enable", "--max-cost", cap)
        plain, guarded, routed = interleaved(
            ROUNDS,
            lambda: timed(bare),
            lambda: timed(ours),
            lambda: timed(peers, context_mode=True),
        )
        sessions = ours.json("guard", "status")["sessions"]
        assert len(sessions) == ROUNDS + 1, "a session was not guarded"
        assert all(each["cost_usd"] and not each["stopped_by"] for each in sessions), sessions
    we_add, they_add = added_ms(guarded, plain), added_ms(routed, plain)
    beside = (
        f"we add {we_add:.1f} ms and it adds {they_add:.0f} ms to a call of {median(plain):.0f}"
    )
    return Figure(f"share of context-mode's, {where}", 100 * we_add / they_add, "%", 10, beside)
