"""Send shareable session summaries to a team's servers, and query those servers.

A push picks the sessions that may leave (`exclusion`), builds a record of each one that the
destination lacks (`outbox`, `record`), sends the records (`sender`, `clickhouse/`, `otlp/`), and
notes what arrived (`sent_ledger`). A tombstone is a record that deletes a forgotten session.
"""
