"""The team's sessions in ClickHouse."""
