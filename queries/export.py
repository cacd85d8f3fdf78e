"""Read the sessions of an export. With `share`, everything passes through the allow-list."""

from collections.abc import Iterator
from functools import cached_property
from sqlite3 import Connection

from ..core.paths import Paths
from ..settings.loading import Settings
from ..sharing import for_views
from ..sharing.public_names import Labels
from ..sharing.summary import SharedEntry, shared_entry, shared_summary
from ..signals.chart_series import ChartData, chart_data
from ..signals.event_rows import EventRow, event_rows
from ..signals.report import Report
from ..signals.totals import PeriodSummary
from ..store.filters import Filters
from ..store.replay import load_analysis
from ..store.sessions import load_report
from . import spending
from .conversation import Outline, outline
from .conversation_texts import Message, messages
from .parts import usage_by_part
from .period_reports import reports_within
from .plugins import pooled_bills
from .sessions import list_sessions


class ExportSelection:
    """The sessions to export: one id, several ids, or all that some filters select."""

    def __init__(self, db: Connection, sessions: str | list[str] | Filters, *, share: bool) -> None:
        if isinstance(sessions, Filters):
            self._ids = [each.id for each in list_sessions(db, sessions)]
            self._filters = sessions
        else:
            self._ids = [sessions] if isinstance(sessions, str) else sessions
            self._filters = Filters(sessions=tuple(self._ids))
        self.is_single = isinstance(sessions, str)
        self._db, self._label = db, Labels("session")
        self.shared = share

    def shared_entries(self) -> Iterator[SharedEntry]:
        return (shared_entry(load_report(self._db, each), self._label(each)) for each in self._ids)

    def reports(self) -> Iterator[Report]:
        return (self._for_view(load_report(self._db, each)) for each in self._ids)

    def _for_view(self, report: Report) -> Report:
        if not self.shared:
            return report
        return for_views.as_report(shared_summary(report, self._label(report.session.id)))

    def events(self) -> Iterator[EventRow]:
        for each in self._ids:
            rows = event_rows(load_analysis(self._db, each, self._settings.signal_config))
            yield from for_views.shared_events(rows, self._label(each)) if self.shared else rows

    def charts(self) -> ChartData:
        """Return the data for the charts of a single session."""
        found = chart_data(load_analysis(self._db, self._ids[0], self._settings.signal_config))
        return for_views.shared_chart_data(found) if self.shared else found

    def conversation(self) -> tuple[Outline, Iterator[Message]]:
        """Return a single session's conversation, unfolded. It is never for sharing."""
        found, rules = outline(self._db, self._ids[0]), self._settings.rules
        return found, messages(self._db, found, found.entries, rules)

    def period(self) -> PeriodSummary:
        db, filters = self._db, self._filters
        found = PeriodSummary(
            totals=spending.totals(db, filters),
            days=spending.usage_by(db, filters, "day"),
            projects=spending.usage_by(db, filters, "project"),
            models=spending.usage_by(db, filters, "model"),
            costliest=spending.usage_by(db, filters, "session"),
            bills=pooled_bills(db, filters),
            parts=[(row.key, row.cost_usd or 0) for row in usage_by_part(db, filters, None)],
            reports=list(map(self._for_view, reports_within(db, self._ids, filters))),
        )
        return for_views.shared_period(found, self._label) if self.shared else found

    @cached_property
    def _settings(self) -> Settings:
        return Settings.load(Paths.from_environment())
