"""The usage limits that the guard compares with its cap. The recorder stores them."""

import time

from ..clients.registry import CLAUDE_CODE
from ..core.errors import UserError
from ..core.paths import Paths
from ..queries import read_transaction
from ..queries.session_limits import limits_of_session
from ..signals.usage_limits import Limit


def latest_limits(paths: Paths, session: str = "") -> list[Limit]:
    """Return Claude Code's windows that have not reset, or none if the store can't be read."""
    if not paths.database.exists():
        return []
    try:
        with read_transaction(paths) as db:
            limits = limits_of_session(db, session, time.time())
    except UserError:
        return []
    return [each for each in limits if each.client == CLAUDE_CODE.id and not each.pool]
