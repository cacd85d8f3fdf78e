"""Calls the MCP server's tools through the SDK's client."""

import os
from unittest import mock

import anyio
from ctxstats.mcp_server.server import Server
from mcp import Client


def call(home, tool, *, env=None, meta=None, **arguments):
    """Return a tool's answer, or its error's text. It runs in this process, which is quicker."""

    async def calling():
        async with Client(Server()) as client:
            return await client.call_tool(tool, arguments, meta=meta)

    variables = home.env | {"CLAUDE_PROJECT_DIR": str(home.project)} | (env or {})
    with mock.patch.dict(os.environ, variables, clear=True):
        result = anyio.run(calling)
    return result.content[0].text if result.is_error else result.structured_content
