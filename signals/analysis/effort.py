"""How many prompts a session took, and how soon it got to work."""

from collections.abc import Iterable

from ctxstats.events.reports import HandoffReport
from ctxstats.events.types import Prompt
from ctxstats.signals.analysis.plugin_reports import reports
from ctxstats.signals.analysis.recovery import productive_calls
from ctxstats.signals.analysis.timeline import main_thread, only
from ctxstats.signals.declare import Analysis
from ctxstats.signals.records import Call
from ctxstats.signals.report import Effort


def effort(analysis: Analysis) -> Effort:
    prompts = only(Prompt, analysis.get(main_thread).steps)
    # Not from the client's start: until the first prompt, the wait is the person's.
    start = prompts[0].at if prompts else 0
    edits = (call for call in analysis.session.all(Call) if call.edited)
    return Effort(
        prompts=len(prompts),
        first_edit_seconds=_until_first(edits, start),
        first_productive_seconds=_until_first(analysis.get(productive_calls), start),
        received_handoff=any(told.report.from_session for told in reports(analysis, HandoffReport)),
    )


def _until_first(calls: Iterable[Call], start: float) -> float | None:
    first = min((call.at for call in calls if call.at >= start), default=None)
    return round(first - start, 3) if start and first else None
