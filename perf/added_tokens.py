"""Tokens added to a session: the real client's requests with us, beside those without.

One session with a failed call, a subagent and an automatic compaction runs before and after
`install`. The request bodies are compared whole, without the ids and durations that differ on every
run.
"""

from harness import Figure
from real_sessions import requests_without_and_with_us


def measure(wheel):
    with wheel.home() as home:
        without, recorded = requests_without_and_with_us(home)
        assert home.json("show")["session"]["recorded_live"], "the session was not recorded"
    differing = sum(ours != theirs for ours, theirs in zip(recorded, without, strict=True))
    sizes = [sum(map(len, requests)) for requests in (recorded, without)]
    beside = f"{len(without)} requests: {sizes[0]:,} characters with us, {sizes[1]:,} without"
    yield Figure("requests that differ", differing, "", 0, beside)
