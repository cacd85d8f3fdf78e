"""`ctx-stats guard status`: the caps that apply here, and how each session stands."""

import argparse
from pathlib import Path

from msgspec.structs import asdict

from ...core.formatting import iso_timestamp
from ...core.paths import Paths
from ...core.sanitize import sanitize
from ...doctor.guard_checks import check_guard
from ...guard import caps, rules
from ...guard.limit_readings import latest_limits
from ...guard.screens import GUARDED_CLIENTS, show_status
from ...guard.status import SessionStatus, recent_sessions
from .. import options
from ..console import print_json
from ..runtime.arguments import project_of


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_project_folder(parser, "default: this one")
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    paths = Paths.from_environment()
    folder = Path.cwd() if args.project is None else project_of(args.project, paths)
    everywhere = caps.load(paths)
    project = caps.project_for(everywhere, str(folder))
    chosen = None if project is None else everywhere[project]
    limits = latest_limits(paths) if chosen and chosen.max_limit_share else []
    faults = [each for each in check_guard(paths, folder) if each.status != "ok"]
    sessions = recent_sessions(paths)
    if not args.json:
        problems = [f"{each.detail} {each.fix or ''}" for each in faults]
        show_status(everywhere, project, limits, sessions, problems)
        return
    print_json(
        enabled=chosen is not None,
        project=sanitize(project) if project else None,
        caps=asdict(chosen) if chosen else None,
        clients=GUARDED_CLIENTS,
        limits=[{"window_minutes": each.window_minutes, "used": each.used} for each in limits],
        sessions=list(map(session_entry, sessions)),
        faults=[{"problem": sanitize(f.detail), "fix": f.fix and sanitize(f.fix)} for f in faults],
        other_projects=[sanitize(each) for each in everywhere if each and each != project],
    )


def session_entry(status: SessionStatus) -> dict[str, object]:
    standing, spent = status.standing, status.standing.spent
    return {
        "id": standing.session,
        "cost_usd": spent.cost_usd,
        "lower_bound": spent.is_lower_bound,
        "cost_reason": spent.cost_note,
        "max_cost_usd": rules.cost_cap(status.caps, status.allowance),
        "subagents": spent.subagents,
        "max_subagents": rules.subagent_cap(status.caps, status.allowance),
        "stopped_by": [each.kind for each in status.reached],
        "checked_at": iso_timestamp(standing.checked_at),
    }
