"""The fixes, as a screen and as JSON."""

import shlex
from collections.abc import Sequence

from ...core.formatting import date_and_time, dot_joined, iso_timestamp
from ...core.sanitize import one_line, sanitize
from ...views.terminal import Screen, from_home
from . import edits
from .applying import Plan, is_in_force
from .records import AppliedFix

_NOT_CHECKED = "It was applied with --no-check."
_MAX_DIFF_LINE = 2_000
_MAX_UNDONE_SHOWN = 5


def fix_entry(fix: AppliedFix) -> dict[str, object]:
    return {
        "id": sanitize(fix.id),
        "scope": "project" if fix.project else "user",
        "project": fix.project and sanitize(fix.project),
        "file": sanitize(fix.file),
        "applied_at": iso_timestamp(fix.applied_at),
        "undone_at": iso_timestamp(fix.undone_at),
        "in_force": is_in_force(fix),
        "setting": [each.shown() for each in edits.entries_of(fix.setting)],
        "checked": fix.finding is not None,
        "finding": fix.finding or _NOT_CHECKED,
        "tokens_removed": fix.tokens_removed,
    }


def undo_command(fix: AppliedFix, here: str | None = None) -> str:
    """Return the command that undoes a fix, for a user who is in the project `here`."""
    scope = ["--project", fix.project] if fix.project else ["--user"]
    is_here = fix.project and fix.project == here
    return shlex.join(["ctx-stats", "fix", "undo", fix.id, *([] if is_here else scope)])


def show_plan(screen: Screen, plan: Plan) -> None:
    fate = " (a new file)" if plan.before is None else " (deleted)" if plan.after is None else ""
    screen.line(from_home(str(plan.file)) + fate, "bold")
    for line in plan.diff:
        screen.verbatim(f"  {one_line(line, _MAX_DIFF_LINE)}", "green" if line[0] == "+" else "red")


def show_proposal(screen: Screen, plan: Plan, finding: str | None, warnings: list[str]) -> None:
    show_plan(screen, plan)
    screen.line(f"Checked on your Claude Code. {finding}" if finding else "It was not checked.")
    for warning in warnings:
        screen.block("!", [warning], 2, "yellow")


def show_applied(screen: Screen, plan: Plan, fix: AppliedFix, here: str) -> None:
    screen.line(f"Applied {fix.id}. It holds for new sessions.", "bold")
    if fix.project and plan.before is None:
        screen.note("That file is for you alone: keep it out of git.")
    screen.next_step("To take it back:", undo_command(fix, here))


def show_fixes(screen: Screen, fixes: Sequence[AppliedFix], here: str) -> None:
    """Print the fixes, the latest first, and those that were undone in a line each."""
    applied = [fix for fix in reversed(fixes) if fix.is_applied]
    in_force = sum(map(is_in_force, applied))
    screen.line(f"{in_force or 'No'} {'fixes are' if in_force > 1 else 'fix is'} in force.", "bold")
    for fix in applied:
        screen.line()
        show_fix(screen, fix)
    if undone := [fix for fix in reversed(fixes) if not fix.is_applied]:
        screen.line()
    for fix in undone[:_MAX_UNDONE_SHOWN]:
        period = f"{date_and_time(fix.applied_at)} to {date_and_time(fix.undone_at)}"
        screen.block("undone", [dot_joined(fix.id, _where(fix), period)], 8, "dim")
    if more := len(undone[_MAX_UNDONE_SHOWN:]):
        screen.note(f"--json has {more:,} more that were undone.")
    screen.line()
    if applied:
        screen.next_step("To take one back:", undo_command(applied[0], here))
    else:
        screen.next_step("To see what is worth changing:", "ctx-stats advise")


def show_fix(screen: Screen, fix: AppliedFix) -> None:
    screen.verbatim(fix.id, "bold")
    screen.block("  applied", [dot_joined(date_and_time(fix.applied_at), _where(fix))])
    screen.block("  setting", [each.shown() for each in edits.entries_of(fix.setting)])
    screen.block("  check", [fix.finding or _NOT_CHECKED])
    if not is_in_force(fix):
        state = f"Not in force: {from_home(fix.file)} no longer has it, or can't be read."
        screen.block("  !", [state], style="yellow")


def _where(fix: AppliedFix) -> str:
    return from_home(fix.project) if fix.project else "every project"
