"""SQLite: migrations, writes, queries, search and retention."""
