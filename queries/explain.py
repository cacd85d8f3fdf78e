"""TODO: say what this module does."""

import difflib
import re
from typing import NamedTuple

import msgspec
from ctxstats.core.errors import UserError
from ctxstats.signals.catalogue import SIGNALS
from ctxstats.signals.declare import Signal
from ctxstats.signals.reading import Reading


class EvidenceItem(msgspec.Struct):
    """A piece of evidence, with the stored text that shows it."""

    at: float
    counted: bool
    note: str
    text: str | None


class Explanation(NamedTuple):
    heading: str
    reading: Reading
    items: list[EvidenceItem]


_LONGEST_TEXT = 500
_CLEAR_LEAD = 0.08


def find_signal(typed: str) -> Signal:
    """By its id, by its name without the section, by a part that only it has, or by a near miss."""
    wanted, bare = _plain(typed), _plain(typed.rpartition(".")[2])
    names = {signal_id: _plain(signal_id.partition(".")[2]) for signal_id in SIGNALS}
    exact = [
        each for each, name in names.items() if name in (wanted, bare) or wanted == _plain(each)
    ]
    holding = [each for each in SIGNALS if all(word in _plain(each) for word in wanted.split("_"))]
    candidates = exact or (holding if wanted else []) or _near_misses(wanted, names)
    if len(candidates) == 1:
        return SIGNALS[candidates[0]]
    if not candidates:
        raise UserError(f"No signal is like '{typed}'. `ctx-stats signals` lists them.")
    raise UserError(f"Which signal is '{typed}'?" + "".join(f"\n  {each}" for each in candidates))


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")


def _near_misses(wanted: str, names: dict[str, str]) -> list[str]:
    def likeness(signal_id: str) -> float:
        spellings = (names[signal_id], _plain(signal_id))
        return max(difflib.SequenceMatcher(None, wanted, each).ratio() for each in spellings)

    scores = {signal_id: likeness(signal_id) for signal_id in names}
    least = max(max(scores.values()) - _CLEAR_LEAD, 0.65)
    return sorted(
        (each for each in scores if scores[each] >= least), key=lambda each: -scores[each]
    )
