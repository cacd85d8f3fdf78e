"""Which part answers at which moment, and one answer made of theirs.

A new part is a name in `Part`, a module with `answer(occasion)` and a row here. The hooks that
are registered, and the tests by which their script skips a call, follow from the rows.
"""

import logging
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from ctxstats.clients.claude.hook_protocol import MAX_CONTEXT_LENGTH, PLANNING_TOOLS
from ctxstats.clients.claude.wire import EDIT_TOOLS
from ctxstats.core.errors import UserError
from ctxstats.events.hook_messages import HookPoint, HookResponse
from ctxstats.events.reports import AnyReport, ConfigReport, ErrorReport
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.parts import PLUGIN, Part

logger = logging.getLogger(__name__)

CALLS = (HookPoint.BEFORE_CALL, HookPoint.AFTER_CALL, HookPoint.CALL_FAILED)
PROMPT_PATIENCE_MS = 500

_ALWAYS_TRUE = (ConfigReport, ErrorReport)


class Row(NamedTuple):
    part: Part
    moments: tuple[HookPoint, ...]
    tools: tuple[str, ...] | None = None
    """Whose calls it is asked about. None for all. It has no bearing on other moments."""
    shortest: int = 0
    """A payload of fewer characters can't matter to it."""
    has_clues: bool = False
    """Its module's `clues()` lists words, one of which a call must hold to matter."""
    patience_ms: float = PROMPT_PATIENCE_MS
    """How long a prompt may wait for it. A call waits `runtime.patience_ms`, whoever answers."""

    @property
    def module(self) -> ModuleType:
        """Imported on demand, since a session's start waits for the process that answers it."""
        return import_module(f".{self.part}", __package__)


_ROUTED = ("Bash", *EDIT_TOOLS)

ROWS = (
    Row(Part.ROUTING, (HookPoint.BEFORE_CALL,), _ROUTED, has_clues=True),
    Row(Part.DIGESTS, (HookPoint.AFTER_CALL,), ("Bash",), shortest=2_000),
    Row(Part.SNAPSHOTS, (HookPoint.COMPACTING, HookPoint.COMPACTED)),
    Row(Part.HANDOFF, (HookPoint.STARTED, HookPoint.RESUMED, HookPoint.ENDED)),
    Row(Part.MEMORY, (HookPoint.STARTED, HookPoint.RESUMED, HookPoint.PROMPTED, HookPoint.ENDED)),
    Row(Part.TERSE, (HookPoint.STARTED, HookPoint.COMPACTED)),
    Row(Part.PACKS, (HookPoint.STARTED, HookPoint.RESUMED, HookPoint.PROMPTED), patience_ms=1_000),
    Row(Part.PLANS, (HookPoint.AFTER_CALL,), PLANNING_TOOLS),
    Row(Part.PLANS, (HookPoint.CALL_FAILED,), ("Bash",)),
)
"""Where answers compete, the earlier row's wins."""


def answer(occasion: Occasion, rows: Iterable[Row] = ROWS) -> HookResponse:
    question = occasion.question
    asked = (
        row
        for row in rows
        if row.part in occasion.parts
        and question.moment in row.moments
        and (row.tools is None or question.moment not in CALLS or question.tool in row.tools)
    )
    # A part may have several rows, and is asked once.
    once = {row.part: row for row in asked}
    return merged([_answer_of(row, occasion) for row in once.values()])


def merged(answers: list[HookResponse]) -> HookResponse:
    """A text that would not fit is left out whole, or the client would spill them all."""
    context, reports = "", list[AnyReport]()
    for each in answers:
        longer = "\n\n".join(filter(None, (context, each.context)))
        # What the model never saw is not reported as given.
        if len(longer) <= MAX_CONTEXT_LENGTH:
            context = longer
            reports += each.reports
        else:
            reports += [report for report in each.reports if isinstance(report, _ALWAYS_TRUE)]
    return HookResponse(
        context=context,
        output=next((each.output for each in answers if each.output is not None), None),
        denial=next((each.denial for each in answers if each.denial), ""),
        reports=tuple(reports),
    )


def failure(session: str, what: str, error: Exception) -> ErrorReport:
    """Logged too. Call it while the error is being handled."""
    expected = isinstance(error, UserError)
    note = f"{what}: {error}" if expected else f"{what}: {error!r}"
    logger.warning("%s", note, exc_info=not expected)
    return ErrorReport(session_id=session, plugin=PLUGIN, note=note[:500])


def _answer_of(row: Row, occasion: Occasion) -> HookResponse:
    try:
        given: HookResponse = row.module.answer(occasion)
    except Exception as error:  # noqa: BLE001 (the border of one part: it costs only its answer)
        return HookResponse(
            reports=(failure(occasion.question.session, f"{row.part} failed", error),)
        )
    return given
