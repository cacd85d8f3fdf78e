"""Reads the tags that `bench trial` puts on sessions, for the side of each, and how it started."""

from bisect import bisect_right
from sqlite3 import Connection
from typing import NamedTuple

from ..signals.model_names import canonical_name
from ..signals.report import Overview
from ..stats.cohort_usual_cost import Kind

REPORTER = "trial"
SUBJECT_TAG, SIDE_TAG, TOSS_TAG = "trial", "trial_side", "trial_toss"
STEP_TAG = "trial_step"
ON, OFF = "on", "off"
STARTED, ENDED = "started", "ended"

_SLACK_SECONDS = 1

_MARKS = f"""
SELECT e.at, json_extract(facts, '$.report.tags.{STEP_TAG}'),
       json_extract(facts, '$.report.tags.{SUBJECT_TAG}'),
       json_extract(facts, '$.report.tags.{SIDE_TAG}'),
       json_extract(facts, '$.report.tags.{TOSS_TAG}')
FROM sessions s JOIN events e ON e.session = s.number AND e.kind = 'reported'
WHERE s.id = ? AND json_extract(facts, '$.report.plugin') = '{REPORTER}' ORDER BY e.at
"""
_STARTS = """
SELECT count(*) FROM sessions s JOIN events e ON e.session = s.number AND e.kind = 'lifecycle'
WHERE s.id = ? AND json_extract(facts, '$.step') = 'started'
"""
_TURNS = """
SELECT r.at FROM sessions s JOIN requests r ON r.session = s.number
WHERE s.id = ? AND r.agent_type IS NULL
"""
_START = """
SELECT (SELECT model FROM requests WHERE session = s.number AND agent_type IS NULL
        ORDER BY at LIMIT 1),
       (SELECT json_extract(facts, '$.is_headless') FROM events
        WHERE session = s.number AND kind = 'inventory' ORDER BY at LIMIT 1)
FROM sessions s WHERE s.id = ?
"""


class Assignment(NamedTuple):
    subject: str
    side: str
    toss: str
    """The id of the coin toss. Sessions share one after `/clear` or a fork."""


class _Mark(NamedTuple):
    """A report that the trial's hook made when the session started or ended."""

    at: float
    step: str | None
    assignment: Assignment


def assignment_of(db: Connection, session: str) -> Assignment | None:
    """Return the first assignment that a session was given."""
    marks = _marks(db, session)
    return marks[0].assignment if marks else None


def kind_of(db: Connection, session: Overview) -> Kind:
    """Return how a session started. Its overview has the last model, which a plugin can sway."""
    model, is_headless = db.execute(_START, (session.id,)).fetchone()
    return Kind(session.client, bool(is_headless), session.project, canonical_name(model or ""))


def kept_its_side(db: Connection, session: str) -> bool:
    """Return whether the whole session ran under `bench trial`, on the side first assigned."""
    marks = _marks(db, session)
    if len({mark.assignment[:2] for mark in marks}) != 1:
        return False
    # Our recorder sees every start, and the trial's hook only the trial's own.
    if db.execute(_STARTS, (session,)).fetchone()[0] > sum(m.step == STARTED for m in marks):
        return False
    return _marks_span_its_turns(db, session, marks)


def _marks_span_its_turns(db: Connection, session: str, marks: list[_Mark]) -> bool:
    """Return whether every turn came after a start mark, and before the end mark that follows."""
    times = [m.at + (_SLACK_SECONDS if m.step == ENDED else -_SLACK_SECONDS) for m in marks]
    for later in reversed(range(1, len(times))):
        times[later - 1] = min(times[later - 1], times[later])
    places = (bisect_right(times, at) for (at,) in db.execute(_TURNS, (session,)))
    return all(place and marks[place - 1].step != ENDED for place in places)


def _marks(db: Connection, session: str) -> list[_Mark]:
    rows = db.execute(_MARKS, (session,))
    return [_Mark(at, step, Assignment(*tags)) for at, step, *tags in rows if all(tags)]
