"""`ctx-stats runtime serve`: the runtime's tools on standard input and output, until it ends."""

import argparse

from ..mcp import prepare_to_serve

EPILOG = "docs/runtime.md describes the tools."


def run(_: argparse.Namespace) -> None:
    prepare_to_serve("`ctx-stats runtime enable`")
    from ...runtime.tools.stdio import serve
    from ...runtime.tools.tool_set import ToolSet

    serve(ToolSet.for_client())
