"""How long `plugins measure` takes for three plugins, and how near it comes to their true cost.

The truth is taken apart from it, with the tests' rig. Tokens are what the meter's tokenizer bills
for a session with the plugin, less one without. Delays are planted, but for context-mode's: that
is the time between two requests with an `echo` between them, over 3 rounds of 20 calls.
"""

import time
from statistics import median

from call_overhead import call_ms
from harness import Figure, interleaved
from known_plugins import Plugin, folders
from rig import Meter, Model, say, step
from rig.texts import prose


def billed_tokens(home, *words):
    """Return the size of a request that is late enough to have the plugin's server connected."""
    meter = Meter()
    call = step({"type": "tool_use", "name": "Glob", "input": {"pattern": "none"}})
    model = Model([lambda _: time.sleep(3), call, step(say("Done."))], meter=meter)
    home.claude(model, "Go", *words, model_name="opus", env={"ENABLE_TOOL_SEARCH": "true"})
    return sum(block.tokens for block in meter.bills[-1].blocks)


def error(what, found, truth, unit, at_most):
    share = 100 * abs(found - truth) / truth
    return Figure(what, share, "%", at_most, f"it gave {found:,.0f}{unit} for {truth:,.0f}")


def measure(wheel):
    with wheel.home() as home, wheel.home() as other:
        slow = Plugin(home.path, "slow").hook("PostToolUse", "sleep 1")
        talker = Plugin(home.path, "talker").hook("PreToolUse", "sleep 0.2", "Bash")
        talker.injects("SessionStart", prose(1_000)).skill("tidy", prose(40, 2))
        talker.injects("UserPromptSubmit", prose(500, 1), seconds=0.4)
        words = [*folders(slow, talker), "--plugin-dir", home.context_mode()]
        began = time.monotonic()
        rows = {row["name"]: row for row in home.json("plugins", "measure", *words)["plugins"]}
        seconds = time.monotonic() - began
        plain = billed_tokens(other)
        tokens = {
            "talker": billed_tokens(other, *folders(talker)) - plain,
            "context-mode": billed_tokens(other, "--plugin-dir", other.context_mode()) - plain,
        }
        arms = interleaved(3, lambda: call_ms(other), lambda: call_ms(other, context_mode=True))
    beside = "a 1 s hook on every tool; 200 ms and 400 ms hooks with text; context-mode"
    yield Figure("three plugins", seconds, " s", 30, beside)
    for name, truth in tokens.items():
        yield error(f"error of {name}'s tokens", rows[name]["tokens_per_request"], truth, "", 5)
    delays = {
        ("slow", "call"): 1_000,
        ("talker", "call"): 200,
        ("talker", "prompt"): 400,
        ("context-mode", "call"): median(arms[1]) - median(arms[0]),
    }
    for (name, each), truth in delays.items():
        found = rows[name][f"delay_per_{each}_ms"]
        yield error(f"error of {name}'s delay per {each}", found, truth, " ms", 15)
