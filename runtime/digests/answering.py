"""Store the full text, then hand out its digest."""

from sqlite3 import Connection

from ctxstats.events.hook_messages import HookPoint, HookResponse
from ctxstats.runtime import captures
from ctxstats.runtime.digests.drafting import Draft, draft, redraft
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.parts import Part
from ctxstats.runtime.permissions.sessions import likely_permissions

# More would outlast the hook's wait, count as a failure, and hold up the next call's answer.
_CHARACTERS_A_MILLISECOND = 6_000


def answer(occasion: Occasion) -> HookResponse:
    question = occasion.question
    if not (question.command and question.moment is HookPoint.AFTER_CALL and _is_on(occasion)):
        return HookResponse()
    longest = occasion.site.config.runtime.patience_ms * _CHARACTERS_A_MILLISECOND
    is_in_reach = len(question.output) <= longest
    drafted = draft(question.command, question.output) if is_in_reach else None
    if drafted is None or likely_permissions(occasion).against_handles():
        return HookResponse()
    with occasion.site.db() as db:
        return HookResponse(
            output=_stored(db, question.session, question.command, drafted, occasion.now)
        )


def shortened(db: Connection, session: str, command: str, text: str, now: float) -> str:
    """The digest with its handle, or `text` unchanged. Pass no command for other code."""
    drafted = draft(command, text)
    return (drafted and _stored(db, session, command, drafted, now)) or text


def _is_on(occasion: Occasion) -> bool:
    # Without our tools the agent could not get back what a digest leaves out.
    return Part.DIGESTS in occasion.parts and occasion.has_tools and occasion.site.config.store.text


def _stored(db: Connection, session: str, command: str, drafted: Draft, now: float) -> str | None:
    capture = captures.keep(db, session, captures.Kind.OUTPUT, command, drafted.full, now)
    # Redaction can move lines, and what it hides there must not show here.
    final = drafted if capture.text == drafted.full else redraft(drafted, capture.text)
    return final.text(capture.handle) if final else None
