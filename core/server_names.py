"""The names under which our two MCP servers are registered with the client."""

RECORDER = "ctx-stats"  # Answers questions about recorded sessions.
RUNTIME = "ctx"  # Has the runtime's tools. It is short, since every request holds it once per tool.
