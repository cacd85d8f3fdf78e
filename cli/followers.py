"""Those whom the writer tells of its sessions."""

from ctxstats.cli.alerts.follower import Alerts
from ctxstats.cli.runtime.keeper import RuntimeData
from ctxstats.cli.status_board import StatusBoard
from ctxstats.cli.summaries import Summaries
from ctxstats.cli.team_follower import TeamPushes
from ctxstats.daemon.recorder import Follower
from ctxstats.paths import Paths


def followers(paths: Paths) -> list[Follower]:
    return [
        Summaries(paths),
        StatusBoard(paths),
        Alerts(paths),
        RuntimeData(paths),
        TeamPushes(paths),
    ]
