"""Whether it is a rule's turn to speak to an agent: a tip once, a redirect never to a retry."""

from sqlite3 import Connection

from ctxstats.runtime.database import transaction
from ctxstats.runtime.occasion import Occasion

MOST_REDIRECTS = 3

_RETRY_SECONDS = 300
_FIND = "SELECT at, target, chances FROM routed WHERE session = ? AND agent = ? AND rule = ?"
_NOTE = "INSERT OR REPLACE INTO routed VALUES (?, ?, ?, ?, ?, ?)"


def takes_turn(
    db: Connection, occasion: Occasion, rule: str, chances: int = 1, target: str = ""
) -> bool:
    """A call soon after, or at the same target, is a retry, and silences the rule for good."""
    key, now = (occasion.question.session, occasion.question.agent, rule), occasion.now
    known = db.execute(_FIND, key).fetchone()
    if known and not known[2]:
        return False
    with transaction(db):
        speaks = True
        if known := db.execute(_FIND, key).fetchone():
            at, earlier_target, chances = known
            speaks = chances > 0 and now - at > _RETRY_SECONDS and target != earlier_target
        db.execute(_NOTE, (*key, now, target, chances - 1 if speaks else 0))
    return speaks
