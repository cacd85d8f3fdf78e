"""`ctx-stats runtime`: the opt-in context runtime. Each action is a module of this package."""

import argparse
from importlib import import_module

ACTIONS: dict[str, str] = {
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    for name, summary in ACTIONS.items():
        module = import_module(f".{name}", __package__)
        action = actions.add_parser(name, help=summary)
        module.configure(action)
        action.set_defaults(run=module.run)
