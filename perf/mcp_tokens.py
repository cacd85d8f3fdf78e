"""Tokens that the MCP server adds to each request of the real client, as bytes ÷ 4."""

import json

from harness import Figure
from real_sessions import WAIT_FOR_SERVERS
from rig import Model

_WAYS = {"tools deferred": ("true", 150), "every tool loaded": ("false", 1_000)}


def measure(wheel):
    with wheel.home() as home:
        without = {way: _first_request(home, search) for way, (search, _) in _WAYS.items()}
        home.run("install", "--mcp")
        for way, (search, at_most) in _WAYS.items():
            request = _first_request(home, search)
            assert b"search_history" in request, "the client did not offer our tools"
            added = len(request) - len(without[way])
            yield Figure(f"tokens added, {way}", added / 4, "", at_most, f"{added:,} bytes")


def _first_request(home, tool_search):
    model = Model()
    home.claude(model, "Say hello", env=WAIT_FOR_SERVERS | {"ENABLE_TOOL_SEARCH": tool_search})
    return json.dumps(model.bodies()[0], ensure_ascii=False, separators=(",", ":")).encode()
