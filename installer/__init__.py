"""Setting ctx-stats up and taking it away: install, uninstall, purge, and finishing an upgrade.

Nothing here prints. A function with several steps passes each one's result to `report`, as a line.
"""
