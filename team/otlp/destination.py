"""Push sessions to an OpenTelemetry receiver."""

import hashlib
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ...core.config import TeamSettings
from ...core.errors import UserError
from ...core.paths import Paths
from ..record import Record, SessionRecord
from . import endpoint, metrics, traces
from .payload import Metrics, Span, Traces
from .receiver_ledger import ReceiverLedger

if TYPE_CHECKING:
    from .transport import Transport

_SPANS_PER_REQUEST = 1000  # About 0.5 MB, where receivers commonly take 4 MB.
_TICK_NS = 1_000_000  # Metric stores keep milliseconds, and refuse two values for one.

Deliver = Callable[[Metrics | Traces], int | None]
"""Sends a payload, and may return how many spans or points the receiver rejected."""


class Otlp:
    replaces = False

    def __init__(self, url: str, settings: TeamSettings, paths: Paths) -> None:
        self.name = endpoint.base_address(url)
        self._settings, self._paths = settings, paths
        self._signals = endpoint.wanted_signals(settings)
        self.wants_timeline = "traces" in self._signals
        self._file = paths.team / f"otlp-{hashlib.sha256(self.name.encode()).hexdigest()[:12]}.db"
        self._ledgers: dict[bool, ReceiverLedger] = {}
        self._transports: dict[endpoint.OtlpSignal, Transport] = {}
        self._last_ns = 0

    def preview(self, records: Sequence[Record]) -> Iterable[object]:
        payloads: list[Metrics | Traces] = []
        with self._ledger(dry_run=True) as ledger:
            self._export(records, ledger, payloads.append)
        return payloads

    def send(self, records: Sequence[Record]) -> None:
        with self._ledger(dry_run=False) as ledger:
            self._export(records, ledger, self._deliver)

    def check(self) -> None:
        for signal in self._signals:
            self._transport(signal).post(None)

    def close(self) -> None:
        for ledger in self._ledgers.values():
            ledger.close()
        for transport in self._transports.values():
            transport.close()
        self._ledgers, self._transports = {}, {}

    @contextmanager
    def _ledger(self, dry_run: bool) -> Iterator[ReceiverLedger]:
        try:
            if dry_run not in self._ledgers:
                self._ledgers[dry_run] = ReceiverLedger(self._file, dry_run=dry_run)
            yield self._ledgers[dry_run]
        except sqlite3.Error as error:
            raise UserError(
                f"Can't use {self._file}, which lists what {self.name} was sent: {error}. "
                "If it is damaged, move it away; sessions sent again may then count twice."
            ) from error

    def _export(self, records: Sequence[Record], ledger: ReceiverLedger, deliver: Deliver) -> None:
        by_resource: dict[int, list[SessionRecord]] = defaultdict(list)
        for record in records:
            if isinstance(record, SessionRecord):
                resource = endpoint.resource_attributes(record.machine)
                number = ledger.update_session(record.session, resource, metrics.counts(record))
                by_resource[number].append(record)
        ledger.commit()
        for number, sessions in by_resource.items():
            if "metrics" in self._signals:
                self._export_metrics(number, ledger, deliver)
            if "traces" in self._signals:
                spans = ledger.unsent(span for each in sessions for span in traces.spans(each))
                self._export_spans(number, spans, ledger, deliver)

    def _export_metrics(self, number: int, ledger: ReceiverLedger, deliver: Deliver) -> None:
        resource = ledger.resource(number)
        # The zeros go alone and first: repeated after a sum, they would look like a restart.
        began, rejected = self._now_ns(), None
        if zeros := ledger.initial_zeros(number, began):
            rejected = deliver(Metrics(resource, zeros))
            ledger.start_series(number, began)
        sums = ledger.sums(number, self._now_ns())
        ledger.commit()
        if rejected := deliver(Metrics(resource, sums)) or rejected:
            raise UserError(
                f"{self.name} rejected {rejected} of {len(sums)} metric points. Its log says why. "
                "The next push sends the sums again."
            )

    def _export_spans(
        self, number: int, spans: list[Span], ledger: ReceiverLedger, deliver: Deliver
    ) -> None:
        for start in range(0, len(spans), _SPANS_PER_REQUEST):
            some = spans[start : start + _SPANS_PER_REQUEST]
            rejected = deliver(Traces(ledger.resource(number), some))
            ledger.mark_sent(some)
            ledger.commit()
            if rejected:
                raise UserError(
                    f"{self.name} rejected {rejected} of {len(some)} spans. Its log says why. "
                    "OTLP doesn't say which, so they can't be sent again. Push again for the rest."
                )

    def _deliver(self, payload: Metrics | Traces) -> int:
        return self._transport("traces" if isinstance(payload, Traces) else "metrics").post(payload)

    def _transport(self, signal: endpoint.OtlpSignal) -> "Transport":
        from .transport import Transport  # A dry run needs no SDK.

        if signal not in self._transports:
            resolved = endpoint.endpoint_for(signal, self.name, self._settings, self._paths)
            self._transports[signal] = Transport(resolved)
        return self._transports[signal]

    def _now_ns(self) -> int:
        """Return the time, at least a millisecond after the last one returned."""
        self._last_ns = max(time.time_ns(), self._last_ns + _TICK_NS)
        return self._last_ns
