"""The MCP server `ctx`: its protocol (`stdio`), its list of tools (`tool_set`) and each tool."""
