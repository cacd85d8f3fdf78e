"""Counting logs: the first stage of an import. `store/counts.py` explains counts."""

import time
from collections import defaultdict
from functools import cache
from operator import attrgetter

import msgspec

from ..events.calls import NOT_READ
from ..events.collector import CountingCollector
from ..events.redaction import may_hold_secret
from ..events.types import AnyEvent, Context, LimitSeen, Prompt, Reply, ToolResult
from ..settings.loading import Settings
from ..signals.compute import compute_totals
from ..signals.declare import Analysis
from ..signals.session import Session
from ..store.counts import Count
from ..store.derived import totals_rows
from ..store.rows import Rows, message_key
from .ingest.discovery import LogFile, indexes_beside
from .ingest.logfile import read_whole
from .ingest.title_index import titles_in
from .probes import probe_place

_MAX_HELD_CHARACTERS = 30_000_000
_titles_in = cache(titles_in)  # A worker lives for one import.


def count_logs(logs: list[LogFile], settings: Settings) -> list[Count]:
    """Count the sessions of these logs. A log with anything odd is left for the full reading."""
    events: dict[str, list[AnyEvent]] = defaultdict(list)
    texts: dict[str, list[str]] = defaultdict(list)
    sources: dict[str, list[LogFile]] = defaultdict(list)
    room = _MAX_HELD_CHARACTERS
    for log in logs:
        collector = CountingCollector(settings.rules, room)
        try:
            as_read = read_whole(log, collector)
        except Exception:  # noqa: BLE001 (the full reading meets the error again, and reports it)
            continue
        sessions = {session for session, _ in collector.events}
        if len(sessions) == 1 and not collector.problems and collector.room >= 0:
            events[session := sessions.pop()] += (event for _, event in collector.events)
            texts[session] += collector.unscanned
            room = collector.room
            sources[session].append(as_read)
    counts = []
    for session, own in sources.items():
        try:
            count = _count(session, events.pop(session), own, settings)
        except Exception:  # noqa: BLE001 (likewise)
            continue
        # Only the full reading masks a secret that another line names.
        if not may_hold_secret(count.totals.overview.title or "", texts.pop(session)):
            counts.append(count)
    return counts


def _count(name: str, events: list[AnyEvent], logs: list[LogFile], settings: Settings) -> Count:
    titles = CountingCollector(settings.rules)
    for index in indexes_beside(log.path for log in logs):
        if title := _titles_in(index).get(name):
            titles.add_title(name, title)
    stored = [title for _, title in titles.events]
    session = Session(name, settings.signal_config)
    session.apply([*_without_plain_results(events), *stored])
    probe_place(session)

    rows = Rows()
    for event in [*stored, *session.all(LimitSeen)]:
        rows.add_event(name, event, settings.rules.version)
    lines = (each for kind in (Reply, Prompt, Context) for each in session.all(kind))
    keys = {key for each in lines for key in message_key(each.kind, each) if key}
    return Count(
        totals=totals_rows(compute_totals(Analysis(session, time.time()))),
        logs=[(log.path, log.size, log.mtime_ns) for log in logs],
        messages=msgspec.json.encode(sorted(keys)).decode(),
        events=rows.events[name],
    )


def _without_plain_results(events: list[AnyEvent]) -> list[AnyEvent]:
    """Drop the results that a reader left blank, but for those that may begin or end a session."""
    blank = [each for each in events if type(each) is ToolResult and each.output is NOT_READ]
    timed = sorted((each for each in blank if each.at), key=attrgetter("at"))
    kept = [each for each in events if type(each) is not ToolResult or each.output is not NOT_READ]
    return [*kept, *timed[:1], *timed[-1:]]
