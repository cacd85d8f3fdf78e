"""The filters that every question takes."""

from typing import TYPE_CHECKING

from msgspec import Struct, json

if TYPE_CHECKING:
    from ..signals.report import Overview

# SQL for real sessions. It leaves out an id that has only a title, a report or an end event.
IS_SESSION = "s.requests + s.tool_calls + coalesce(s.started_at, 0) > 0"
# SQL for a title. It is held back after an upgrade, until the session has been redacted again.
TITLE = "iif(s.unredacted, NULL, s.title)"


def is_session(row: "Overview") -> bool:
    """Apply the rule of `IS_SESSION` to a loaded row."""
    return bool(row.started_at or row.requests or row.tool_calls)


class Filters(Struct, frozen=True, kw_only=True):
    """Which sessions and which period a question covers. None sets no limit."""

    since: float | None = None
    until: float | None = None
    projects: tuple[str, ...] | None = None
    sessions: tuple[str, ...] | None = None

    @property
    def is_narrowed(self) -> bool:
        return self != NO_FILTERS

    def where_sessions(self) -> tuple[str, list[object]]:
        """Return the SQL condition for sessions `s` that were active at any time in the period."""
        return self.where("s.started_at", "s.last_at")

    def where(self, first: str, last: str | None = None) -> tuple[str, list[object]]:
        """Return an SQL condition and its values, for sessions `s` and times `first` to `last`."""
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
                # One JSON value, since SQLite may refuse a statement with over 32,766 values.
                clauses.append(f"s.{column} IN (SELECT value FROM json_each(?))")
                values.append(json.encode(names).decode())
        return " AND ".join(clauses), values


NO_FILTERS = Filters()
