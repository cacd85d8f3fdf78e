"""Reading what a run left in its own spool and logs, once it is over and with no daemon."""

import os
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import closing

from ctxstats.bench.agents.job import Attempt, Job, Recording
from ctxstats.bench.agents.progress import Follower
from ctxstats.bench.agents.running import CLIENTS, outputs
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.core.protocol import CatchUp, Import, Operation
from ctxstats.daemon.client import perform_alone
from ctxstats.events.profile import EXPERIMENT
from ctxstats.events.reports import TaskReport
from ctxstats.hooks.send_reports import send_reports
from ctxstats.queries.sessions import list_sessions
from ctxstats.settings.loading import Settings
from ctxstats.signals.declare import Analysis
from ctxstats.store.database import open_for_reading
from ctxstats.store.filters import Filters
from ctxstats.store.replay import load_session
from ctxstats.store.sessions import load_report

_SENDER = "bench"
_PATIENCE_SECONDS = 600


def recorded(job: Job, attempts: Sequence[Attempt]) -> Recording:
    """Of every attempt so far, even one whose runner was killed. It may be called again."""
    client = CLIENTS[job.agent]
    printed = [Follower(file, client.see).read() for file in outputs(job)]
    named = [*(each.session_id for each in attempts), *(each.session_id for each in printed)]
    sessions = list(dict.fromkeys(filter(None, named)))
    if not sessions:
        return Recording(analyses=[], reports=[], plugin_ran=None)
    _copy_the_users_setup(job.paths)
    send_reports(job.paths, [_truth(job, session) for session in sessions])
    _perform(job, CatchUp(timeout=_PATIENCE_SECONDS))
    _perform(job, Import([os.fsencode(log) for log in client.logs(job, sessions)], follow=False))
    signal_config = Settings.load(job.paths).signal_config
    with closing(open_for_reading(job.paths.database)) as db:
        stored = [each.id for each in reversed(list_sessions(db, Filters()))]
        ids = [s for s in sessions if s in stored] + [s for s in stored if s not in sessions]
        return Recording(
            analyses=[Analysis(load_session(db, each, signal_config), time.time()) for each in ids],
            reports=[load_report(db, each) for each in ids],
            plugin_ran=client.plugin_ran(job, printed),
        )


def mark_pair(job: Job, session_id: str, pair: Mapping[str, float | str | None]) -> None:
    """Tell the run's recorder how its pair came out."""
    known = {signal: value for signal, value in pair.items() if value is not None}
    send_reports(job.paths, [TaskReport(session_id=session_id, plugin=_SENDER, pair=known)])
    _perform(job, CatchUp(timeout=_PATIENCE_SECONDS))


def _truth(job: Job, session: str) -> TaskReport:
    return TaskReport(
        session_id=session,
        plugin=_SENDER,
        id="truth",
        name=job.task or None,
        relevant_files=tuple(job.relevant_files) or None,
        relevant_lines=tuple(job.relevant_lines) or None,
        tags=job.tags or None,
    )


def _copy_the_users_setup(paths: Paths) -> None:
    """Their prices and their plugins' profiles hold for an experiment too."""
    if paths.profiles.exists():
        return
    theirs = Paths.from_environment()
    paths.profiles.mkdir()
    for profile in theirs.profiles.glob("[!.]*.toml"):
        shutil.copyfile(profile, paths.profiles / profile.name)
    if theirs.config.is_file():
        shutil.copyfile(theirs.config, paths.config)
    # Other stores set an experiment's sessions aside. In this one they are the subject.
    (paths.profiles / f"{EXPERIMENT}.toml").write_text(f'name = "{EXPERIMENT}"\n')


def _perform(job: Job, operation: Operation) -> None:
    if perform_alone(job.paths, operation, followers=(), on_progress=None) is None:
        raise UserError(f"Another ctx-stats is writing to {job.paths.state}. Stop it, and resume.")
