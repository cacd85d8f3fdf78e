"""`ctx-stats runtime`: the opt-in context runtime. Each action is a module of this package."""

import argparse
from importlib import import_module

ACTIONS = {
    "enable": "turn the runtime on, or some of its parts",
    "disable": "turn it off, or some of its parts",
    "status": "which parts are on, and what keeps any from working",
    "serve": "the runtime's MCP server, which Claude Code starts",
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    for name, summary in ACTIONS.items():
        module = import_module(f".{name}", __package__)
        action = actions.add_parser(name, help=summary)
        module.configure(action)
        action.set_defaults(run=module.run)
