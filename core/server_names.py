"""The names of MCP servers: our own two, and the one in a tool's name."""

RECORDER = "ctx-stats"  # Answers questions about recorded sessions.
RUNTIME = "ctx"  # Has the runtime's tools. It is short, since every request holds it once per tool.


def spelled_in_tools(server: str) -> str:
    """Return a server's name as the names of its tools spell it."""
    return "".join(c if (c.isascii() and c.isalnum()) or c == "-" else "_" for c in server)


def split_mcp_name(tool: str) -> tuple[str, str] | None:
    """Return an MCP tool's server and its own name, or None for any other tool."""
    server, separator, name = tool.removeprefix("mcp__").rpartition("__")
    return (server, name) if separator and tool.startswith("mcp__") else None
