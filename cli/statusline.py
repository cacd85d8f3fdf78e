"""`ctx-stats statusline`: print Claude Code's status line. `main` has a quicker way to it."""

import argparse

from ..core.paths import Paths
from ..hooks.scripts import statusline


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Claude Code's status line, from the JSON that it gives on standard input.\n"
        "`ctx-stats install --statusline` sets it up."
    )


def run(_: argparse.Namespace) -> int:
    return statusline.main(str(Paths.from_environment().state))
