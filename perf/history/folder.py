"""A client's folder of sessions, from a few lines to tens of megabytes each."""

import os
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from .text import Writer
from .transcript import Transcript

_PROJECTS = 25
_FIRST_DAY, _SECONDS = 1_772_000_000, 180 * 86_400
_MEDIAN_BYTES, _MEAN_BYTES = 100_000, 600_000
_LARGEST_BYTES = 40_000_000
_FORKED = 0.04


@contextmanager
def generated(megabytes):
    """Yield a temporary folder of logs, and their totals."""
    with tempfile.TemporaryDirectory(prefix="ctx-stats-logs-") as scratch:
        totals = generate(Path(scratch), megabytes)
        # Writing them back to the disk would otherwise slow whatever is timed first.
        os.sync()
        yield Path(scratch), totals


def generate(folder, megabytes, seed=1):
    """Fill `folder` as a CLAUDE_CONFIG_DIR. Returns the right totals, and how much was written."""
    write, left, sizes = Writer(seed), megabytes * 1_000_000, []
    # One of the largest kind in each 500 MB, which chance alone would often leave out.
    while left > 0:
        is_largest = len(sizes) % 700 == 0 and left > 5 * _LARGEST_BYTES
        size = _LARGEST_BYTES if is_largest else write.size(_MEDIAN_BYTES, _MEAN_BYTES)
        sizes.append(min(size, left))
        left -= sizes[-1]
    return _write(folder, seed, sizes)


def generate_many(folder, sessions, mean_bytes, seed=1):
    """Fill `folder` with this many sessions, and a few forks of them."""
    write = Writer(seed)
    median = mean_bytes * _MEDIAN_BYTES // _MEAN_BYTES
    return _write(folder, seed, [write.size(median, mean_bytes) for _ in range(sessions)])


def _write(folder, seed, sizes):
    with ProcessPoolExecutor() as pool:
        written = pool.map(partial(_session, folder, seed), range(len(sizes)), sizes, chunksize=8)
        return sum(written, Counter())


def _session(folder, seed, number, size):
    write = Writer(f"{seed}:{number}")
    cwd = f"/home/dev/code/project-{int(_PROJECTS * write.random() ** 2)}"
    logs = folder / "projects" / cwd.replace("/", "-")
    sessions = [Transcript(write, logs, cwd, _FIRST_DAY + write.uniform(0, _SECONDS))]
    if write.random() < _FORKED:
        size //= 2
        sessions[0].run(size)
        sessions.append(Transcript(write, logs, cwd, sessions[0].at + 60))
        sessions[1].copy(sessions[0])
    sessions[-1].run(size + sessions[-1].size)
    for each in sessions:
        os.utime(logs / f"{each.session}.jsonl", (each.at, each.at))
    return sum((each.totals for each in sessions), Counter(sessions=len(sessions)))
