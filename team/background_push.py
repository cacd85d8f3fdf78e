"""One push for the daemon: `python -m ctxstats.team.unattended STATE CONFIG_FOLDER KIND`.

It prints what went wrong, for the daemon's log.
"""

from contextlib import closing
from ctxstats.core.config import TeamSettings
from ctxstats.core.config import load_config
from ctxstats.core.paths import Paths
from ctxstats.queries.errors import error_message
from ctxstats.queries.team_push import PushCandidate
from ctxstats.queries.team_push import push_candidates
from ctxstats.store.database import open_for_reading
from ctxstats.store.filters import Filters
from ctxstats.store.projects import load_choices
from ctxstats.team.exclusion import sort_out
from ctxstats.team.sender import Sender
from ctxstats.team.sent_ledger import open_ledger
from ctxstats.team.targets import configured_targets
from pathlib import Path
from sqlite3 import Connection
import os
import sys
import time

DONE, FAILED, MORE_LATER = 0, 1, 3
"""How a push exits."""


_PATIENCE_SECONDS = 60


def push(paths: Paths, kind: str) -> int:
    config = load_config(paths)
    with closing(open_for_reading(paths.database)) as db, open_ledger(paths) as ledger:
        sender = Sender(paths, config.team, db, ledger)
        ready = sessions = [] if kind == "tombstones" else _sendable(db, paths, config.team)
        if kind == "otlp":
            # A receiver can't take back a trace, so it gets none that is still growing.
            idle_since = time.time() - 60 * config.summaries.idle_minutes
            ready = [each for each in sessions if each.ended or (each.last_at or 0) < idle_since]
        targets = [target for target in configured_targets(config.team) if target.kind == kind]
        if kind == "tombstones":
            results = sender.pay_debts(patience=_PATIENCE_SECONDS)
        else:
            results = [sender.push(each, ready, patience=_PATIENCE_SECONDS) for each in targets]
    if failures := [sent.failure for sent in results if sent.failure]:
        print(*failures)
        return FAILED
    return DONE if len(ready) == len(sessions) else MORE_LATER


def _sendable(db: Connection, paths: Paths, settings: TeamSettings) -> list[PushCandidate]:
    db.execute("BEGIN")  # One view of the sessions and their projects.
    try:
        return sort_out(db, push_candidates(db, Filters()), settings, load_choices(paths)).sendable
    finally:
        db.rollback()


def main(state: str, config_folder: str, kind: str) -> int:
    os.nice(10)
    try:
        return push(Paths(Path(state), Path(config_folder)), kind)
    except Exception as error:  # noqa: BLE001 (the border of the process)
        print(error_message(error))
        return FAILED


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
