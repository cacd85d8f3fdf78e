"""`ctx-stats runtime`: the opt-in context runtime. Each action is a module of this package."""

import argparse

from ctxstats.cli.parser import add_actions

ACTIONS = {
    "enable": "turn the runtime on, or some of its parts",
    "disable": "turn it off, or some of its parts",
    "status": "which parts are on, and what keeps any from working",
    "plan": "a session's plan, with its versions, milestones and blockers",
    "memory": "list, add to or forget what is remembered of a project",
    "handoff": "where a session stopped: goal, done, open, failing and next",
    "serve": "the runtime's MCP server, which Claude Code starts",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_actions(parser, __name__, ACTIONS)
