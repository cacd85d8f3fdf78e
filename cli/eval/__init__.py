"""`ctx-stats eval`: checks of a plugin's answers. Each action is a module of this package."""

import argparse

from ..actions import add_actions

ACTIONS: dict[str, str] = {}


def configure(parser: argparse.ArgumentParser) -> None:
    add_actions(parser, __name__, ACTIONS)
