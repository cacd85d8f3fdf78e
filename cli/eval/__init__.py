"""`ctx-stats eval`: checks of a plugin's answers. Each action is a module of this package."""

import argparse

from ..actions import add_actions

ACTIONS = {
    "responses": "score answers with a plugin and without, by its rubric",
    "corpus": "check a deterministic analyzer against labelled cases",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_actions(parser, __name__, ACTIONS)
