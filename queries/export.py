"""What an export is made from. With `--share`, nothing leaves here but through the allow-list."""

from collections.abc import Iterator
from functools import cached_property
from sqlite3 import Connection

from ctxstats.core.paths import Paths
from ctxstats.queries import spending
from ctxstats.queries.plugins import pooled_bills
from ctxstats.settings.loading import Settings
from ctxstats.sharing import for_views
from ctxstats.sharing.public_names import Labels
from ctxstats.sharing.summary import SharedEntry, shared_entry, shared_summary
from ctxstats.signals.chart_series import ChartData, chart_data
from ctxstats.signals.event_rows import EventRow, event_rows
from ctxstats.signals.report import Report
from ctxstats.signals.session import SignalConfig
from ctxstats.signals.totals import PeriodSummary
from ctxstats.store.filters import Filters
from ctxstats.store.replay import load_analysis
from ctxstats.store.sessions import load_report


class ExportSelection:
    """`filters` select the same sessions as `ids`, or are None for a single session."""

    def __init__(
        self, db: Connection, ids: list[str], filters: Filters | None, share: bool
    ) -> None:
        self._db, self._ids, self._filters = db, ids, filters
        self._label = Labels("session")
        self.shared = share
        self.is_single = filters is None

    def summaries(self) -> Iterator[SharedEntry]:
        return (shared_entry(load_report(self._db, each), self._label(each)) for each in self._ids)

    def reports(self) -> Iterator[Report]:
        for each in self._ids:
            whole = load_report(self._db, each)
            yield (
                for_views.as_report(shared_summary(whole, self._label(each)))
                if self.shared
                else whole
            )

    def events(self) -> Iterator[EventRow]:
        for each in self._ids:
            rows = event_rows(load_analysis(self._db, each, self._signal_config))
            yield from for_views.shared_events(rows, self._label(each)) if self.shared else rows

    def course(self) -> ChartData:
        whole = chart_data(load_analysis(self._db, self._ids[0], self._signal_config))
        return for_views.shared_chart_data(whole) if self.shared else whole

    def period(self) -> PeriodSummary:
        db, filters = self._db, self._filters or Filters(sessions=tuple(self._ids))
        whole = PeriodSummary(
            totals=spending.totals(db, filters),
            days=spending.usage_by(db, filters, "day"),
            projects=spending.usage_by(db, filters, "project"),
            models=spending.usage_by(db, filters, "model"),
            costliest=spending.usage_by(db, filters, "session"),
            bills=pooled_bills(db, filters),
            reports=list(self.reports()),
        )
        return for_views.shared_period(whole, self._label) if self.shared else whole

    @cached_property
    def _signal_config(self) -> SignalConfig:
        return Settings.load(Paths.from_environment()).signal_config
