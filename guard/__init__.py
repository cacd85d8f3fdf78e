"""The opt-in guard, which stops a session at a cap and warns before a cold cache is rewritten.

`hooks/scripts/guard.sh` runs between any two requests of an agent. It asks `server.py`, unless the
agent holds a lease (`leases.py`). The server is not the daemon, which yields to other work, may be
deep in an import, and may not record this project. It reads the session's logs itself, with the
daemon's readers and signals (`spending.py`), and stores no text.
"""
