"""Time and memory of the first index and of a warm pack, at a usual size and at ten times that.

The files are real: the Python sources of the packages installed here. Memory is that of the
command and all that it starts, read from /proc, so this runs on Linux only.
"""

import subprocess
import time
from statistics import median
from typing import NamedTuple

from harness import Figure, resident_mb
from index_build import fill_project

_USUAL, _LARGE = 1_500, 15_000
_TASK = "A redirect drops the Authorization header when the host stays the same"


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(wheel):
    usual, large = (_costs(wheel, files) for files in (_USUAL, _LARGE))
    # Even a warm pack looks at every file's size and time. Of their text, only a batch is held.
    for what in usual:
        small, big = usual[what], large[what]
        sizes = f"{_USUAL:,} and {_LARGE:,} files"
        times = f"{small.seconds:.2f} s and {big.seconds:.2f} s for {sizes}, the whole command"
        yield Figure(f"{what}, time at 10x", big.seconds / small.seconds, "x", 12, times)
        memory = f"{small.megabytes:.0f} MB and {big.megabytes:.0f} MB at most, for {sizes}"
        yield Figure(f"{what}, memory at 10x", big.megabytes / small.megabytes, "x", 4, memory)


def _costs(wheel, files):
    with wheel.home() as home:
        fill_project(home.project, files)
        for words in (["init", "--quiet"], ["add", "--all"]):
            subprocess.run(["git", *words], cwd=home.project, env=home.env, check=True)
        first, *warm = (_pack(home) for _ in range(4))
        answer = home.json("pack", _TASK)
        assert answer["files"] and not answer["partial"], answer["gaps"]
    return {"first index": first, "warm pack": Cost(*map(median, zip(*warm, strict=True)))}


def _pack(home):
    began, peak = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = [home.command, "pack", _TASK]
    with subprocess.Popen(command, cwd=home.project, env=home.env, **quiet) as process:
        while process.poll() is None:
            peak = max(peak, resident_mb(process.pid))
            time.sleep(0.02)
    assert process.returncode == 0, "the pack failed"
    return Cost(time.perf_counter() - began, peak)
