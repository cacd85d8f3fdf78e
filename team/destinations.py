"""From an address to the code that speaks to it, which is imported only now."""

from importlib.util import find_spec

from ctxstats.core.config import TeamSettings
from ctxstats.core.errors import UserError, install_advice
from ctxstats.core.paths import Paths
from ctxstats.team.destination import Destination
from ctxstats.team.targets import Kind, Target

_EXTRAS: dict[Kind, dict[str, str]] = {
    "clickhouse": {"clickhouse_driver": "clickhouse-driver>=0.2.11,<0.3"},
    "otlp": {
        "opentelemetry.sdk": "opentelemetry-sdk>=1.46,<2",
        "opentelemetry.exporter.otlp.proto.common": (
            "opentelemetry-exporter-otlp-proto-common>=1.46,<2"
        ),
    },
}
"""Each extra's modules, and the packages that bring them."""


def require_extra(kind: Kind) -> None:
    if not all(map(_is_installed, _EXTRAS[kind])):
        raise UserError(f"This needs the `{kind}` extra. {install_advice(*_EXTRAS[kind].values())}")


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:  # The package above it is missing too.
        return False


def destination_of(target: Target, settings: TeamSettings, paths: Paths) -> Destination:
    settings = target.over(settings)
    if target.kind == "clickhouse":
        from ctxstats.team.clickhouse.destination import ClickHouse

        return ClickHouse(target.url, settings, paths)
    from ctxstats.team.otlp.destination import Otlp

    return Otlp(target.url, settings, paths)
