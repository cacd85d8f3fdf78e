"""`ctx-stats mcp`: serve read-only tools on standard input and output, until the input ends."""

import argparse
import os
import signal
import sys

from .main import INTERRUPTED

EPILOG = "docs/daily-use.md describes the tools."


def run(_: argparse.Namespace) -> None:
    prepare_to_serve("`ctx-stats install --mcp`")
    from ..mcp_server.server import Server

    Server().run("stdio")


def prepare_to_serve(registered_by: str) -> None:
    """Exit at once on Ctrl-C, and tell a person at a terminal what this is."""
    # A thread waits on the input, and an orderly exit would wait for that thread.
    signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    if sys.stdin.isatty():
        hint = f"Waiting for an MCP client. {registered_by} registers this server."
        print(hint, file=sys.stderr)
