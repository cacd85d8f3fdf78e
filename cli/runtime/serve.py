"""`ctx-stats runtime serve`: the runtime's tools on standard input and output, until it ends."""

import argparse

from ctxstats.cli.mcp import await_client

EPILOG = "docs/runtime.md describes the tools."


def run(_: argparse.Namespace) -> None:
    await_client("`ctx-stats runtime enable`")
    from ctxstats.runtime.tools.stdio import serve
    from ctxstats.runtime.tools.tool_set import ToolSet

    serve(ToolSet.for_client())
