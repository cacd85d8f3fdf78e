"""Store the team's sessions in ClickHouse, and query them."""
