"""The usage limits that the guard compares with its cap. The recorder stores them."""

import time

from ..clients.registry import CLAUDE_CODE
from ..core.errors import UserError
from ..core.paths import Paths
from ..queries import read_transaction
from ..queries.session_limits import limits_of_session
from ..signals.usage_limits import Limit
from .standings import Standing


def latest_limits(paths: Paths, standing: Standing | None = None) -> list[Limit]:
    """Return Claude Code's windows that have not reset, or none if the store can't be read.

    A session on an API key uses no limit. But the user may have told the client to ignore the key,
    so such a session is held to the windows that it has itself reported since it started.
    """
    session, since = (standing.session, standing.has_key_since) if standing else ("", None)
    if not paths.database.exists():
        return []
    try:
        with read_transaction(paths) as db:
            limits = limits_of_session(db, session, time.time(), since)
    except UserError:
        return []
    return [each for each in limits if each.client == CLAUDE_CODE.id and not each.pool]
