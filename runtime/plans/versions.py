"""The stored versions of a session's plan."""

from sqlite3 import Connection

import msgspec
from ctxstats.runtime.database import transaction
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.plans.steps import Plan, changed
from msgspec.structs import replace

_LATEST = "SELECT version, steps FROM plans WHERE session = ? ORDER BY version DESC LIMIT 1"
_ALL = "SELECT steps FROM plans WHERE session = ?"
_ADD = "INSERT INTO plans VALUES (?, ?, ?, ?)"

_decode = msgspec.json.Decoder(Plan).decode


def revise(db: Connection, occasion: Occasion) -> tuple[Plan, Plan]:
    """The plan before the call and after it. A call that changes nothing makes no version."""
    question = occasion.question
    with transaction(db):
        version, stored = db.execute(_LATEST, (question.session,)).fetchone() or (0, b"[]")
        before = _decode(stored)
        after = changed(before, question.plan) if question.plan else before
        if not occasion.site.config.store.text:
            after = tuple(replace(step, text="") for step in after)
        if after != before:
            steps = msgspec.json.encode(after)
            db.execute(_ADD, (question.session, version + 1, occasion.now, steps))
    return before, after


def texts(db: Connection, session: str) -> dict[str, str]:
    """The words of every step that the session ever had, by their digest."""
    plans = (_decode(steps) for (steps,) in db.execute(_ALL, (session,)))
    return {step.wording: step.text for plan in plans for step in plan if step.text}
