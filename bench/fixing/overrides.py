"""Whether the user's set-up already has a fix's setting, or something that wins over it."""

import os
from collections.abc import Iterator

from ...clients.claude import switches
from ...clients.claude.inventory import Setup
from ...core.userfiles import deep_merge
from ...events.changes import Lever
from ...events.jsonl import as_object
from . import edits
from .edits import Values
from .targets import Target

_SCOPES = {
    "user": "your user settings",
    "project": "this project's .claude/settings.json",
    "local": "this project's .claude/settings.local.json",
    "flag": "your --settings",
    "managed": "your organisation's managed settings",
}
_LIKELY_CAUSES = {
    Lever.COMPACT_AT: "Your model's window or output limit may be smaller, or compaction off.",
    **dict.fromkeys(
        (Lever.NO_SKILL, Lever.NO_AGENT, Lever.NO_MEMORY), "It may not be in your requests at all."
    ),
}


def is_set(target: Target, setup: Setup) -> bool:
    """Return whether the settings of all scopes, together, already make this change."""
    if target.plugin and not target.plugin.is_enabled:
        return True
    merged: Values = {}
    for _, values in setup.layers:
        merged = deep_merge(merged, values, join_lists=True)
    return all(each.is_in(merged) for each in edits.entries_of(target.setting))


def overriding(target: Target, setup: Setup, scope: str) -> Iterator[str]:
    """Yield a sentence for each flag, variable or higher scope that wins over the fix."""
    places = [(_SCOPES[name], as_object(values.get("env"))) for name, values in setup.layers]
    for name in switches.OVERRIDES.get(target.change.lever, ()):
        if setup.options.get(name):
            yield f"{name} wins over it."
        for place, variables in [("your environment", dict(os.environ)), *places]:
            if variables.get(name) not in switches.UNSET:
                yield f"{name}, in {place}, wins over it."
    ranks = list(_SCOPES)
    for name, values in setup.layers:
        for entry in edits.entries_of(target.setting):
            differs = entry.found_in(values) not in (None, entry.value) and not entry.is_element
            if differs and ranks.index(name) > ranks.index(scope):
                yield f"{entry.keys[-1]}, in {_SCOPES[name]}, wins over it."


def causes(target: Target, setup: Setup, scope: str) -> list[str]:
    """Return sentences on why a fix may have had no effect."""
    found = list(overriding(target, setup, scope))
    lever = target.change.lever
    return found or ([_LIKELY_CAUSES[lever]] if lever in _LIKELY_CAUSES else [])
