"""Those whom the writer tells of its sessions."""

from ..daemon.recorder import Follower
from ..paths import Paths
from .alerts.follower import Alerts
from .runtime.keeper import RuntimeData
from .status_board import StatusBoard
from .summaries import Summaries
from .team_follower import TeamPushes


def followers(paths: Paths) -> list[Follower]:
    return [
        Summaries(paths),
        StatusBoard(paths),
        Alerts(paths),
        RuntimeData(paths),
        TeamPushes(paths),
    ]
