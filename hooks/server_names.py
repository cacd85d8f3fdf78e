"""What the client calls our two MCP servers."""

RECORDER = "ctx-stats"

RUNTIME = "ctx"
"""Short, since it is part of each tool's name in every request."""
