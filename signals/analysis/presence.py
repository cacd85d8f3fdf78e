"""Which plugins are in a session, and whether their hooks are seen to run."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ...events.reports import DegradedReport, TaskReport
from ...events.types import HookRun, Injection, Outcome, Reported, Role, ToolsOffered
from ..aggregates import Sums
from ..declare import Analysis
from ..records import UNKNOWN_PLUGIN, Call

_HOOKED, _REPORTS, _DEGRADED = "hooked", "reports", "degraded"
_ANY_HOOK = ("", _HOOKED)

Sign = tuple[tuple[str, str], int]
"""A plugin with what was seen of it (a tool's role, or one of the words above), and a count."""


class Presence(Struct):
    hooks_seen: bool = False
    degraded: bool = False
    """Whether it reported a fallback."""
    roles: set[Role] = set()
    """The roles of its tools that were offered or called."""


def _of_call(call: Call) -> Iterator[Sign]:
    if call.input.role and call.valid:
        yield (call.input.plugin, call.input.role), 1
    if call.outcome is Outcome.SUBSTITUTED or (call.output and call.output.by_hook):
        yield _ANY_HOOK, 1
        yield (call.decided_by, _HOOKED), 1


def _of_hook(event: HookRun | Injection) -> Iterator[Sign]:
    yield _ANY_HOOK, 1
    if event.mark:
        yield (event.plugin, _HOOKED), 1


def _of_report(event: Reported) -> Iterator[Sign]:
    if not isinstance(report := event.report, TaskReport):
        yield (report.plugin, _DEGRADED if isinstance(report, DegradedReport) else _REPORTS), 1


_SIGNS: list[Sums[Any, tuple[str, str]]] = [
    Sums(Call, _of_call),
    Sums(HookRun, _of_hook),
    Sums(Injection, _of_hook),
    Sums(ToolsOffered, lambda offer: (((offer.plugin, role), 1) for role in offer.roles)),
    Sums(Reported, _of_report),
]


def _signs(analysis: Analysis) -> set[tuple[str, str]]:
    return {sign for sums in _SIGNS for sign in analysis.session.total(sums)}


def any_hook_ran(analysis: Analysis) -> bool:
    return analysis.session.info.live or _ANY_HOOK in analysis.get(_signs)


def plugins(analysis: Analysis) -> dict[str, Presence]:
    found: dict[str, Presence] = {}
    for plugin, sign in sorted(analysis.get(_signs)):
        if plugin not in ("", UNKNOWN_PLUGIN):
            presence = found.setdefault(plugin, Presence())
            if sign == _HOOKED:
                presence.hooks_seen = True
            elif sign == _DEGRADED:
                presence.degraded = True
            elif sign != _REPORTS:
                presence.roles.add(Role(sign))
    return found


def routing_plugins(analysis: Analysis) -> dict[str, Presence]:
    routes = analysis.session.config.profiles.routes
    present = ((n, p) for n, p in analysis.get(plugins).items() if p.roles or p.hooks_seen)
    return {name: presence for name, presence in present if routes(name)}
