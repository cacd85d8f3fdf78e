"""`ctx-stats bench`: controlled experiments. Each action is a module of this package."""

import argparse
from importlib import import_module

ACTIONS = {
    "init": "write a commented suite for this repository",
    "run": "run a suite's tasks with each arm and without, and compare",
    "report": "a benchmark's verdicts, with an interval plot for each arm",
    "trial": "start Claude Code with a plugin on or off by a coin toss",
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    for name, summary in ACTIONS.items():
        module = import_module(f".{name}", __package__)
        action = actions.add_parser(name, help=summary)
        module.configure(action)
        action.set_defaults(run=module.run)
