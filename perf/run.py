"""Measures the built wheel against its targets. Exits 1 if one is missed."""

import argparse
import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
sys.path.insert(1, str(FOLDER.parent / "tests/support"))

# Every other file here is a benchmark: its `measure(wheel)` yields figures.
BENCHMARKS = sorted({file.stem for file in FOLDER.glob("*.py")} - {"run", "harness"})


def main():
    from harness import Wheel

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(BENCHMARKS)}")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="reuse an environment there")
    parser.add_argument(
        "--localisation", type=Path, nargs=2, metavar=("TASKS", "CLONES"), help="its input"
    )
    args = parser.parse_args()
    if unknown := set(args.names) - set(BENCHMARKS):
        parser.error(f"no benchmark {', '.join(sorted(unknown))}")

    missed = False
    with tempfile.TemporaryDirectory(prefix="ctx-stats-perf-") as scratch:
        wheel = Wheel.install((args.keep or Path(scratch)).absolute())
        machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
        print(f"{machine}, load {os.getloadavg()[0]:.1f}, Python {platform.python_version()}")
        for name in args.names or BENCHMARKS:
            print(f"\n{name}", flush=True)
            benchmark, given = import_module(name), getattr(args, name, None) or []
            if not given and (needs := getattr(benchmark, "NEEDS", None)):
                print(f"  skipped: {needs}")
                continue
            for figure in benchmark.measure(wheel, *given):
                print(figure, flush=True)
                missed |= not figure.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
