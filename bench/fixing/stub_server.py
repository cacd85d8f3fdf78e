"""An MCP server with one tool. It stands in for a user's own, which may need keys or a network."""

import json
import sys


def main() -> None:
    for request in map(json.loads, sys.stdin):
        result: dict[str, object] = {"tools": [{"name": "stub", "inputSchema": {"type": "object"}}]}
        if request.get("method") == "initialize":
            result = {
                "protocolVersion": request["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "stub", "version": "1"},
            }
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


if __name__ == "__main__":
    main()
