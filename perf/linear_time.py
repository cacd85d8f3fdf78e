"""No pattern of ours, and no reader of free text, takes more than linear time.

It pumps every regular expression of the source and of the shipped TOML, in the way that it is
used, and then whole functions. Time is CPU time. It measures the checkout.
"""

import re
import subprocess
import sys
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from patterns.finding import every_pattern
from patterns.pumping import pumps, seconds, slow_pump

MATCHED = {
    "clients.codex.outcomes._REFUSALS",
    "clients.claude.tools._REFUSALS",
    "events.redaction.clues._values_after",
    "events.redaction.secret_files._REST_OF_LINE",
    "events.redaction.tokens._CUT_LINE",
    "events.redaction.tokens._KEY_LINES",
    "runtime.digests.patterns.SECTIONS",
    *(f"events.redaction.values.{name}" for name in ("WORD", "SHELL_WORD", "_QUOTED")),
    *(f"events.excerpt._{name}" for name in ("COMPILER_ERROR", "FAILED_TEST", "EXCEPTION")),
    *(f"events.excerpt._{name}" for name in ("ERROR", "VAGUE_FAILURE")),
}
"""Kept in a table or passed on, and then only tried at one place."""

CUT = {
    "clients.codex.outcomes._REFUSALS": 4_000,
    "events.redaction.values._EXPRESSION": 200,
    "runtime.digests.log_digest._QUOTED": 3 * 600,
    "runtime.handoff._MARKUP": 6_000,
    "runtime.memory.learning._TAIL_FILTER": 640,
    **{f"signals.model_names.{name}": 300 for name in ("_RELEASE", "_OPTIONS")},
    **{f"events.excerpt._{name}": 400 for name in ("COMPILER_ERROR", "FAILED_TEST", "EXCEPTION")},
    **{f"runtime.digests.patterns.{n}": 600 for n in ("PASSED", "SECTIONS", "CONTINUATION")},
}
"""Their callers cut the text to this length, at which they must be quick."""
_MOST_SECONDS_WHEN_CUT = 0.25

TRIED_IN_A_FUNCTION = {"events.shell.powershell._PIECE"}
"""They see only what an earlier pattern matched, so their caller is pumped in their place."""


def measure(_wheel):
    from harness import Figure

    done = subprocess.run([sys.executable, __file__], capture_output=True, text=True)
    *faults, tried = done.stdout.splitlines() or [done.stderr]
    count = len(faults) or done.returncode
    yield Figure("worse than linear", count, "", 0, "\n          ".join([tried, *faults]))


def main():
    found = list(every_pattern())
    # These import the source, which must not happen before it is watched.
    from patterns.built import BUILT, shipped_in_profiles
    from patterns.functions import FUNCTIONS

    for bad, method in (r"\s+$", "search"), (r"(a+)+$", "match"), (r'".*?"x', "findall"):
        assert _fault(("", re.compile(bad), method)), f"it does not notice {bad}"
    listed = {*MATCHED, *CUT, *BUILT, *TRIED_IN_A_FUNCTION}
    faults = [f"{name} is gone" for name in listed - {each.name for each in found}]
    trials = list(shipped_in_profiles())
    for name, pattern, methods in found:
        if name in TRIED_IN_A_FUNCTION:
            continue
        if pattern is None and name not in BUILT:
            faults.append(f"{name} builds a pattern: give examples in patterns/built.py")
        for each in [pattern] if pattern else BUILT.get(name, ()):
            trials += [
                (name, each, method) for method in ({"match"} if name in MATCHED else methods)
            ]
    with ProcessPoolExecutor() as pool:
        faults += filter(None, pool.map(_function_fault, FUNCTIONS))
        faults += filter(None, pool.map(_fault, trials))
    patterns = len({pattern for _, pattern, _ in trials})
    print(*faults, f"of {patterns} patterns and {len(FUNCTIONS)} functions", sep="\n")
    return int(bool(faults))


def _fault(trial):
    name, pattern, method = trial

    def run(text):
        data = text.encode("latin-1", "replace") if isinstance(pattern.pattern, bytes) else text
        if method in ("match", "fullmatch", "search"):
            return getattr(pattern, method)(data)
        return deque(pattern.finditer(data), 0)

    if name in CUT:
        texts = ((pump, pump.text(CUT[name])) for pump in pumps(pattern))
        slow = next((p for p, text in texts if seconds(run, text) > _MOST_SECONDS_WHEN_CUT), None)
    else:
        slow = slow_pump(run, pumps(pattern))
    return slow and f"{name}: {method} of {pattern.pattern[:60]!r} on {slow}"


def _function_fault(name):
    from patterns.functions import FUNCTIONS

    slow = slow_pump(*FUNCTIONS[name])
    return slow and f"{name} on {slow}"


if __name__ == "__main__":
    sys.path.insert(1, str(Path(__file__).resolve().parents[1] / "tests/support"))
    sys.exit(main())
