"""The context runtime: an opt-in plugin for Claude Code that keeps a session's context small.

It has several parts (`parts.py`), each switched on or off by the user (`switches.py`). The client
reaches it in two ways. A hook's payload goes through `hook_server.py`, `hook_handler.py` and
`dispatch.py` to the parts that subscribe to it. An MCP call goes to `tools/`. Both keep their data
in one database per project (`storage/`).

The runtime talks to the recorder only as any plugin can: through reports in the spool.
"""
