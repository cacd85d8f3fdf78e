"""Handoff: where a session stopped, told once to the next one on its project and branch."""

import time
from pathlib import Path

from ctxstats.events.hook_messages import HookPoint, HookResponse
from ctxstats.events.reports import HandoffReport
from ctxstats.runtime import visits
from ctxstats.runtime.allowance import allowance
from ctxstats.runtime.database import transaction
from ctxstats.runtime.handoff.branches import place_now, place_then
from ctxstats.runtime.handoff.summary import Handoff, handoff_of
from ctxstats.runtime.handoff.telling import told
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.parts import PLUGIN, Part
from ctxstats.runtime.permissions import Permissions
from ctxstats.runtime.permissions.sessions import permissions_of
from msgspec import json
from msgspec.structs import replace

_KEPT_SECONDS = 90 * 86_400

# A handoff is offered again only if it says something new.
_LEAVE = """
INSERT INTO handoffs VALUES (?, ?, ?, ?, NULL, ?) ON CONFLICT DO UPDATE SET
    expires = excluded.expires, at = excluded.at, place = excluded.place,
    taken_by = NULL, handoff = excluded.handoff
WHERE handoff != excluded.handoff
"""
_LATEST = """
SELECT origin, at, taken_by, handoff FROM handoffs WHERE place = ? AND expires > ?
ORDER BY at DESC LIMIT 1
"""
_TAKE = "UPDATE handoffs SET taken_by = ?1 WHERE origin = ?2 AND taken_by ISNULL"
_GIVE_BACK = "UPDATE handoffs SET taken_by = NULL WHERE taken_by = ?"
# Or forgetting the latest would bring back an older one.
_DROP_OLDER = "DELETE FROM handoffs WHERE place = ?1 AND at < ?2"


def answer(occasion: Occasion) -> HookResponse:
    if not occasion.site.config.store.text:
        return HookResponse()
    question = occasion.question
    visited = visits.finished(Part.HANDOFF, occasion)
    left = tuple(report for visit in visited if (report := _leave(visit, occasion)))
    if question.moment is HookPoint.ENDED and not visits.was_answered(Path(question.transcript)):
        with occasion.site.db() as db:
            db.execute(_GIVE_BACK, (question.session,))
    offer = _offer(occasion) if question.moment is HookPoint.STARTED else HookResponse()
    return HookResponse(context=offer.context, reports=(*left, *offer.reports))


def _leave(visit: visits.Visit, occasion: Occasion) -> HandoffReport | None:
    handoff, top = handoff_of(visit.analysis), visit.site.top
    if not handoff.has_work:
        return None
    has_just_ended = occasion.question.moment is HookPoint.ENDED
    place = place_now(top) if has_just_ended else place_then(top, visit.log)
    row = (visit.session, visit.at + _KEPT_SECONDS, visit.at, place, json.encode(handoff).decode())
    with visit.site.db() as db, transaction(db):
        if db.execute(_LEAVE, row).rowcount:
            db.execute(_DROP_OLDER, (place, visit.at))
    return HandoffReport(session_id=visit.session, plugin=PLUGIN, id="left", at=visit.at)


def _offer(occasion: Occasion) -> HookResponse:
    site, session = occasion.site, occasion.question.session
    with site.db() as db:
        row = db.execute(_LATEST, (place_now(site.top), occasion.now)).fetchone()
        if row is None:
            return HookResponse()
        origin, at, taken_by, stored = row
        if taken_by or origin == session or visits.is_resumed(db, origin, at):
            return HookResponse()
        if (permissions := permissions_of(occasion)) is None:
            return HookResponse()
        handoff = _allowed(json.decode(stored, type=Handoff), permissions, site.top)
        day = time.strftime("%Y-%m-%d", time.localtime(at))
        text, items = told(handoff, day, allowance(Part.HANDOFF, occasion))
        if not text or not db.execute(_TAKE, (session, origin)).rowcount:
            return HookResponse()
    report = HandoffReport(session_id=session, plugin=PLUGIN, from_session=origin, items=items)
    return HookResponse(context=text, reports=(report,))


def _allowed(handoff: Handoff, permissions: Permissions, top: Path) -> Handoff:
    def may_name(command: str) -> bool:
        return not permissions.against_suggesting(command, top)

    return replace(
        handoff,
        changed=[path for path in handoff.changed if permissions.may_read(top / path)],
        passed=handoff.passed if may_name(handoff.passed) else "",
        failing=[each for each in handoff.failing if may_name(each.command)],
    )
