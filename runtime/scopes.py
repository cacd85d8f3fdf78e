"""The three scopes: named sets of parts, each holding the one before."""

from ctxstats.events.hook_messages import HookPoint
from ctxstats.events.reports import ConfigReport, Scope
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.parts import PLUGIN, Part

_CONTEXT = frozenset({Part.PACKS, Part.MEMORY, Part.HANDOFF, Part.SNAPSHOTS})
_ROUTING = frozenset({Part.ROUTING, Part.DIGESTS, Part.TOOLS})

SCOPES: dict[Scope, frozenset[Part]] = {
    "context-only": _CONTEXT,
    "context+plan": _CONTEXT | {Part.PLANS},
    "context+plan+routing": _CONTEXT | {Part.PLANS} | _ROUTING,
}
UNSCOPED = frozenset({Part.TERSE})
"""Choosing a scope leaves these as they are."""


def scope_of(parts: frozenset[Part]) -> Scope:
    """The narrowest that holds them all."""
    return next(scope for scope, held in SCOPES.items() if parts <= held | UNSCOPED)


def reports(occasion: Occasion) -> tuple[ConfigReport, ...]:
    """How the runtime is set up, told as a session begins."""
    if occasion.question.moment not in (HookPoint.STARTED, HookPoint.RESUMED):
        return ()
    parts = occasion.parts
    reminds = Part.PLANS in parts and occasion.site.config.runtime.reminder_tokens > 0
    # "Off" would hide the client's own plan, routing's tips and other plugins' nudges from
    # the signals, so what is off goes unsaid.
    report = ConfigReport(
        session_id=occasion.question.session,
        plugin=PLUGIN,
        scope=scope_of(parts),
        plan_enabled=Part.PLANS in parts or None,
        reminders_enabled=reminds or None,
    )
    return (report,)
