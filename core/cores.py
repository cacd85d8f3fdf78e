"""How many processor cores this process may keep busy."""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

_QUOTA = Path("/sys/fs/cgroup/cpu.max")  # Microseconds of CPU for each period, or "max".


def usable_cores() -> int:
    """Return the cores that it may run on, but no more than its container's quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, _QUOTA.read_bytes().split())
        return min(cores, math.ceil(quota / period))
    return cores
