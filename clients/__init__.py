"""The coding agents whose sessions ctx-stats reads: `registry.py` has a row and a folder for each.

The rest of the program asks the registry, and does not name a client. The exceptions are the
features that exist only for Claude Code, such as hook installation and the runtime.
"""
