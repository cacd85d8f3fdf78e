"""`ctx-stats guard allow`: let a session that was stopped go on, as far as its cap again."""

import argparse

from ...core.paths import Paths
from ...guard.screens import show_allowed
from ...guard.status import allow


def configure(parser: argparse.ArgumentParser) -> None:
    text = "the start of its id (default: the one that was stopped last)"
    parser.add_argument("session", nargs="?", metavar="SESSION", help=text)


def run(args: argparse.Namespace) -> None:
    show_allowed(*allow(Paths.from_environment(), args.session))
