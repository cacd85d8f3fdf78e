"""The events of the log, and the client-neutral parts that readers make them with.

Nothing here does I/O on logs or the store. The readers themselves are in `clients/`.
"""
