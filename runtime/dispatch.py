"""Which part answers at which moment, and one answer made of theirs.

A new part is a name in `Part`, a module with `answer(occasion)` and a row here. The hooks that
are registered, and the tests by which their script skips a call, follow from the rows.
"""

import logging
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from ctxstats.clients.claude.hook_protocol import HOOK_EVENTS, MAX_CONTEXT_LENGTH, PLANNING_TOOLS
from ctxstats.clients.claude.wire import EDIT_TOOLS
from ctxstats.core.errors import UserError
from ctxstats.events.hook_messages import HookPoint, HookResponse
from ctxstats.events.reports import AnyReport, ConfigReport, ErrorReport
from ctxstats.runtime.hook_context import HookContext
from ctxstats.runtime.parts import PLUGIN, Part

logger = logging.getLogger(__name__)

CALL_MOMENTS = (HookPoint.BEFORE_CALL, HookPoint.AFTER_CALL, HookPoint.CALL_FAILED)
PROMPT_TIMEOUT_MS = 500

_ALWAYS_REPORTED = (ConfigReport, ErrorReport)


class Subscription(NamedTuple):
    part: Part
    module_name: str
    moments: tuple[HookPoint, ...]
    tools: tuple[str, ...] | None = None
    """Whose calls it is asked about. None for all. It has no bearing on other moments."""
    min_payload_chars: int = 0
    """A payload of fewer characters can't matter to it."""
    has_keywords: bool = False
    """Its module's `clues()` lists words, one of which a call must hold to matter."""
    prompt_timeout_ms: float = PROMPT_TIMEOUT_MS
    """How long a prompt may wait for it. A call waits `runtime.patience_ms`, whoever answers."""

    @property
    def module(self) -> ModuleType:
        """Imported on demand, since a session's start waits for the process that answers it."""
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
    Subscription(Part.HANDOFF, "handoff", (HookPoint.STARTED, HookPoint.RESUMED, HookPoint.ENDED)),
    Subscription(
        Part.MEMORY,
        "memory.hook",
        (HookPoint.STARTED, HookPoint.RESUMED, HookPoint.PROMPTED, HookPoint.ENDED),
    ),
    Subscription(Part.TERSE, "terse", (HookPoint.STARTED, HookPoint.COMPACTED)),
    Subscription(
        Part.PACKS,
        "packs.hook",
        (HookPoint.STARTED, HookPoint.RESUMED, HookPoint.PROMPTED),
        prompt_timeout_ms=1_000,
    ),
    Subscription(Part.PLANS, "plans", (HookPoint.AFTER_CALL,), PLANNING_TOOLS),
    Subscription(Part.PLANS, "plans", (HookPoint.CALL_FAILED,), ("Bash",)),
)
"""Where answers compete, the earlier row's wins."""


def answer(hook: HookContext, rows: Iterable[Subscription] = SUBSCRIPTIONS) -> HookResponse:
    request = hook.request
    asked = (
        row
        for row in rows
        if row.part in hook.parts
        and request.moment in row.moments
        and (row.tools is None or request.moment not in CALL_MOMENTS or request.tool in row.tools)
    )
    # A part may have several rows, and is asked once.
    once = {row.part: row for row in asked}
    return merge_answers([_ask_part(row, hook) for row in once.values()])


def merge_answers(answers: list[HookResponse]) -> HookResponse:
    """A text that would not fit is left out whole, or the client would spill them all."""
    context, reports = "", list[AnyReport]()
    for each in answers:
        longer = "\n\n".join(filter(None, (context, each.context)))
        # What the model never saw is not reported as given.
        if len(longer) <= MAX_CONTEXT_LENGTH:
            context = longer
            reports += each.reports
        else:
            reports += [report for report in each.reports if isinstance(report, _ALWAYS_REPORTED)]
    return HookResponse(
        context=context,
        output=next((each.output for each in answers if each.output is not None), None),
        denial=next((each.denial for each in answers if each.denial), ""),
        reports=tuple(reports),
    )


def report_error(session: str, what: str, error: Exception) -> ErrorReport:
    """Logged too. Call it while the error is being handled."""
    expected = isinstance(error, UserError)
    note = f"{what}: {error}" if expected else f"{what}: {error!r}"
    logger.warning("%s", note, exc_info=not expected)
    return ErrorReport(session_id=session, plugin=PLUGIN, note=note[:500])


def _ask_part(row: Subscription, hook: HookContext) -> HookResponse:
    try:
        given: HookResponse = row.module.answer(hook)
    except Exception as error:  # noqa: BLE001 (the border of one part: it costs only its answer)
        return HookResponse(
            reports=(report_error(hook.request.session, f"{row.part} failed", error),)
        )
    return given


FREQUENT_EVENTS = {HOOK_EVENTS[m] for m in (*CALL_MOMENTS, HookPoint.PROMPTED)}
"""The daemon answers these. For the rest a process is started, which needs no daemon."""


def needs_hook_server(parts: frozenset[Part]) -> bool:
    moments = (moment for row in SUBSCRIPTIONS if row.part in parts for moment in row.moments)
    return any(HOOK_EVENTS[moment] in FREQUENT_EVENTS for moment in moments)
