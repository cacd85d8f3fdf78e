"""Which plugins are in a session, and whether their hooks are seen to run."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..events.types import HookRun, Injection, Offer, Outcome, Role
from .declare import Sheet
from .records import UNKNOWN_PLUGIN, Call
from .tally import Sums

_HOOKED = "hooked"
_ANY_HOOK = ("", _HOOKED)

Sign = tuple[tuple[str, str], int]


@dataclass
class Presence:
    hooks_seen: bool = False
    roles: set[Role] = field(default_factory=set)
    """Of its tools that were on offer or called."""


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


def _of_offer(offer: Offer) -> Iterator[Sign]:
    return (((offer.plugin, role), 1) for role in offer.roles)


_calls = Sums(Call, _of_call)
_runs = Sums(HookRun, _of_hook)
_injections = Sums(Injection, _of_hook)
_offers = Sums(Offer, _of_offer)


def _signs(sheet: Sheet) -> set[tuple[str, str]]:
    total = sheet.session.total
    return {*total(_calls), *total(_runs), *total(_injections), *total(_offers)}


def any_hook_ran(sheet: Sheet) -> bool:
    return sheet.session.outline.live or _ANY_HOOK in sheet.get(_signs)


def plugins(sheet: Sheet) -> dict[str, Presence]:
    found: dict[str, Presence] = {}
    for plugin, sign in sorted(sheet.get(_signs)):
        if plugin not in ("", UNKNOWN_PLUGIN):
            presence = found.setdefault(plugin, Presence())
            if sign == _HOOKED:
                presence.hooks_seen = True
            else:
                presence.roles.add(Role(sign))
    return found


def routing_plugins(sheet: Sheet) -> dict[str, Presence]:
    routes = sheet.session.knowledge.profiles.routes
    return {name: presence for name, presence in sheet.get(plugins).items() if routes(name)}
