"""`ctx-stats runtime serve`: the runtime's tools on standard input and output, until it ends."""

import argparse

from ..mcp import await_client

EPILOG = "docs/runtime.md describes the tools."


def run(_: argparse.Namespace) -> None:
    await_client("`ctx-stats runtime enable`")
    from ...runtime.tools.stdio import serve
    from ...runtime.tools.tool_set import ToolSet

    serve(ToolSet.for_client())
