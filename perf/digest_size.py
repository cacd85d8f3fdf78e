"""How much smaller digests make real output, and whether the planted failures survive."""

import re
import statistics
import tempfile
from pathlib import Path

from ctxstats.runtime.database import opened
from ctxstats.runtime.digests import shortened
from ctxstats.runtime.digests.terminal import plain
from harness import Figure, milliseconds
from toolchains import runs

# These name a test that fails, but only to say that it has started.
_ANNOUNCES = re.compile(r"=== RUN ")


def measure(_wheel):
    with tempfile.TemporaryDirectory() as folder, opened(Path(folder, "runtime.db")) as db:
        yield from figures(db, list(runs(Path(folder))))


def figures(db, real):
    pairs = [(run, shortened(db, "s", run.command, run.output, 0)) for run in real]
    for run, sent in pairs:
        print(
            f"  exit {run.status:<3} {len(run.output):>7,} -> {len(sent):>6,}  {run.command[:50]}"
        )
    yield _size("exit 0", [(run, sent) for run, sent in pairs if run.status == 0])
    yield _size("failing", [(run, sent) for run, sent in pairs if run.status != 0])
    yield _losses(pairs)
    yield _speed(db, max((run for run, sent in pairs if sent != run.output), key=_length))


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
    total = ours = peers = 0
    for run, sent in pairs:
        if sent != run.output:
            half = len(sent) // 2
            ends = plain(run.output[:half] + run.output[-half:])
            lines = _naming_a_failure(run)
            total += len(lines)
            ours += sum(line not in sent for line in lines)
            peers += sum(line not in ends for line in lines)
    assert total, "no digested output named a planted failure"
    beside = f"of {total}; a head and tail of the same size loses {peers}"
    return Figure("lost lines that name a planted failure", ours, "", 0, beside)


def _naming_a_failure(run):
    lines = (line.strip() for line in plain(run.output).splitlines() if not _ANNOUNCES.match(line))
    return [line for line in lines if any(name in line for name in run.planted)]


def _speed(db, run):
    text = run.output * (1_000_000 // len(run.output) + 1)
    times = [milliseconds(lambda: shortened(db, "s", run.command, text, 0)) for _ in range(7)]
    beside = f"`{run.command}` repeated; with redaction and storing; the best of 7"
    return Figure("time for 1 MB", min(times), " ms", 200, beside)
