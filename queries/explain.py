"""Finds a signal by name, and explains its value in one session with the calls behind it."""

import difflib
import re
from sqlite3 import Connection
from typing import NamedTuple

import msgspec

from ..core.errors import UserError
from ..core.paths import Paths
from ..settings.loading import Settings
from ..signals.analysis.context.snapshot import Snapshot, snapshot
from ..signals.catalogue import SIGNALS
from ..signals.declare import Analysis, Evidence, Signal
from ..signals.reading import Reading
from ..store.replay import load_analysis
from .errors import NotFoundError
from .sessions import short_id

_MAX_TEXT_CHARS = 500
_MIN_SIMILARITY = 0.65
_CLEAR_LEAD = 0.08
"""How much more similar than every other name a misspelt one must be, to be taken as meant."""


class EvidenceItem(msgspec.Struct):
    at: float
    counted: bool
    note: str
    text: str | None


class Explanation(NamedTuple):
    """A signal's value in one session, and the evidence for it, oldest first."""

    short_id: str
    title: str | None
    reading: Reading
    items: list[EvidenceItem]

    def earliest(self, limit: int | None) -> list[EvidenceItem]:
        """Return the first `limit` counted items and the first `limit` others, in order."""
        sides = ([i for i in self.items if i.counted == side][:limit] for side in (True, False))
        kept = {id(item) for side in sides for item in side}
        return [item for item in self.items if id(item) in kept]


def explain_signal(db: Connection, session_id: str, signal: Signal, paths: Paths) -> Explanation:
    """Explain a signal. Evidence is not stored, so the session is recomputed from its events."""
    analysis = load_analysis(db, session_id, Settings.load(paths).signal_config)
    info, reading = analysis.session.info, analysis.read(signal)
    max_chars = None if signal.judged else _MAX_TEXT_CHARS
    items = []
    for each in signal_evidence(analysis, signal):
        text = analysis.text(each.text) if each.text else None
        shown = text and text.replace(f"{info.checkout}/", "")[:max_chars]
        items.append(EvidenceItem(each.at, each.counted, each.note, shown))
    return Explanation(short_id(db, session_id), info.title, reading, items)


def signal_evidence(analysis: Analysis, signal: Signal) -> list[Evidence]:
    """Return the calls and other facts behind a signal's value, oldest first."""
    has_evidence = analysis.read(signal).value is not None or signal.judged
    evidence = signal.evidence(analysis) if signal.evidence and has_evidence else ()
    return sorted(evidence, key=lambda each: each.at)


def find_signal(typed: str) -> Signal:
    """Find a signal by its id, its name without the section, a unique part, or a near miss."""
    wanted, bare = _normalized(typed), _normalized(typed.rpartition(".")[2])
    names = {signal_id: _normalized(signal_id.partition(".")[2]) for signal_id in SIGNALS}
    ids = {signal_id: _normalized(signal_id) for signal_id in SIGNALS}
    exact = [each for each in SIGNALS if names[each] in (wanted, bare) or ids[each] == wanted]
    partial = [each for each in SIGNALS if all(word in ids[each] for word in wanted.split("_"))]
    candidates = exact or (partial if wanted else []) or _near_misses(wanted, names)
    if len(candidates) == 1:
        return SIGNALS[candidates[0]]
    if not candidates:
        raise NotFoundError(f"No signal is like '{typed}'.", "signals")
    raise UserError(f"Which signal is '{typed}'?" + "".join(f"\n  {each}" for each in candidates))


def _normalized(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")


def _near_misses(wanted: str, names: dict[str, str]) -> list[str]:
    """Return the ids that are spelt most like `wanted`, the closest first."""

    def similarity(signal_id: str) -> float:
        spellings = (names[signal_id], _normalized(signal_id))
        return max(difflib.SequenceMatcher(None, wanted, each).ratio() for each in spellings)

    scores = {signal_id: similarity(signal_id) for signal_id in names}
    threshold = max(max(scores.values()) - _CLEAR_LEAD, _MIN_SIMILARITY)
    close = (each for each in scores if scores[each] >= threshold)
    return sorted(close, key=lambda each: -scores[each])


def request_context(db: Connection, session_id: str, request: str, paths: Paths) -> Snapshot:
    """Return what was in the context at one request of a session."""
    return snapshot(load_analysis(db, session_id, Settings.load(paths).signal_config), request)
