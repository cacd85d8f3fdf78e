"""The least MCP server: its one tool answers with its arguments. It starts in milliseconds."""

import json
import sys

for request in map(json.loads, sys.stdin):
    results = {
        "initialize": {
            "protocolVersion": (request.get("params") or {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "echo", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": " ".join(sys.argv[1:])}]},
    }
    if "id" in request:
        known = request["method"] in results
        refusal = {"error": {"code": -32601, "message": "Unknown method"}}
        answer = {"result": results[request["method"]]} if known else refusal
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
