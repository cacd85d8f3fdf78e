"""A project's SQLite database, and the records in it that several parts share."""
