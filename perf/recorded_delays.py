"""How near a bill's delay per call, from recording alone, comes to the true one.

The truth is the time between two requests with an `echo` between them, less that with no plugin:
the mean over 3 rounds of 20 calls, in homes that all record.
"""

from statistics import fmean

from harness import Figure, interleaved
from known_plugins import Plugin
from real_sessions import bash
from recording import ask
from rig import Model

ROUNDS, CALLS = 3, 20
HOOKS = {
    "silent 200 ms before": ("PreToolUse", "sleep 0.2"),
    "silent 1 s after": ("PostToolUse", "sleep 1"),
    "silent 50 ms before": ("PreToolUse", "sleep 0.05"),
}


def call_ms(home, *words):
    model = Model([bash(f"echo {n}") for n in range(CALLS)])
    home.claude(model, "Count", *words)
    return fmean(model.gaps_ms())


def measure(wheel):
    with wheel.recording_home() as plain:
        for name in (*HOOKS, "context-mode"):
            with wheel.recording_home() as home:
                planted = name in HOOKS and Plugin(home.path, "planted").hook(*HOOKS[name])
                words = "--plugin-dir", planted.folder if planted else home.context_mode()
                without, with_it = interleaved(
                    ROUNDS, lambda: call_ms(plain), lambda h=home, w=words: call_ms(h, *w)
                )
                [row] = ask(home, "plugins")["plugins"]
            found, truth = row["delay_per_call_ms"], fmean(with_it) - fmean(without)
            beside = f"it gave {found:,.0f} ms for {truth:,.0f}"
            yield Figure(name, 100 * abs(found - truth) / truth, "%", 20, beside)
