"""Those whom the writer tells of its sessions."""

from ctxstats.core.paths import Paths
from ctxstats.daemon.listeners.alerts.follower import Alerts
from ctxstats.daemon.listeners.runtime_data import RuntimeData
from ctxstats.daemon.listeners.status_file import StatusFile
from ctxstats.daemon.listeners.summaries import Summaries
from ctxstats.daemon.listeners.team_push import TeamPushes
from ctxstats.daemon.recorder import Follower


def all_listeners(paths: Paths) -> list[Follower]:
    return [
        Summaries(paths),
        StatusFile(paths),
        Alerts(paths),
        RuntimeData(paths),
        TeamPushes(paths),
    ]
