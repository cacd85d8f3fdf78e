"""Route a hook request to the parts that subscribe to it, and merge their responses.

To add a part, give it a name in `Part`, a module with `answer(hook)`, and an entry in
`SUBSCRIPTIONS`. The hooks to register, and their filters, are derived from that table.
"""

import logging
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from ..clients.claude.hook_protocol import HOOK_EVENTS, MAX_CONTEXT_LENGTH, PLANNING_TOOLS
from ..clients.claude.wire import EDIT_TOOLS
from ..core.errors import UserError
from ..events.hook_messages import HookPoint, HookResponse
from ..events.reports import AnyReport, ConfigReport, ErrorReport
from .hook_context import HookContext
from .parts import PLUGIN, Part

logger = logging.getLogger(__name__)

STARTS = (HookPoint.STARTED, HookPoint.RESUMED)
_CALL_POINTS = (HookPoint.BEFORE_CALL, HookPoint.AFTER_CALL, HookPoint.CALL_FAILED)
FREQUENT_EVENTS = {HOOK_EVENTS[m] for m in (*_CALL_POINTS, HookPoint.PROMPTED)}
"""The events that the long-running server answers. Each other event starts its own process."""

_ALWAYS_REPORTED = (ConfigReport, ErrorReport)


class Subscription(NamedTuple):
    """The hook points at which a part is asked, and the calls that can matter to it."""

    part: Part
    module_name: str
    points: tuple[HookPoint, ...]
    tools: tuple[str, ...] | None = None
    """The tools whose calls it is asked about, or None for all. Other hook points ignore this."""
    min_payload_chars: int = 0
    """The hook script skips shorter payloads."""
    has_keywords: bool = False
    """If set, the script skips calls that contain none of the module's `payload_keywords()`."""
    prompt_timeout_ms: float = 500
    """How long a prompt may wait for it. A call always waits `runtime.patience_ms`."""

    def load(self) -> ModuleType:
        """Import the part's module. It is done late, because a session's start waits for it."""
        return import_module(f".{self.module_name}", __package__)


_ROUTED_TOOLS = ("Bash", *EDIT_TOOLS)

SUBSCRIPTIONS = (
    Subscription(
        Part.ROUTING, "routing.hook", (HookPoint.BEFORE_CALL,), _ROUTED_TOOLS, has_keywords=True
    ),
    Subscription(
        Part.DIGESTS, "digests.hook", (HookPoint.AFTER_CALL,), ("Bash",), min_payload_chars=2_000
    ),
    Subscription(Part.SNAPSHOTS, "snapshots", (HookPoint.COMPACTING, HookPoint.COMPACTED)),
    Subscription(Part.HANDOFF, "handoff", (*STARTS, HookPoint.ENDED)),
    Subscription(Part.MEMORY, "memory.hook", (*STARTS, HookPoint.PROMPTED, HookPoint.ENDED)),
    Subscription(Part.TERSE, "terse", (HookPoint.STARTED, HookPoint.COMPACTED)),
    Subscription(Part.PACKS, "packs.hook", (*STARTS, HookPoint.PROMPTED), prompt_timeout_ms=1_000),
    Subscription(Part.PLANS, "plans", (HookPoint.AFTER_CALL,), PLANNING_TOOLS),
    Subscription(Part.PLANS, "plans", (HookPoint.CALL_FAILED,), ("Bash",)),
)
"""Every part's subscriptions. If two parts replace or deny a call, the earlier one wins."""


def answer(hook: HookContext) -> HookResponse:
    request, is_call = hook.request, hook.request.point in _CALL_POINTS
    # A part may have several subscriptions, and is asked once.
    by_part = {
        entry.part: entry
        for entry in SUBSCRIPTIONS
        if entry.part in hook.parts and request.point in entry.points
        if entry.tools is None or not is_call or request.tool in entry.tools
    }
    return _merge([_ask_part(entry, hook) for entry in by_part.values()])


def _merge(responses: list[HookResponse]) -> HookResponse:
    """Merge responses, leaving out context that would take them over the client's limit."""
    context, reports = "", list[AnyReport]()
    for each in responses:
        longer = "\n\n".join(filter(None, (context, each.context)))
        # What the model never saw is not reported as given.
        if len(longer) <= MAX_CONTEXT_LENGTH:
            context = longer
            reports += each.reports
        else:
            reports += [report for report in each.reports if isinstance(report, _ALWAYS_REPORTED)]
    return HookResponse(
        context=context,
        output=next((each.output for each in responses if each.output is not None), None),
        denial=next((each.denial for each in responses if each.denial), ""),
        reports=tuple(reports),
    )


def report_error(session: str, what: str, error: Exception) -> ErrorReport:
    """Log an error and return it as a report. Call it while the error is being handled."""
    expected = isinstance(error, UserError)
    note = f"{what}: {error}" if expected else f"{what}: {error!r}"
    logger.warning("%s", note, exc_info=not expected)
    return ErrorReport(session_id=session, plugin=PLUGIN, note=note[:500])


def needs_hook_server(parts: frozenset[Part]) -> bool:
    points = (point for entry in SUBSCRIPTIONS if entry.part in parts for point in entry.points)
    return any(HOOK_EVENTS[point] in FREQUENT_EVENTS for point in points)


def _ask_part(entry: Subscription, hook: HookContext) -> HookResponse:
    try:
        response: HookResponse = entry.load().answer(hook)
    except Exception as error:  # noqa: BLE001 (a failing part must not affect the others)
        report = report_error(hook.request.session, f"{entry.part} failed", error)
        return HookResponse(reports=(report,))
    return response
