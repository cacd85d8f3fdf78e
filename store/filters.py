"""The filters that every question takes."""

from typing import TYPE_CHECKING

from msgspec import Struct, json

if TYPE_CHECKING:
    from ctxstats.signals.report import Overview


IS_SESSION = "s.requests + s.tool_calls + coalesce(s.started_at, 0) > 0"
"""SQL that leaves out an id with only a title, a report or the hook's word that it ended."""


def is_session(row: "Overview") -> bool:
    """The same rule as `IS_SESSION`."""
    return bool(row.started_at or row.requests or row.tool_calls)


class Filters(Struct, frozen=True, kw_only=True):
    since: float | None = None
    until: float | None = None
    projects: tuple[str, ...] | None = None
    sessions: tuple[str, ...] | None = None

    def where(self, first: str, last: str | None = None) -> tuple[str, list[object]]:
        """SQL for rows that span the times `first` to `last`, with `sessions` joined as `s`."""
        clauses = [IS_SESSION]
        values: list[object] = []
        if self.since is not None:
            clauses.append(f"{last or first} >= ?")
            values.append(self.since)
        if self.until is not None:
            clauses.append(f"{first} < ?")
            values.append(self.until)
        for column, names in (("project", self.projects), ("id", self.sessions)):
            if names is not None:
                # As one value: SQLite may refuse a statement with over 32,766.
                clauses.append(f"s.{column} IN (SELECT value FROM json_each(?))")
                values.append(json.encode(names).decode())
        return " AND ".join(clauses), values
