"""From an address to the code that speaks to it, which is imported only now."""

from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from typing import Protocol

from ctxstats.core.config import TeamSettings
from ctxstats.core.errors import UserError, install_advice
from ctxstats.core.paths import Paths
from ctxstats.team.record import Record
from ctxstats.team.targets import Target, TargetKind


class Destination(Protocol):
    """Making one checks its address, but connects to nothing and imports no driver.

    Every failure is a `UserError` that names the server, the cause and the next step, and holds
    no password. No call waits much longer than `[team] timeout_seconds`.
    """

    @property
    def name(self) -> str:
        """Its address in one spelling, with no secret. What was sent is remembered under it."""

    @property
    def wants_timeline(self) -> bool: ...

    @property
    def replaces(self) -> bool:
        """Whether a later version takes the place of an earlier one.

        If not, it gets no tombstones, and the daemon waits until a session is at rest.
        """

    def preview(self, records: Sequence[Record]) -> Iterable[object]:
        """Exactly what `send` would send, as values to print as JSON, one a line."""

    def send(self, records: Sequence[Record]) -> None:
        """Returns once the server has them all. After a failure, they are all sent again."""

    def check(self) -> None:
        """For `doctor` and a first push: reach the server and log in, but store nothing."""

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
    if not all(map(_is_installed, _EXTRAS[kind])):
        raise UserError(f"This needs the `{kind}` extra. {install_advice(*_EXTRAS[kind].values())}")


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:  # The package above it is missing too.
        return False


def open_destination(target: Target, settings: TeamSettings, paths: Paths) -> Destination:
    settings = target.over(settings)
    if target.kind == "clickhouse":
        from ctxstats.team.clickhouse.destination import ClickHouse

        return ClickHouse(target.url, settings, paths)
    from ctxstats.team.otlp.destination import Otlp

    return Otlp(target.url, settings, paths)
