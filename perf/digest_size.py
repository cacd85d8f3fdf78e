"""How much smaller digests make real output, and whether the planted failures survive.

It runs 43 real builds, test runs and installs on generated projects, of which 28 print enough for a
digest. The peers get the same outputs through the real client. A toolchain that is not on the PATH
is skipped.
"""

import statistics
import tempfile
from pathlib import Path

from ctxstats.runtime.digests.hook import digest_output, strip_terminal_codes
from ctxstats.runtime.storage.database import open_database
from harness import Figure, milliseconds
from real_sessions import WAIT_FOR_SERVERS, bash
from rig import Model, ctx, step
from toolchains import runs


def measure(wheel):
    with tempfile.TemporaryDirectory() as folder, open_database(Path(folder, "runtime.db")) as db:
        yield from figures(wheel, db, list(runs(Path(folder))))


def figures(wheel, db, real):
    pairs = [(run, digest_output(db, "s", run.command, run.output, 0)) for run in real]
    for run, sent in pairs:
        print(
            f"  exit {run.status:<3} {len(run.output):>7,} -> {len(sent):>6,}  {run.command[:50]}"
        )
    _compare(wheel, [(run, sent) for run, sent in pairs if sent != run.output])
    yield _size("exit 0", [(run, sent) for run, sent in pairs if run.status == 0])
    yield _size("failing", [(run, sent) for run, sent in pairs if run.status != 0])
    yield _losses(pairs)
    yield _speed(db, max((run for run, sent in pairs if sent != run.output), key=_length))


def _compare(wheel, digested):
    """Measure what the model is sent when the real client replays the outputs in other ways."""
    real = [run for run, _ in digested]
    ways = {
        "our digest": [sent for _, sent in digested],
        "the client's Bash": _replayed(wheel, real, bash, False),
        "context-mode's ctx_execute": _replayed(wheel, real, _execute, True),
        "the same, with an intent": _replayed(wheel, real, _execute_with_intent, True),
    }
    print(f"\n  {'size, of the whole output':<28}exit 0  failing  failure lines lost")
    for way, texts in ways.items():
        pairs = list(zip(real, texts, strict=True))
        sound, failing = (
            _share([pair for pair in pairs if bool(pair[0].status) is fails])
            for fails in (False, True)
        )
        print(f"  {way:<28}{sound:5.1f}% {failing:7.1f}%  {_lost(pairs)}")


def _execute(code, **more):
    return step(ctx("execute", language="shell", code=code, **more))


def _execute_with_intent(code):
    return _execute(code, intent="failures, errors and warnings")


def _replayed(wheel, real, call, context_mode):
    with wheel.home() as home:
        steps = []
        for number, run in enumerate(real):
            (home.project / f"{number}.txt").write_text(run.output)
            steps.append(call(f"sh -c 'cat {number}.txt; exit {run.status}'"))
        model = Model(steps)
        home.claude(model, "Build", context_mode=context_mode, env=WAIT_FOR_SERVERS, timeout=600)
        return model.results()


def _length(run):
    return len(run.output)


def _size(which, pairs):
    digested = [(run, sent) for run, sent in pairs if sent != run.output]
    each = statistics.median(100 * len(sent) / len(run.output) for run, sent in digested)
    beside = (
        f"{len(digested)} of {len(pairs)} outputs digested, median {each:.0f}%; "
        f"with those left whole, {_share(pairs):.1f}%"
    )
    return Figure(f"size of digested results, {which}", _share(digested), "%", 20, beside)


def _share(pairs):
    return 100 * sum(len(sent) for _, sent in pairs) / sum(len(run.output) for run, _ in pairs)


def _losses(pairs):
    digested = [(run, sent) for run, sent in pairs if sent != run.output]
    total = sum(len(_naming_a_failure(run)) for run, _ in digested)
    assert total, "no digested output named a planted failure"
    ends = [(run, _ends(run.output, len(sent))) for run, sent in digested]
    beside = f"of {total}; a head and tail of the same size loses {_lost(ends)}"
    return Figure("lost lines that name a planted failure", _lost(digested), "", 0, beside)


def _ends(text, size):
    return text[: size // 2] + text[-size // 2 :]


def _lost(pairs):
    return sum(
        line not in strip_terminal_codes(sent)
        for run, sent in pairs
        for line in _naming_a_failure(run)
    )


def _naming_a_failure(run):
    lines = (line.strip() for line in strip_terminal_codes(run.output).splitlines())
    return [line for line in lines if any(name in line for name in run.planted)]


def _speed(db, run):
    text = run.output * (1_000_000 // len(run.output) + 1)
    times = [milliseconds(lambda: digest_output(db, "s", run.command, text, 0)) for _ in range(7)]
    beside = f"`{run.command}` repeated; with redaction and storing; the best of 7"
    return Figure("time for 1 MB", min(times), " ms", 200, beside)
