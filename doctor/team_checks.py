"""`doctor`'s checks of a team's servers and of the projects excluded from them."""

import time
from collections.abc import Iterator
from contextlib import closing

from ..core.config import TeamSettings
from ..core.errors import UserError
from ..core.formatting import counted, date_and_time
from ..core.paths import Paths
from ..queries.projects import LIST_PROJECTS_HINT
from ..store.database import open_for_reading
from ..store.projects import load_choices
from ..team.destinations import open_destination, require_extra
from ..team.exclusion import unmatched_warning
from ..team.identity import team_salt
from ..team.sent_ledger import Ledger, open_ledger
from ..team.targets import Target, configured_targets
from .result import Check

_SLOW_SECONDS = 2
_NOTHING_IS_LOST = "Recording goes on, and what the server lacks is sent once it works."


def check_servers(paths: Paths, settings: TeamSettings) -> Iterator[Check]:
    """Check that each server answers, and has been told of every forgotten session."""
    targets = configured_targets(settings)
    try:
        with open_ledger(paths, dry_run=True) as ledger:
            for target in targets:
                yield _check_server(target, settings, paths, ledger)
            yield from _check_pending_tombstones(ledger)
        if targets and not team_salt(settings):
            problem = "No salt is set, so a project's hash won't match on other machines."
            yield Check("team", "warning", problem, "Put the team's in `salt` under [team].")
    except UserError as error:
        yield Check("team", "failed", str(error))


def check_exclusions(paths: Paths, settings: TeamSettings) -> Iterator[Check]:
    """Warn of entries in `exclude_projects` that match no project."""
    with closing(open_for_reading(paths.database)) as db:
        warning = unmatched_warning(db, settings, load_choices(paths))
    if warning:
        yield Check("team", "warning", warning, f"Check the spelling. {LIST_PROJECTS_HINT}")


def _check_server(target: Target, settings: TeamSettings, paths: Paths, ledger: Ledger) -> Check:
    try:
        with closing(open_destination(target, settings, paths)) as destination:
            require_extra(target.kind)
            began = time.monotonic()
            destination.check()
    except UserError as error:
        return Check("team", "failed", str(error), _NOTHING_IS_LOST)
    name, took = destination.name, time.monotonic() - began
    sent_at, failure = ledger.outcome(name)
    if failure:
        problem = f"{name} answers, but the last push failed: {failure}"
        return Check("team", "warning", problem, "Run `ctx-stats team push`.")
    if took > _SLOW_SECONDS:
        fix = f"A push gives up after {settings.timeout_seconds:g} s: see `team.timeout_seconds`."
        return Check("team", "warning", f"{name} is slow: it took {took:.1f} s to answer.", fix)
    last = sent_at and f"The last push was {date_and_time(sent_at)}."
    return Check("team", "ok", f"{name} answers. {last or 'Nothing has been pushed yet.'}")


def _check_pending_tombstones(ledger: Ledger) -> Iterator[Check]:
    for name, target in ledger.targets().items():
        if target.kind == "clickhouse" and (pending := ledger.tombstones(name)):
            problem = f"{name} may still have {counted(len(pending), 'forgotten session')}."
            fix = (
                f"Run `ctx-stats team push --clickhouse {target.url} --since 0m`, or if it is gone "
                f"for good, `ctx-stats team retire --clickhouse {target.url}`."
            )
            yield Check("team", "warning", problem, fix)
