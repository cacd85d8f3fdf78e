"""`ctx-stats bench`: controlled experiments. Each action is a module of this package."""

import argparse

from ctxstats.cli.parser import add_actions

ACTIONS = {
    "init": "write a commented suite for this repository",
    "run": "run a suite's tasks with each arm and without, and compare",
    "report": "a benchmark's verdicts, with an interval plot for each arm",
    "trial": "start Claude Code with a plugin on or off by a coin toss",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_actions(parser, __name__, ACTIONS)
