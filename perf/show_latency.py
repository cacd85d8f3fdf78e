"""`show --json` with the daemon running, beside a bare start of the same Python.

The figure is the median of 40 runs on a session of 200 calls, in turn with `python -c pass`. After
a new call, `show` waits for the session to be recomputed, which takes time in proportion to its
length.
"""

from statistics import median

from harness import Figure, Session, interleaved, run_ms

CALLS, ROUNDS = 200, 40


def measure(wheel):
    with wheel.recording_home() as home:
        session = Session(home)
        session.fast_forward(CALLS)

        def show_after_a_call():
            session.call()
            return run_ms(home, wheel.command, "show", "--json")

        def show_at_rest():
            return run_ms(home, wheel.command, "show", "--json")

        arms = (lambda: run_ms(home, wheel.python, "-c", "pass"), show_at_rest, show_after_a_call)
        bare, at_rest, working = map(median, interleaved(ROUNDS, *arms))
    for when, ms in (("at rest", at_rest), ("right after a call", working)):
        yield Figure(when, ms / bare, "×", 8, f"{ms:.0f} ms against {bare:.1f} ms")
