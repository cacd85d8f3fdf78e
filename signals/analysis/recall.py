"""Which of the items that a plugin surfaced the agent then used."""

from collections.abc import Iterator
from dataclasses import dataclass

from ctxstats.events.harvest import TextKind, text_key
from ctxstats.events.reports import HandoffReport, Item, MemoryItem, MemoryReport
from ctxstats.events.sizes import digest
from ctxstats.events.types import Reply, Reported, StaleMemoryFound, TermMentioned
from ctxstats.signals.analysis.reported import project_path, reports
from ctxstats.signals.analysis.truth import edits_of, reads_of
from ctxstats.signals.declare import Sheet
from ctxstats.signals.records import Call


@dataclass(frozen=True)
class Recalled:
    event: Reported
    item: Item
    used: bool
    stale: bool = False


def memories(sheet: Sheet) -> list[Recalled]:
    """Each surfaced item once, from the first report that surfaced it."""
    probed = {(f.id, item) for f in sheet.session.all(StaleMemoryFound) for item in f.items}
    newest = sheet.get(newest_by_topic)
    return [
        Recalled(
            event,
            item,
            _is_used(sheet, event, item),
            stale=item.stale
            or (event.id, item.id) in probed
            or newest.get((event.report.plugin, item.topic), item).id != item.id,
        )
        for event, item in _surfaced(sheet)
    ]


def handed_over(sheet: Sheet) -> list[Recalled]:
    return [Recalled(event, item, _is_used(sheet, event, item)) for event, item in _received(sheet)]


def stored_items(sheet: Sheet) -> dict[tuple[str, str], MemoryItem]:
    """Surfaced or not, by plugin and id."""
    told = reports(sheet, MemoryReport)
    return {(t.report.plugin, item.id): item for t in told for item in t.report.items}


def newest_by_topic(sheet: Sheet) -> dict[tuple[str, str | None], MemoryItem]:
    """Only of topics with several items, whose times are known."""
    dated: dict[tuple[str, str | None], list[MemoryItem]] = {}
    for (plugin, _), item in sheet.get(stored_items).items():
        if item.topic and item.created_at:
            dated.setdefault((plugin, item.topic), []).append(item)
    return {
        topic: max(items, key=lambda item: (item.created_at, item.id))
        for topic, items in dated.items()
        if len(items) > 1
    }


def new_mentions(sheet: Sheet) -> Iterator[TermMentioned]:
    """Look in the stored text for the items not yet known to be mentioned."""
    known = sheet.get(_mentioned)
    for event, item in [*_surfaced(sheet), *_received(sheet)]:
        if _mention_id(event, item) not in known:
            needles = (*item.terms, *(project_path(sheet, path) for path in item.files))
            for at, text in sheet.get(_calls_and_replies) if needles else ():
                if at >= event.at and any(needle in text for needle in needles):
                    yield TermMentioned(id=_mention_id(event, item), at=at)
                    break


def _surfaced(sheet: Sheet) -> list[tuple[Reported, MemoryItem]]:
    first: dict[tuple[str, str], tuple[Reported, MemoryItem]] = {}
    for event, report in reports(sheet, MemoryReport):
        for item in report.items:
            if item.surfaced:
                first.setdefault((report.plugin, item.id), (event, item))
    return list(first.values())


def _received(sheet: Sheet) -> list[tuple[Reported, Item]]:
    first: dict[str, tuple[Reported, Item]] = {}
    for event, report in reports(sheet, HandoffReport):
        for item in report.items if report.from_session else ():
            first.setdefault(item.id, (event, item))
    return list(first.values())


def _mention_id(event: Reported, item: Item) -> str:
    return f"{event.id} {digest(item.id)}"


def _mentioned(sheet: Sheet) -> set[str]:
    return {mention.id for mention in sheet.session.all(TermMentioned)}


def _last_touched(sheet: Sheet) -> dict[str, float]:
    calls = sorted(sheet.session.all(Call), key=lambda call: call.at)
    return {p: call.at for call in calls for p in (*reads_of(sheet, call), *edits_of(sheet, call))}


def _is_used(sheet: Sheet, event: Reported, item: Item) -> bool:
    touched = sheet.get(_last_touched)
    return _mention_id(event, item) in sheet.get(_mentioned) or any(
        touched.get(project_path(sheet, path), 0) >= event.at for path in item.files
    )


def _calls_and_replies(sheet: Sheet) -> list[tuple[float, str]]:
    session = sheet.session
    keys = [(call.at, text_key(TextKind.COMMAND, call.id)) for call in session.all(Call)]
    keys += [(r.at, text_key(TextKind.REPLY, r.id)) for r in session.all(Reply) if r.prose_tokens]
    return [(at, text) for at, key in sorted(keys) if (text := sheet.quote(key))]
