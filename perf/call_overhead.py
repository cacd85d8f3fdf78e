"""Time added to a tool call of the real client, beside what context-mode adds.

The time is that between two requests of the client, with one `echo` between them. Three homes take
turns: plain, with ctx-stats, and with context-mode. The figure is the median of 7 rounds of 20
calls. A busy machine can double our share.
"""

from statistics import median

from harness import Figure, interleaved
from real_sessions import bash
from rig import Model

ROUNDS, CALLS = 7, 20
# The first calls start the shell and the plugin's server.
WARM_UP_CALLS = 3


def call_ms(home, **options):
    model = Model([bash(f"echo {n}") for n in range(WARM_UP_CALLS + CALLS)])
    home.claude(model, "Count", **options)
    return median(model.gaps_ms()[WARM_UP_CALLS:])


def added_ms(slower, plain):
    return median(each - base for each, base in zip(slower, plain, strict=True))


def check_recorded(home):
    seen = home.json("show")["signals"]["recorder.coverage"]["numerator"]
    assert seen == WARM_UP_CALLS + CALLS, "the session was not recorded"


def measure(wheel):
    with wheel.home() as bare, wheel.recording_home() as ours, wheel.home() as peers:
        plain, recorded, routed = interleaved(
            ROUNDS,
            lambda: call_ms(bare),
            lambda: call_ms(ours),
            lambda: call_ms(peers, context_mode=True),
        )
        check_recorded(ours)
    we_add, they_add = added_ms(recorded, plain), added_ms(routed, plain)
    beside = (
        f"we add {we_add:.1f} ms and it adds {they_add:.0f} ms to a call of {median(plain):.0f}"
    )
    yield Figure("share of context-mode's", 100 * we_add / they_add, "%", 5, beside)
