"""Time that recording adds to a call of the real Codex, beside what it adds to one of Claude Code.

The time is that between two requests of a client, with one `echo` between them. Each client takes
turns in a plain home and in one that records. The figure is the median of 7 rounds of 20 calls.
"""

from statistics import median

from call_overhead import CALLS, ROUNDS, WARM_UP_CALLS, added_ms, call_ms, check_recorded
from harness import Figure, interleaved
from rig import CodexModel, shell, step


def codex_call_ms(home):
    model = CodexModel([step(shell(f"echo {n}")) for n in range(WARM_UP_CALLS + CALLS)])
    home.codex(model, "Count")
    return median(model.gaps_ms()[WARM_UP_CALLS:])


def measure(wheel):
    with wheel.home() as bare, wheel.recording_home() as claude, wheel.home() as codex:
        codex.run("install", "--codex", "--trust-hooks")
        plain_claude, recorded_claude, plain_codex, recorded_codex = interleaved(
            ROUNDS,
            lambda: call_ms(bare),
            lambda: call_ms(claude),
            lambda: codex_call_ms(bare),
            lambda: codex_call_ms(codex),
        )
        check_recorded(claude)
        check_recorded(codex)
    to_claude = added_ms(recorded_claude, plain_claude)
    to_codex = added_ms(recorded_codex, plain_codex)
    assert to_claude > 0, "the machine is too busy to show what recording adds"
    beside = (
        f"{to_codex:.1f} ms on a Codex call of {median(plain_codex):.0f}, "
        f"and {to_claude:.1f} ms on a Claude Code call of {median(plain_claude):.0f}"
    )
    yield Figure("times what it adds to Claude Code", to_codex / to_claude, "", 2, beside)
