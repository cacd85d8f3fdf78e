"""`ctx-stats doctor`: check that events reach the store."""

import argparse
from pathlib import Path

from ctxstats.cli import options
from ctxstats.cli.console import print_json
from ctxstats.core.formatting import counted
from ctxstats.core.paths import Paths
from ctxstats.core.sanitize import sanitize
from ctxstats.doctor.checks import run_checks
from ctxstats.doctor.result import Check
from ctxstats.views.terminal import Screen
from rich.text import Text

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
    fix = (
        [Text(sanitize(check.fix), "bold" if check.status == "failed" else "dim")]
        if check.fix
        else []
    )
    screen.block(f"{mark} {check.name}", [*check.detail.split("\n"), *fix], 14, colour)
