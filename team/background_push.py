"""The process that the daemon starts for one push. It prints any failure, for the daemon's log.

Its arguments are the state folder, the config folder and `clickhouse`, `otlp` or `tombstones`.
The daemon imports the exit codes from here, so everything heavy is imported inside the functions.
"""

import os
import sys
import time
from contextlib import closing
from pathlib import Path

from ..core.config import load_config
from ..core.paths import Paths
from ..queries.errors import error_message

DONE, FAILED, MORE_LATER = 0, 1, 3
"""The exit codes. MORE_LATER means that some sessions were held back until they are idle."""

_LOCK_TIMEOUT_SECONDS = 60


def push(paths: Paths, kind: str) -> int:
    from ..store.database import open_for_reading
    from ..store.filters import Filters
    from .exclusion import select_sessions
    from .sender import Sender, send_tombstones
    from .sent_ledger import open_ledger
    from .targets import configured_targets

    config, held_back = load_config(paths), 0
    if kind == "tombstones":
        results = send_tombstones(paths, config.team, _LOCK_TIMEOUT_SECONDS)
    else:
        with closing(open_for_reading(paths.database)) as db, open_ledger(paths) as ledger:
            db.execute("BEGIN")  # One snapshot of the sessions and their projects.
            selected = select_sessions(db, paths, config.team, Filters())
            db.rollback()
            ready = selected.sendable
            if kind == "otlp":
                # A receiver can't take back a trace, so it gets none that is still growing.
                idle_since = time.time() - 60 * config.summaries.idle_minutes
                ready = [each for each in ready if each.ended or (each.last_at or 0) < idle_since]
                held_back = len(selected.sendable) - len(ready)
            sender = Sender(paths, config.team, db, ledger, selected.projects)
            results = [
                sender.push(target, ready, lock_timeout=_LOCK_TIMEOUT_SECONDS)
                for target in configured_targets(config.team)
                if target.kind == kind
            ]
    if failures := [result.failure for result in results if result.failure]:
        print(*failures)
        return FAILED
    return MORE_LATER if held_back else DONE


def main(state: str, config_folder: str, kind: str) -> int:
    os.nice(10)
    try:
        return push(Paths(Path(state), Path(config_folder)), kind)
    except Exception as error:  # noqa: BLE001 (the border of the process)
        print(error_message(error))
        return FAILED


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
