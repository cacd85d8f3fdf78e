"""The checks of `doctor` for a team's servers. There are none where nothing is sent."""

import time
from collections.abc import Iterator
from contextlib import closing

from ctxstats.core.config import TeamSettings
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import counted, date_and_time
from ctxstats.core.paths import Paths
from ctxstats.doctor.checks import Check
from ctxstats.team.destinations import open_destination, require_extra
from ctxstats.team.identity import team_salt
from ctxstats.team.sent_ledger import Ledger, open_ledger
from ctxstats.team.targets import Target, configured_targets

_SLOW_SECONDS = 2
_KEPT = "Recording goes on, and what the server lacks is sent once it works."


def team_checks(paths: Paths, settings: TeamSettings) -> Iterator[Check]:
    targets = configured_targets(settings)
    try:
        with open_ledger(paths, dry_run=True) as ledger:
            for target in targets:
                yield _server(target, settings, paths, ledger)
            yield from _debts(ledger)
        if targets and not team_salt(settings):
            problem = "No salt is set, so a project's hash won't match on other machines."
            yield Check("team", "warning", problem, "Put the team's in `salt` under [team].")
    except UserError as error:
        yield Check("team", "failed", str(error))


def _server(target: Target, settings: TeamSettings, paths: Paths, ledger: Ledger) -> Check:
    try:
        with closing(open_destination(target, settings, paths)) as destination:
            require_extra(target.kind)
            began = time.monotonic()
            destination.check()
    except UserError as error:
        return Check("team", "failed", str(error), _KEPT)
    name, took = destination.name, time.monotonic() - began
    sent_at, failure = ledger.outcome(name)
    if failure:
        problem = f"{name} answers, but the last push failed: {failure}"
        return Check("team", "warning", problem, "Run `ctx-stats team push`.")
    if took > _SLOW_SECONDS:
        fix = f"A push gives up after {settings.timeout_seconds:g} s: see `team.timeout_seconds`."
        return Check("team", "warning", f"{name} is slow: it took {took:.1f} s to answer.", fix)
    last = (
        f"The last push was {date_and_time(sent_at)}."
        if sent_at
        else "Nothing has been pushed yet."
    )
    return Check("team", "ok", f"{name} answers. {last}")


def _debts(ledger: Ledger) -> Iterator[Check]:
    for name, target in ledger.targets().items():
        if target.kind == "clickhouse" and (owed := ledger.tombstones(name)):
            problem = f"{name} may still have {counted(len(owed), 'forgotten session')}."
            fix = (
                f"Run `ctx-stats team push --clickhouse {target.url} --since 0m`, or if it is gone "
                f"for good, `ctx-stats team retire --clickhouse {target.url}`."
            )
            yield Check("team", "warning", problem, fix)
