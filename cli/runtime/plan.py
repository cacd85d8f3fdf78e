"""`ctx-stats runtime plan`: a recorded session's plan, and how the work moved through it."""

import argparse

from ctxstats.cli import options
from ctxstats.cli.console import read_store
from ctxstats.core.config import Config
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import counted, date_and_time, time_of_day
from ctxstats.core.paths import Paths
from ctxstats.runtime.plans import stored_step_texts
from ctxstats.runtime.session.plan_timeline import (
    PlanEvent,
    PlanTimeline,
    PlanVersion,
    plan_timeline,
)
from ctxstats.runtime.workspace import Workspace
from ctxstats.settings.loading import Settings
from ctxstats.signals.declare import Analysis
from ctxstats.signals.display_names import shortened
from ctxstats.store.replay import load_analysis
from ctxstats.views.json_output import timed_entry
from ctxstats.views.terminal import Screen
from msgspec.structs import asdict

_BOXES = {"completed": "[x]", "in_progress": "[>]"}
_NO_WORDS = "(its words were not stored)"
_ON_SCREEN = 8


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_session(parser)
    parser.add_argument("--version", type=int, metavar="N", help="default: the latest")
    options.add_filters(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    paths = Paths.from_environment()
    with read_store(paths) as store:
        name = options.chosen_session(args.session, args, store.db)
        analysis = load_analysis(store.db, name, Settings.load(paths).signal_config)
        plan, short = plan_timeline(analysis, _kept_words(paths, analysis)), store.short_id(name)
        shown = _chosen(plan, args.version, short)
        if args.json:
            lists = {key: list(map(timed_entry, value)) for key, value in asdict(plan).items()}
            store.print_json(session_id=name, plan=shown and timed_entry(shown), **lists)
        else:
            _show(Screen(), plan, shown, short)
    return 0


def _kept_words(paths: Paths, analysis: Analysis) -> dict[str, str]:
    project = analysis.session.info.project
    workspace = Workspace.at(project, paths, Config()) if project else None
    if workspace is None or not workspace.database.exists():
        return {}
    with workspace.db() as db:
        return stored_step_texts(db, analysis.session.id)


def _chosen(plan: PlanTimeline, number: int | None, short: str) -> PlanVersion | None:
    if number is None:
        return plan.versions[-1] if plan.versions else None
    if not 1 <= number <= len(plan.versions):
        have = counted(len(plan.versions), "version")
        raise UserError(f"There is no version {number}: the plan of {short} has {have}.")
    return plan.versions[number - 1]


def _show(screen: Screen, plan: PlanTimeline, shown: PlanVersion | None, short: str) -> None:
    if shown is None:
        screen.line(f"Session {short} has no plan: the agent wrote no task list.", "bold")
    else:
        done = sum(step.status == "completed" for step in shown.steps)
        screen.line(f"{done} of {counted(len(shown.steps), 'step')} done.", "bold")
        screen.note(
            f"{short} · version {shown.version} of {len(plan.versions)} · {date_and_time(shown.at)}"
        )
        screen.line()
        for step in shown.steps:
            words = shortened(step.text or _NO_WORDS, 300)
            screen.block(_BOXES.get(step.status, "[ ]"), [words], label_width=4, style="")
    screen.line()
    phases = " → ".join(_latest([phase.name for phase in plan.phases]))
    screen.block("PHASES", [phases] if phases else [])
    screen.block("MILESTONES", _latest([_line(each, f"{each.what}: ") for each in plan.milestones]))
    blockers = [
        f"{time_of_day(each.at)} failed {each.failures} times, "
        f"{'then passed' if each.cleared else 'and has not passed since'}: "
        f"{shortened(each.call or _NO_WORDS, 200)}"
        for each in plan.blockers
    ]
    screen.block("BLOCKERS", _latest(blockers), style="yellow")
    screen.block("REMINDERS", _latest(list(map(_line, plan.reminders))))
    if shown and shown.version > 1:
        screen.line()
        screen.next_step("As first written", f"ctx-stats runtime plan {short} --version 1")


def _line(happening: PlanEvent, lead: str = "") -> str:
    return f"{time_of_day(happening.at)} {lead}{shortened(happening.text or _NO_WORDS, 200)}"


def _latest(lines: list[str]) -> list[str]:
    earlier = len(lines) - _ON_SCREEN
    return [f"({earlier} earlier)", *lines[earlier:]] if earlier > 0 else lines
