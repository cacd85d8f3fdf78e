"""The disk space of a new install with no extras, compiled as install.sh leaves it."""

import subprocess
import tempfile
from pathlib import Path

from harness import Figure, Wheel


def measure(_):
    # An environment that is kept between runs may hold more.
    with tempfile.TemporaryDirectory() as folder:
        Wheel.install(Path(folder))
        [packages] = Path(folder).glob("lib/*/site-packages")
        sizes = {entry.name: megabytes(entry) for entry in packages.iterdir()}
        total = megabytes(folder)
    largest = sorted(sizes, key=sizes.get, reverse=True)[:5]
    beside = ", ".join(f"{name} {sizes[name]:.0f} MB" for name in largest)
    yield Figure("the environment", total, " MB", 170, beside)


def megabytes(path):
    return int(subprocess.check_output(["du", "-sk", path]).split()[0]) * 1024 / 1e6
