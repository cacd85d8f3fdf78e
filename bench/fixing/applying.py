"""Planning and writing a fix, and its undoing.

The record is written before the settings, and marked as undone after them. So whenever a process
is killed, each value of ours in a file has a record that says what was there before.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...clients.claude import settings, switches
from ...core.errors import UserError
from ...core.paths import Paths
from ...events.changes import Change, as_logged
from ...hooks.install import registration
from ...hooks.install.registration import OriginalState, as_user_errors
from . import edits, records
from .edits import Entry, Values
from .records import AppliedFix


class Plan(NamedTuple):
    """A change to one file. None is no file."""

    file: Path
    before: str | None
    after: str | None
    diff: list[str]
    """Only the entries that change, since the lines around them may hold keys."""


def plan_apply(file: Path, setting: Values) -> Plan:
    """Return what a setting would change. Raises UserError if the file can't take it."""
    entries = edits.entries_of(setting)
    with as_user_errors(file):
        before = settings.read(file)
        after = edits.add(before, entries)
    diff = []
    for entry in entries:
        if not entry.is_in(settings.parse(before)):
            old = edits.written_value(before, entry)
            diff += [*([f"- {entry.shown(old)}"] if old else []), f"+ {entry.shown()}"]
    return _if_writable(Plan(file, before, after, diff))


def apply(
    paths: Paths,
    plan: Plan,
    change: Change,
    project: Path | None,
    *,
    finding: str | None = None,
    tokens_removed: int | None = None,
    predicted: dict[str, float] | None = None,
) -> AppliedFix:
    """Write the plan of this change, named as the settings name it, and return its record."""
    setting = switches.settings_for(change) or {}
    entries = edits.entries_of(setting)
    with records.locked(paths) as fixes:
        beside = _applied_in(fixes, plan.file)
        earlier = [fix for fix in beside if _is_same_setting(fix, entries)]
        found = OriginalState(
            made_file=plan.before is None,
            made_folder=not os.path.exists(plan.file.parent),
            empties=edits.empty_containers(plan.before, entries),
        )
        known = [fix.original for fix in beside if is_in_force(fix)]
        for state in filter(None, [*known, registration.state_before_hooks(paths, plan.file)]):
            found = state.joined(found)
        values = {each.name: _users_value(plan.before, each, earlier) for each in entries}
        fix = AppliedFix(
            id=as_logged(change).id,
            project=str(project) if project else None,
            file=str(plan.file),
            applied_at=time.time(),
            tokens_removed=tokens_removed,
            predicted=predicted,
            finding=finding,
            exact_id=change.id,
            setting=setting,
            replaced={name: value for name, value in values.items() if value is not None},
            original=found,
        )
        records.save(paths, [*fixes, fix])
        try:
            _write(plan)
        except UserError:
            records.save(paths, fixes)
            raise
        for each in earlier:
            each.undone_at = fix.applied_at
        records.save(paths, [*fixes, fix])
    return fix


def _is_same_setting(fix: AppliedFix, entries: Sequence[Entry]) -> bool:
    def places(of: Sequence[Entry]) -> list[object]:
        return [each if each.is_element else each.keys for each in of]

    return places(edits.entries_of(fix.setting)) == places(entries)


def _users_value(text: str | None, entry: Entry, earlier: Sequence[AppliedFix]) -> str | None:
    """Return the value to restore: the one in the file or, if that is ours, what it replaced."""
    for fix in reversed(earlier):
        if any(each.keys == entry.keys for each in _entries_left(fix, text)):
            return fix.replaced.get(entry.name)
    return edits.written_value(text, entry)


def plan_undo(fix: AppliedFix) -> tuple[Plan, list[Entry]]:
    """Return what undoing would change, and the entries that someone has changed since."""
    file, original = Path(fix.file), fix.original
    with as_user_errors(file):
        after = before = settings.read(file)
        ours = _entries_left(fix, before)
        if before and ours:
            after = edits.remove(before, ours, fix.replaced, original.empties)
            after = None if original.made_file and not settings.parse(after) else after
    diff = []
    for entry in ours:
        old = fix.replaced.get(entry.name)
        diff += [f"- {entry.shown()}", *([f"+ {entry.shown(old)}"] if old else [])]
    changed = [each for each in edits.entries_of(fix.setting) if each not in ours]
    return _if_writable(Plan(file, before, after, diff)), changed


def undo(paths: Paths, plan: Plan, fix: AppliedFix) -> AppliedFix:
    """Write the plan of `plan_undo`, and return the fix's new record."""
    with records.locked(paths) as fixes:
        if fix not in fixes:
            raise UserError(f"Another command has just undone or replaced {fix.id}.")
        registration.hand_over(paths, plan.file, fix.original)
        _write(plan)
        if fix.original.made_folder and plan.after is None:
            with suppress(OSError):
                plan.file.parent.rmdir()
        undone = fixes[fixes.index(fix)]
        undone.undone_at = time.time()
        records.save(paths, fixes)
    return undone


def is_in_force(fix: AppliedFix) -> bool:
    """Return whether the fix's file still has its setting. The client ignores a broken file."""
    with suppress(settings.InvalidSettingsError):
        left = _entries_left(fix, settings.read(Path(fix.file)))
        return fix.is_applied and left == edits.entries_of(fix.setting)
    return False


def _entries_left(fix: AppliedFix, text: str | None) -> list[Entry]:
    values = settings.parse(text)
    return [each for each in edits.entries_of(fix.setting) if each.is_in(values)]


def _applied_in(fixes: Sequence[AppliedFix], file: Path) -> list[AppliedFix]:
    real = os.path.realpath(file)
    return [fix for fix in fixes if fix.is_applied and os.path.realpath(fix.file) == real]


def _if_writable(plan: Plan) -> Plan:
    if plan.diff and not settings.is_writable(plan.file):
        advice = f"{plan.file} is read-only, so it was left as it is. Change it where it is made:"
        raise UserError("\n  ".join([advice, *plan.diff]))
    return plan


def _write(plan: Plan) -> None:
    def edit(text: str | None) -> str | None:
        if text != plan.before:
            raise UserError(
                f"{plan.file} has changed since the diff was made, so it was left as it is.",
                "Run this again.",
            )
        return plan.after

    with as_user_errors(plan.file):
        settings.rewrite(_if_writable(plan).file, edit)
