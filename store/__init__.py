"""The SQLite store: its schema, its writes and its upkeep. Questions are in `queries/`."""
