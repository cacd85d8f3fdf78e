"""The fixes, as a screen and as JSON."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from ...core.formatting import counted, date_and_time, dot_joined, iso_timestamp
from ...core.paths import from_home
from ...core.sanitize import one_line, sanitize
from ...views.scenario_text import range_words, saving_words
from ...views.terminal import Screen
from . import edits
from .applying import Plan, is_in_force
from .records import AppliedFix

if TYPE_CHECKING:
    from ...replay.proof import Proof

_NOT_CHECKED = "It was applied with --no-check."
_MAX_DIFF_LINE = 2_000
_MAX_UNDONE_SHOWN = 5


def fix_entry(fix: AppliedFix) -> dict[str, object]:
    return {
        "id": sanitize(fix.id),
        "scope": "project" if fix.project else "user",
        "project": fix.logged_project,
        "file": sanitize(fix.file),
        "applied_at": iso_timestamp(fix.applied_at),
        "undone_at": iso_timestamp(fix.undone_at),
        "in_force": is_in_force(fix),
        "setting": [each.shown() for each in edits.entries_of(fix.setting)],
        "checked": fix.finding is not None,
        "finding": fix.finding or _NOT_CHECKED,
        "tokens_removed": fix.tokens_removed,
    }


def proof_entry(fix: AppliedFix, proof: "Proof") -> dict[str, object]:
    figures = {k: round(v, 6) if isinstance(v, float) else v for k, v in asdict(proof).items()}
    predicted = _predicted_usd(fix, proof)
    return {
        "predicted_share": fix.predicted and round(fix.predicted["share"], 6),
        "proof": figures | {"predicted_usd": predicted and round(predicted, 6)},
    }


def _predicted_usd(fix: AppliedFix, proof: "Proof") -> float | None:
    """Return the predicted share of what the sessions since would have cost without it."""
    if not fix.predicted or proof.saved_usd is None:
        return None
    return fix.predicted["share"] * (proof.billed_usd + proof.saved_usd)


def _prediction(predicted: dict[str, float]) -> str:
    share, low, high = (f"{predicted[key]:.1%}" for key in ("share", "low", "high"))
    return f"{share} of the bill ({low} to {high})"


def _proof_lines(proof: "Proof") -> Iterator[str]:
    since = f"{counted(proof.sessions, 'session')} since"
    if proof.saved_usd is None or proof.low_usd is None or proof.high_usd is None:
        verdict = "Too soon to tell" if proof.status == "too_soon" else "It can't be measured"
        yield f"{verdict}, with {since}. {proof.evidence}"
        return
    span, whole = range_words(proof.low_usd, proof.high_usd), proof.billed_usd + proof.saved_usd
    if proof.status == "no_effect":
        yield f"Nothing, in {since}."
    elif proof.status == "too_soon":
        yield f"Too soon to tell: {span} in {since}."
    else:
        share = f"{proof.saved_usd / whole:.1%}"
        yield f"{saving_words(proof.saved_usd)} ({span}), or {share}, in {since}."
    yield proof.evidence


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


def show_proposal(
    screen: Screen,
    plan: Plan,
    finding: str | None,
    warnings: list[str],
    predicted: dict[str, float] | None,
) -> None:
    show_plan(screen, plan)
    screen.line(f"Checked on your Claude Code. {finding}" if finding else "It was not checked.")
    if predicted and predicted["share"] < 0:
        added = {"share": -predicted["share"], "low": -predicted["high"], "high": -predicted["low"]}
        screen.line(f"In your past sessions it would have added {_prediction(added)}.")
    elif predicted:
        screen.line(f"In your past sessions it would have saved {_prediction(predicted)}.")
    for warning in warnings:
        screen.block("!", [warning], 2, "yellow")


def show_applied(screen: Screen, plan: Plan, fix: AppliedFix, here: str) -> None:
    screen.line(f"Applied {fix.id}. It holds for new sessions.", "bold")
    if fix.project and plan.before is None:
        screen.note("That file is for you alone: keep it out of git.")
    screen.next_step("To take it back:", undo_command(fix, here))


def show_fixes(
    screen: Screen, fixes: Sequence[AppliedFix], proofs: Mapping[int, "Proof"], here: str
) -> None:
    """Print the fixes, the latest first. `proofs` has each applied one's, by its `id()`."""
    applied = [fix for fix in reversed(fixes) if fix.is_applied]
    in_force = sum(map(is_in_force, applied))
    screen.line(f"{in_force or 'No'} {'fixes are' if in_force > 1 else 'fix is'} in force.", "bold")
    for fix in applied:
        screen.line()
        _show_fix(screen, fix, proofs[id(fix)])
    if undone := [fix for fix in reversed(fixes) if not fix.is_applied]:
        screen.line()
    for fix in undone[:_MAX_UNDONE_SHOWN]:
        period = f"{date_and_time(fix.applied_at)} to {date_and_time(fix.undone_at)}"
        screen.block("undone", [dot_joined(fix.id, _where(fix), period)], 8, "dim")
    if more := len(undone[_MAX_UNDONE_SHOWN:]):
        screen.note(f"--json has {more:,} more that were undone.")
    screen.line()
    if any(proof.saved_usd for proof in proofs.values()):
        screen.note("These compare the same work with and without. Extra turns show in a trial.")
    if applied:
        screen.next_step("To take one back:", undo_command(applied[0], here))
    else:
        screen.next_step("To see what is worth changing:", "ctx-stats advise")


def _show_fix(screen: Screen, fix: AppliedFix, proof: "Proof") -> None:
    screen.verbatim(fix.id, "bold")
    screen.block("  saved", _proof_lines(proof))
    if fix.predicted:
        dollars = _predicted_usd(fix, proof)
        amount = None if dollars is None else f"{saving_words(dollars)} in those"
        screen.block("  expected", [dot_joined(_prediction(fix.predicted), amount)])
    screen.block("  applied", [dot_joined(date_and_time(fix.applied_at), _where(fix))])
    screen.block("  setting", [each.shown() for each in edits.entries_of(fix.setting)])
    screen.block("  check", [fix.finding or _NOT_CHECKED])
    if not is_in_force(fix):
        state = f"Not in force: {from_home(fix.file)} no longer has it, or can't be read."
        screen.block("  !", [state], style="yellow")


def _where(fix: AppliedFix) -> str:
    return from_home(fix.project) if fix.project else "every project"
