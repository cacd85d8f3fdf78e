"""`ctx-stats plugins measure`: what a plugin adds, found by running the client with and without."""

import argparse
from pathlib import Path

from . import options

EPILOG = """\
It runs each plugin's own code, with your own Claude Code, in a throw-away home
and against a scripted model. It spends nothing."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="an installed plugin (default: each enabled one)")
    text = "a plugin that need not be installed; may be repeated"
    add("--plugin-dir", action="append", default=[], type=Path, metavar="FOLDER", help=text)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    raise NotImplementedError
