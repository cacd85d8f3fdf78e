"""The screens of `ctx-stats runtime` and `ctx-stats pack`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from ..core.formatting import counted, date_and_time, dot_joined, time_of_day
from ..core.sanitize import sanitize
from ..signals.display_names import shortened
from ..views.terminal import Column, Screen
from . import switches
from .parts import SCOPES, SUMMARIES, Part, format_parts, scope_of
from .quoting import day_of
from .storage.facts import Fact, FactKind
from .workspace import Workspace

if TYPE_CHECKING:
    from .handoff import Handoff
    from .installation import SwitchChange
    from .packs.draft import Pack
    from .session.plan_timeline import PlanEvent, PlanTimeline, PlanVersion

_NO_SANDBOX = (
    "ctx_execute runs code as you, and is no sandbox. Your deny rules hold for its shell "
    "commands, but can't hold inside Python or JavaScript, so it is never pre-approved: "
    "Claude Code asks you as it does for any MCP tool."
)
_HANDOFF_ITEMS, _HANDOFF_QUOTE_TOKENS = 10, 70
_BOXES = {"completed": "[x]", "in_progress": "[>]"}
_NO_TEXT = "(its words were not stored)"
_PLAN_ROWS = 8


def show_enabled(change: SwitchChange, settings_file: Path, notes: list[str]) -> None:
    screen = Screen()
    if change.installed_recorder:
        screen.line("The runtime needs the recorder, so that is now installed too.")
    where = f"in {change.project}" if change.project else "in every project"
    screen.line(f"The runtime is on {where}: {format_parts(change.parts)}.", "bold")
    if change.turned_off:
        screen.line(f"Outside that scope, and so turned off: {format_parts(change.turned_off)}.")
    screen.line(f"Its hooks are in {settings_file}. New sessions will have it.")
    if change.project is None and (exceptions := change.switches.projects):
        screen.line(f"These projects keep switches of their own: {', '.join(exceptions)}")
    if Part.TOOLS in change.parts:
        screen.line()
        screen.line(_NO_SANDBOX)
    for note in notes:
        screen.line()
        screen.line(f"Note: {note}")


def show_disabled(change: SwitchChange, notes: list[str]) -> None:
    screen, project = Screen(), change.project
    still_on = [name for name, own in change.switches.projects.items() if own and project is None]
    where = f" in {project}" if project else " by default" if still_on else ""
    if change.parts:
        screen.line(f"The runtime is on{where} with only: {format_parts(change.parts)}.", "bold")
    else:
        screen.line(f"The runtime is off{where}. Recording is as it was.", "bold")
    for note in notes:
        screen.line(f"Note: {note}")
    for name in still_on:
        screen.line(f"It stays on in {name}, until you disable it there with --project.")


def show_status(
    status: switches.ProjectStatus, faults: Sequence[tuple[str, str]], degraded: list[str]
) -> None:
    """Print which parts are on. Each of `faults` is a problem and its fix."""
    parts = status.parts
    screen = Screen()
    if status.has_own_switches:
        where = f" in {status.project}, by that project's own switches"
    else:
        where = " here" if status.has_exceptions else " in every project" if parts else ""
    screen.line(f"The runtime is {'on' if parts else 'off'}{where}.", "bold")
    if parts:
        without = format_parts(SCOPES[scope_of(parts)] - parts)
        screen.line(f"Its scope is {scope_of(parts)}{without and f', without {without}'}.")
    screen.line()
    rows = [(part, "on" if part in parts else "off", SUMMARIES[part]) for part in Part]
    screen.table([Column(""), Column(""), Column("", min_width=20, style="dim")], rows)
    screen.line()
    for problem, fix in faults:
        screen.block("BROKEN", [problem, Text(sanitize(fix), "bold")], style="red")
    screen.block("DEGRADED", degraded, style="yellow")
    screen.block("ALSO ON IN", status.also_on_in)
    if parts:
        screen.next_step("What it costs   ", "ctx-stats plugins")
        screen.next_step("Whether it helps", "ctx-stats bench trial runtime")
    else:
        option = " --project" if status.has_own_switches else ""
        screen.next_step("Turn it on", f"ctx-stats runtime enable{option}")


def show_handoff(handoff: Handoff, short_id: str) -> None:
    from .handoff import handoff_sections

    screen = Screen()
    screen.line(f"Where session {short_id} stopped", "bold")
    screen.line()
    empty = {
        "Goal": "unknown: no prompt's text is stored",
        "Done": "no finished step, edit or passing check was recorded",
        "Open": "no open step was recorded",
        "Failing": "no check was left failing",
        "Next": "unknown: no open step, and no failing check",
    }
    for label, entries in handoff_sections(handoff, _HANDOFF_ITEMS, _HANDOFF_QUOTE_TOKENS).items():
        if entries or label in empty:
            screen.block(label.upper(), entries or [empty[label]])


def show_plan(plan: PlanTimeline, shown: PlanVersion | None, short: str) -> None:
    screen = Screen()
    if shown is None:
        screen.line(f"Session {short} has no plan: the agent wrote no task list.", "bold")
    else:
        done = sum(step.status == "completed" for step in shown.steps)
        screen.line(f"{done} of {counted(len(shown.steps), 'step')} done.", "bold")
        version = f"version {shown.version} of {len(plan.versions)}"
        screen.note(dot_joined(short, version, date_and_time(shown.at)))
        screen.line()
        for step in shown.steps:
            words = shortened(step.text or _NO_TEXT, 300)
            screen.block(_BOXES.get(step.status, "[ ]"), [words], label_width=4, style="")
    screen.line()
    phases = " → ".join(_latest([phase.name for phase in plan.phases]))
    screen.block("PHASES", [phases] if phases else [])
    screen.block("MILESTONES", _latest([_event_line(e, f"{e.what}: ") for e in plan.milestones]))
    blockers = [
        f"{time_of_day(each.at)} failed {each.failures} times, "
        f"{'then passed' if each.cleared else 'and has not passed since'}: "
        f"{shortened(each.call or _NO_TEXT, 200)}"
        for each in plan.blockers
    ]
    screen.block("BLOCKERS", _latest(blockers), style="yellow")
    screen.block("REMINDERS", _latest(list(map(_event_line, plan.reminders))))
    if shown and shown.version > 1:
        screen.line()
        screen.next_step("As first written", f"ctx-stats runtime plan {short} --version 1")


def _event_line(event: PlanEvent, lead: str = "") -> str:
    return f"{time_of_day(event.at)} {lead}{shortened(event.text or _NO_TEXT, 200)}"


def _latest(lines: list[str]) -> list[str]:
    earlier = len(lines) - _PLAN_ROWS
    return [f"({earlier} earlier)", *lines[earlier:]] if earlier > 0 else lines


def show_facts(facts: list[Fact], workspace: Workspace) -> None:
    screen, heading = Screen(), "Remembered" if facts else "Nothing is remembered"
    screen.line(f"{heading} of {workspace.project}", "bold")
    for fact in facts:
        screen.line()
        screen.block(fact.id, _fact_lines(fact, workspace), label_width=10)
    _hint_if_memory_is_off(screen, workspace)


def show_added_fact(fact: Fact, superseded: list[Fact], workspace: Workspace) -> None:
    screen = Screen()
    screen.line(f"Remembered as {fact.id}: {fact.text}")
    for old in superseded:
        screen.line(f"It supersedes {old.id}: {old.text}")
    _hint_if_memory_is_off(screen, workspace)


def _fact_lines(fact: Fact, workspace: Workspace) -> list[str]:
    remedy = fact.remedy or "edits"
    lines = {
        FactKind.NOTE: [fact.text],
        FactKind.COMMAND: [f"{fact.topic}: {fact.text}"],
        FactKind.FIX: [f"fix for: {fact.error}", f"{fact.text} passed after {remedy}"],
    }[fact.kind]
    source = f"session {fact.session[:8]}" if fact.session else "added by you"
    changed = fact.changed_files(workspace.top)
    about = [fact.state(changed), day_of(fact.at), source]
    files = [f"{path} (changed)" if path in changed else path for path in fact.files]
    return [*lines, dot_joined(*about, ", ".join(files))]


def _hint_if_memory_is_off(screen: Screen, workspace: Workspace) -> None:
    if Part.MEMORY not in switches.load(workspace.paths).of(workspace.project):
        screen.line()
        screen.next_step("Memory is off here. To turn it on:", "ctx-stats runtime enable memory")


def show_pack(pack: Pack, budget: int, workspace: Workspace) -> None:
    """Print the pack, its best files, and the verdict: last, so that it stays on the screen."""
    from .packs.draft import MIN_LISTED

    screen = Screen()
    for line in pack.text.split("\n")[1:-1]:
        screen.verbatim(line, "bold cyan" if line.startswith("## ") else "")
    best = [file for file in pack.files[:MIN_LISTED] if file.score]
    if pack.text:
        screen.line()
    if best:
        where = "" if workspace.top == Path.cwd() else f" in {workspace.top}"
        screen.line(f"Best files{where}", "bold")
        for rank, file in enumerate(best, 1):
            screen.verbatim(f"{rank:>3}  {' '.join(file.path.splitlines())}", "cyan")
            screen.line("; ".join(file.reasons), indent=7)
        screen.line()
    if pack.text:
        size = f"about {pack.tokens:,} of {budget:,} tokens"
        screen.line(f"Strategy: {pack.strategy}, {size}. {pack.reason}", "bold")
    else:
        screen.line(f"No pack (bypass). {pack.reason}", "bold")
