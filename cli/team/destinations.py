"""From an address to the code that speaks to it, which is imported only now."""

from ...config import TeamSettings
from ...paths import Paths
from ...team.destination import Destination
from ...team.targets import Target


def destination_of(target: Target, settings: TeamSettings, paths: Paths) -> Destination:
    settings = target.over(settings)
    if target.kind == "clickhouse":
        from ...team.clickhouse.destination import ClickHouseDestination

        return ClickHouseDestination(target.url, settings, paths)
    from ...team.otlp.destination import Otlp

    return Otlp(target.url, settings, paths)
