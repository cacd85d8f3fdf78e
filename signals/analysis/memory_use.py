"""Which of the memory and handoff items that a plugin showed the agent were then used."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...events.collector import TextKind, text_key
from ...events.measures import content_hash
from ...events.reports import HandoffReport, Item, MemoryItem, MemoryReport
from ...events.types import Reply, Reported, StaleMemoryFound, TermMentioned
from ..declare import Analysis
from .plugin_reports import project_path, reports
from .task_files import files_of


class Recalled(NamedTuple):
    event: Reported
    item: Item
    used: bool
    stale: bool = False


def memories(analysis: Analysis) -> list[Recalled]:
    """Return each surfaced memory item once, from the first report that surfaced it."""
    probed = {(f.id, item) for f in analysis.session.all(StaleMemoryFound) for item in f.items}
    newest = analysis.get(newest_by_topic)
    found = []
    for event, item in _surfaced(analysis):
        superseded = newest.get((event.report.plugin, item.topic), item).id != item.id
        stale = item.stale or (event.id, item.id) in probed or superseded
        found.append(Recalled(event, item, _is_used(analysis, event, item), stale))
    return found


def handed_over(analysis: Analysis) -> list[Recalled]:
    return [Recalled(e, item, _is_used(analysis, e, item)) for e, item in _received(analysis)]


def stored_items(analysis: Analysis) -> dict[tuple[str, str], MemoryItem]:
    """Return every reported memory item, surfaced or not, by plugin and id."""
    received = reports(analysis, MemoryReport)
    return {(t.report.plugin, item.id): item for t in received for item in t.report.items}


def newest_by_topic(analysis: Analysis) -> dict[tuple[str, str | None], MemoryItem]:
    """Return the newest item of each topic that has several dated ones."""
    dated = defaultdict(list)
    for (plugin, _), item in analysis.get(stored_items).items():
        if item.topic and item.created_at:
            dated[plugin, item.topic].append(item)
    return {
        topic: max(items, key=lambda item: (item.created_at, item.id))
        for topic, items in dated.items()
        if len(items) > 1
    }


def new_mentions(analysis: Analysis) -> Iterator[TermMentioned]:
    """Look in the stored text for the items not yet known to be mentioned."""
    known = analysis.get(_mentioned)
    for event, item in [*_surfaced(analysis), *_received(analysis)]:
        if _mention_id(event, item) not in known:
            needles = (*item.terms, *(project_path(analysis, path) for path in item.files))
            for at, text in analysis.get(_calls_and_replies) if needles else ():
                if at >= event.at and any(needle in text for needle in needles):
                    yield TermMentioned(id=_mention_id(event, item), at=at)
                    break


def _surfaced(analysis: Analysis) -> list[tuple[Reported, MemoryItem]]:
    first: dict[tuple[str, str], tuple[Reported, MemoryItem]] = {}
    for event, report in reports(analysis, MemoryReport):
        for item in report.items:
            if item.surfaced:
                first.setdefault((report.plugin, item.id), (event, item))
    return list(first.values())


def _received(analysis: Analysis) -> list[tuple[Reported, Item]]:
    first: dict[str, tuple[Reported, Item]] = {}
    for event, report in reports(analysis, HandoffReport):
        for item in report.items if report.from_session else ():
            first.setdefault(item.id, (event, item))
    return list(first.values())


def _mention_id(event: Reported, item: Item) -> str:
    return f"{event.id} {content_hash(item.id)}"


def _mentioned(analysis: Analysis) -> set[str]:
    return {mention.id for mention in analysis.session.all(TermMentioned)}


def _last_touched(analysis: Analysis) -> dict[str, float]:
    calls = sorted(analysis.calls, key=lambda call: call.at)
    return {path: call.at for call in calls for path in files_of(analysis, call)}


def _is_used(analysis: Analysis, event: Reported, item: Item) -> bool:
    touched = analysis.get(_last_touched)
    return _mention_id(event, item) in analysis.get(_mentioned) or any(
        touched.get(project_path(analysis, path), 0) >= event.at for path in item.files
    )


def _calls_and_replies(analysis: Analysis) -> list[tuple[float, str]]:
    session = analysis.session
    keys = [(call.at, text_key(TextKind.COMMAND, call.id)) for call in analysis.calls]
    keys += [(r.at, text_key(TextKind.REPLY, r.id)) for r in session.all(Reply) if r.prose_tokens]
    return [(at, text) for at, key in sorted(keys) if (text := analysis.text(key))]
