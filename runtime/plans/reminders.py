"""What a reminder says, and whether the session can still afford one."""

from sqlite3 import Connection

from ctxstats.events.hook_messages import HookResponse
from ctxstats.events.measures import content_hash, estimate_tokens
from ctxstats.events.reports import ReminderReport
from ctxstats.runtime.database import transaction
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.parts import PLUGIN
from ctxstats.runtime.plans.loops import FAILURES_OF_A_LOOP
from ctxstats.runtime.plans.steps import Plan, Step
from ctxstats.signals.wording import shortened

MOST_REMINDERS = 3
LOOP = (
    f"this command has failed {FAILURES_OF_A_LOOP} times with the same error. "
    "Try another approach, or tell the user what blocks you."
)

_MARK = "ctx-stats reminder:"
_LONGEST_QUOTE = 80
_GIVEN = "SELECT subject, tokens FROM reminded WHERE session = ?"
_NOTE = "INSERT INTO reminded VALUES (?, ?, ?, ?)"


def about_step(plan: Plan, step: Step) -> str:
    name = f"task #{step.task}" if step.task else f"step {plan.index(step) + 1}"
    quote = f' ("{shortened(step.text, _LONGEST_QUOTE)}")' if step.text else ""
    return f"{name}{quote} is not begun, and later ones are done. Do it, or update the plan."


def remind(db: Connection, occasion: Occasion, subject: str, words: str) -> HookResponse:
    """Nothing if this subject has had its reminder, or the session its share."""
    session, text, subject = occasion.question.session, f"{_MARK} {words}", content_hash(subject)
    tokens = estimate_tokens(text)
    with transaction(db):
        given = dict(db.execute(_GIVEN, (session,)).fetchall())
        room = occasion.site.config.runtime.reminder_tokens - sum(given.values())
        if subject in given or len(given) >= MOST_REMINDERS or tokens > room:
            return HookResponse()
        db.execute(_NOTE, (session, subject, occasion.now, tokens))
    report = ReminderReport(session_id=session, plugin=PLUGIN, id=subject, note=words)
    return HookResponse(context=text, reports=(report,))
