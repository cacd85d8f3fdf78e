"""The interface that ClickHouse and OpenTelemetry implement for a push, and how to open one."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Protocol

from ..core.config import TeamSettings
from ..core.errors import UserError, install_advice
from ..core.paths import Paths
from .record import Record
from .targets import Target, TargetKind


class Destination(Protocol):
    """A server that records are pushed to.

    Creating one checks its address, but connects to nothing and imports no driver. Every failure
    is a `UserError` that names the server, the cause and the next step, and holds no password.
    No call waits much longer than `[team] timeout_seconds`.
    """

    name: str  # The normalized address, with no secret. The ledger is keyed by it.
    wants_timeline: bool  # Whether its records need each step of the session.
    replaces: bool  # Whether a later version replaces an earlier one. If not, it gets no tombstone.

    def preview(self, records: Sequence[Record]) -> Iterable[object]:
        """Return exactly what `send` would send, as values to print as JSON lines."""

    def send(self, records: Sequence[Record]) -> None:
        """Send the records, and wait until the server has them. If it fails, all are sent again."""

    def check(self) -> None:
        """Reach the server and log in, but store nothing."""

    def close(self) -> None: ...


_EXTRAS: dict[TargetKind, dict[str, str]] = {
    "clickhouse": {"clickhouse_driver": "clickhouse-driver>=0.2.11,<0.3"},
    "otlp": {
        "opentelemetry.sdk": "opentelemetry-sdk>=1.46,<2",
        "opentelemetry.exporter.otlp.proto.common": (
            "opentelemetry-exporter-otlp-proto-common>=1.46,<2"
        ),
    },
}
"""Each extra's modules, and the packages that bring them."""


def require_extra(kind: TargetKind) -> None:
    with suppress(ImportError):  # Raised if the package above a module is missing too.
        if all(map(find_spec, _EXTRAS[kind])):
            return
    raise UserError(f"This needs the `{kind}` extra. {install_advice(*_EXTRAS[kind].values())}")


def open_destination(target: Target, settings: TeamSettings, paths: Paths) -> Destination:
    settings = target.apply_to(settings)
    if target.kind == "clickhouse":
        from .clickhouse.destination import ClickHouse

        return ClickHouse(target.url, settings, paths)
    from .otlp.destination import Otlp

    return Otlp(target.url, settings, paths)
