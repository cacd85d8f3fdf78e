"""Which of the memory and handoff items that a plugin showed the agent were then used."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from ...events.collector import TextKind, text_key
from ...events.measures import content_hash
from ...events.reports import HandoffReport, Item, MemoryItem, MemoryReport
from ...events.types import Reply, Reported, StaleMemoryFound, TermMentioned
from ..declare import Analysis
from .plugin_reports import InferredReport, project_path, reports
from .task_files import files_of

Kind = TypeVar("Kind", bound=Item)

_IDENTIFIER = re.compile(r"\w{5,}")
_PATH = re.compile(r"[\w./-]{4,300}")
_MOST_NAMES = 50


class Recalled(NamedTuple):
    event: Reported
    item: Item
    used: bool
    stale: bool = False

    @property
    def can_be_seen_in_use(self) -> bool:
        """False for an inferred item that is only prose, with no file or term to look for."""
        return bool(self.item.files or self.item.terms) or not isinstance(
            self.event, InferredReport
        )


def memories(analysis: Analysis) -> list[Recalled]:
    """Return each surfaced memory item once, from the first report that surfaced it."""
    probed = {(f.id, item) for f in analysis.session.all(StaleMemoryFound) for item in f.items}
    newest = analysis.get(newest_by_topic)
    found = []
    for event, item in analysis.get(_surfaced):
        superseded = newest.get((event.report.plugin, item.topic), item).id != item.id
        stale = item.stale or (event.id, item.id) in probed or superseded
        found.append(Recalled(event, item, _is_used(analysis, event, item), stale))
    return found


def handed_over(analysis: Analysis) -> list[Recalled]:
    received = analysis.get(_received)
    return [Recalled(event, item, _is_used(analysis, event, item)) for event, item in received]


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
    for event, item in [*analysis.get(_surfaced), *analysis.get(_received)]:
        if _mention_id(event, item) not in known and (needles := _needles(analysis, item)):
            find = _first_word if isinstance(event, InferredReport) else _first_substring
            if (at := find(analysis, needles, event.at)) is not None:
                yield TermMentioned(id=_mention_id(event, item), at=at)


def _needles(analysis: Analysis, item: Item) -> tuple[str, ...]:
    return *item.terms, *(project_path(analysis, path) for path in item.files)


def _first_substring(analysis: Analysis, needles: tuple[str, ...], since: float) -> float | None:
    texts = ((at, text) for at, text in analysis.get(_calls_and_replies) if at >= since)
    return next((at for at, text in texts if any(needle in text for needle in needles)), None)


def _first_word(analysis: Analysis, needles: tuple[str, ...], since: float) -> float | None:
    """Inferred items grow with the session, so they are looked up in an index of its words."""
    lists = (analysis.get(_times_by_word).get(needle, []) for needle in needles)
    later = (times[bisect_left(times, since)] for times in lists if times and times[-1] >= since)
    return min(later, default=None)


def _times_by_word(analysis: Analysis) -> dict[str, list[float]]:
    """Return when each identifier was written, and each path, by every suffix of it."""
    times = defaultdict(list)
    for at, text in analysis.get(_calls_and_replies):
        words = set(_IDENTIFIER.findall(text))
        for path in {word.rstrip(".") for word in _PATH.findall(text) if "." in word}:
            parts = path.split("/")
            words.update("/".join(parts[start:]) for start in range(len(parts)))
        for word in words:
            times[word].append(at)
    return times


def _surfaced(analysis: Analysis) -> list[tuple[Reported, MemoryItem]]:
    received = reports(analysis, MemoryReport)
    return _once_each(((r.plugin, i.id), e, i) for e, r in received for i in r.items if i.surfaced)


def _received(analysis: Analysis) -> list[tuple[Reported, Item]]:
    received = (each for each in reports(analysis, HandoffReport) if each.report.from_session)
    return _once_each((item.id, event, item) for event, report in received for item in report.items)


def _once_each(items: Iterable[tuple[Hashable, Reported, Kind]]) -> list[tuple[Reported, Kind]]:
    """Keep the first of each key. An inferred item gains what a later, fuller view of it names."""
    first: dict[Hashable, tuple[Reported, Kind]] = {}
    for key, event, item in items:
        since, known = first.setdefault(key, (event, item))
        if known is not item and isinstance(since, InferredReport):
            files = tuple(dict.fromkeys(known.files + item.files))[:_MOST_NAMES]
            terms = tuple(dict.fromkeys(known.terms + item.terms))[:_MOST_NAMES]
            first[key] = since, replace(known, files=files, terms=terms)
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
