"""The names under which our two MCP servers are registered with the client."""

RECORDER = "ctx-stats"
"""The server that answers questions about recorded sessions."""

RUNTIME = "ctx"
"""The server of the runtime's tools. It is short, since every request holds it once per tool."""
