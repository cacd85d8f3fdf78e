"""The MCP server, with which an agent asks about its own session and searches past ones."""
