"""A command whose actions are each a module of its package."""

import argparse
from collections.abc import Mapping
from importlib import import_module


def add_actions(
    parser: argparse.ArgumentParser, package: str, summaries: Mapping[str, str]
) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    for name, summary in summaries.items():
        module = import_module(f".{name}", package)
        action = actions.add_parser(name, help=summary)
        module.configure(action)
        action.set_defaults(run=module.run)
