"""Memory: facts from earlier sessions, told when they fit the prompt."""

from pathlib import Path
from sqlite3 import Connection

from ctxstats.events.hook_messages import HookPoint, HookResponse
from ctxstats.events.reports import MemoryItem, MemoryReport
from ctxstats.runtime import visits
from ctxstats.runtime.allowance import allowance
from ctxstats.runtime.database import transaction
from ctxstats.runtime.memory import recalling, shelf
from ctxstats.runtime.memory.facts import Fact, Kind
from ctxstats.runtime.memory.learning import learnt, missed_notes
from ctxstats.runtime.memory.notes import note, said_to_remember
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.parts import PLUGIN, Part
from ctxstats.runtime.permissions import Permissions
from ctxstats.runtime.permissions.sessions import permissions_of
from ctxstats.runtime.snapshots.budget import tokens

_MOST_AT_ONCE = 4
_MOST_REPORTED = 100
_TOLD = "SELECT fact, tokens FROM recalled WHERE session = ?"
_TELL = "INSERT OR IGNORE INTO recalled VALUES (?, ?, ?, ?)"


def answer(occasion: Occasion) -> HookResponse:
    if not occasion.site.config.store.text:
        return HookResponse()
    if occasion.question.moment is HookPoint.PROMPTED:
        return _prompted(occasion)
    for visit in visits.finished(Part.MEMORY, occasion):
        top = visit.site.top
        found = learnt(visit.analysis, top, visit.cwd, visit.at)
        with visit.site.db() as db:
            known = {fact.id for fact in shelf.facts(db)}
            shelf.keep(db, [*found, *missed_notes(visit.analysis, top, known)])
    return HookResponse()


def _prompted(occasion: Occasion) -> HookResponse:
    question, site = occasion.question, occasion.site
    if not question.prompt:
        return HookResponse()
    with site.db() as db:
        if said := said_to_remember(question.prompt):
            shelf.keep(db, [note(text, site.top, occasion.now, question.session) for text in said])
        earlier = [fact for fact in shelf.facts(db) if fact.session != question.session]
        return _recall(occasion, db, earlier) if earlier else HookResponse()


def _recall(occasion: Occasion, db: Connection, facts: list[Fact]) -> HookResponse:
    session, top = occasion.question.session, occasion.site.top
    told: dict[str, int] = dict(db.execute(_TOLD, (session,)))
    room = allowance(Part.MEMORY, occasion) - sum(told.values())
    lines = _chosen(occasion, [f for f in facts if not f.superseded], set(told), room)
    if told and not lines:
        return HookResponse()
    text = "\n".join([recalling.OPENING, *lines.values(), recalling.CLOSING]) if lines else ""
    with transaction(db):
        db.execute(_TELL, (session, "", occasion.now, 0))
        for number, fact in enumerate(lines):
            db.execute(_TELL, (session, fact, occasion.now, 0 if number else tokens(text)))
    # What was held back is reported too: recall and conflicts are measured against it.
    listed = sorted(facts, key=lambda fact: fact.id not in lines)[:_MOST_REPORTED]
    items = tuple(_item(fact, fact.id in lines, top) for fact in listed)
    report = MemoryReport(session_id=session, plugin=PLUGIN, items=items)
    return HookResponse(context=text, reports=(report,))


def _chosen(occasion: Occasion, facts: list[Fact], told: set[str], room: int) -> dict[str, str]:
    """The user's words are never withheld for being stale, but are marked."""
    site, lines = occasion.site, dict[str, str]()
    fitting = [f for f in recalling.fitting(facts, occasion.question.prompt) if f.id not in told]
    if not fitting or (permissions := permissions_of(occasion)) is None:
        return lines
    room -= tokens(f"{recalling.OPENING}\n{recalling.CLOSING}")
    for fact in fitting:
        if len(lines) < _MOST_AT_ONCE and _is_allowed(fact, permissions, site.top):
            changed = fact.changed_files(site.top)
            line = recalling.line(fact, changed)
            if (fact.kind is Kind.NOTE or not changed) and (cost := tokens(line) + 1) <= room:
                room -= cost
                lines[fact.id] = line
    return lines


def _is_allowed(fact: Fact, permissions: Permissions, top: Path) -> bool:
    commands = () if fact.kind is Kind.NOTE else filter(None, (fact.text, fact.remedy))
    return all(permissions.may_read(top / path) for path in fact.files) and not any(
        permissions.against_suggesting(command, top) for command in commands
    )


def _item(fact: Fact, surfaced: bool, top: Path) -> MemoryItem:
    return MemoryItem(
        id=fact.id,
        files=tuple(fact.files),
        terms=recalling.terms(fact) if surfaced else (),
        surfaced=surfaced,
        topic=fact.topic[:200],
        # The recorder takes a file that was written after this time for a changed one.
        created_at=(fact.at if fact.superseded else max(fact.at, fact.files_at)) or None,
        stale=fact.superseded or (surfaced and bool(fact.changed_files(top))),
    )
