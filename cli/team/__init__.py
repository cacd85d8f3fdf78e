"""`ctx-stats team`: many machines' numbers together. Each action is a module of this package."""

import argparse

from ..actions import add_actions

ACTIONS = {
    "push": "send shareable summaries to ClickHouse or an OpenTelemetry receiver",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_actions(parser, __name__, ACTIONS)
