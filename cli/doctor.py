"""`ctx-stats doctor`: check that events reach the store."""

import argparse
from pathlib import Path

from rich.text import Text

from ..core.formatting import counted
from ..core.paths import Paths
from ..core.sanitize import sanitize
from ..doctor.checks import run_checks
from ..doctor.result import Check
from ..views.terminal import Screen
from . import options
from .console import print_json

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "failed": ("✗", "red")}


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    screen, checks = Screen(), []
    for check in run_checks(Paths.from_environment(), Path.cwd()):
        checks.append(check)
        if not args.json:
            _show(screen, check)
    failed = sum(check.status == "failed" for check in checks)
    if args.json:
        print_json(ok=not failed, checks=checks)
    else:
        screen.line()
        screen.line(f"{counted(failed, 'check')} failed." if failed else "Recording works.", "bold")
    return 1 if failed else 0


def _show(screen: Screen, check: Check) -> None:
    mark, colour = _MARKS[check.status]
    style = "bold" if check.status == "failed" else "dim"
    fix = [Text(sanitize(check.fix), style)] if check.fix else []
    screen.block(f"{mark} {check.name}", [*check.detail.split("\n"), *fix], 14, colour)
