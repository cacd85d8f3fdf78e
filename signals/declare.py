"""How a signal is declared. Help, docs, views and exports all come from the declaration."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NotRequired, TypedDict, TypeVar, Unpack

from ctxstats.events.collector import TextKind, text_key
from ctxstats.events.reports import TaskReport
from ctxstats.events.types import Outcome, Reported
from ctxstats.signals.aggregates import Sums
from ctxstats.signals.display_names import shortened
from ctxstats.signals.reading import Basis, Reading, ratio, unknown
from ctxstats.signals.records import Call
from ctxstats.signals.session import Session
from msgspec import Struct
from msgspec.structs import replace

T = TypeVar("T")


NO_CALL = "No call was made."
GRACE_SECONDS = 2
"""How much later than the other a transcript's line, or its hook's file, may be read."""
PAIR_OUTCOMES = ("improved", "neutral", "regressed")

TextLookup = Callable[[str], str | None]
"""The stored text under a key, unless it was pruned or never kept."""


class Type(StrEnum):
    BOOL = "bool"
    ENUM = "enum"
    TEXT = "text"
    COUNT = "count"
    TURNS = "turns"
    CALLS = "calls"
    RATIO = "ratio"
    """A share, from 0 to 1."""
    SCORE = "score"
    """From 0 to 1."""
    FACTOR = "factor"
    """A quotient with no upper bound."""
    DELTA = "delta"
    """With the plugin, less the baseline."""
    TOKENS = "tokens"
    RANGE = "range"
    """`{low, high}`, in tokens."""
    DOLLARS = "dollars"
    MS = "ms"
    LATENCY = "latency"
    """`{p50, p95, max, n}`, in milliseconds."""
    LIST = "list"
    TABLE = "table"


_UNITS = {
    Type.TURNS: "turns",
    Type.CALLS: "calls",
    Type.TOKENS: "tokens",
    Type.RANGE: "tokens",
    Type.DOLLARS: "USD",
    Type.MS: "ms",
    Type.LATENCY: "ms",
}


class Better(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"
    NEITHER = "neither"


class Evidence(Struct, frozen=True):
    """One thing behind a reading."""

    at: float
    note: str
    counted: bool = True
    """False for what stands below the line and not above it."""
    text: str = ""
    """The key of the stored text that shows it."""


def outcome_of(call: Call) -> str:
    """Return a call's outcome in words, with a failure that the outcome alone would hide."""
    if call.shows_failure and not call.failed:
        return "failed, by its output"
    if call.failed and call.outcome is Outcome.SUBSTITUTED:
        return "substituted, and failed"
    return str(call.outcome or "running")


def outcome_evidence(call: Call, note: str = "") -> Evidence:
    """Return a call as evidence, dated by its outcome, which for a background task comes later."""
    return replace(call_evidence(call, note), at=call.known_at)


def call_evidence(call: Call, note: str = "", counted: bool = True) -> Evidence:
    described = note or outcome_of(call)
    return Evidence(call.at, described, counted, text_key(TextKind.COMMAND, call.id))


class Analysis:
    """One pass of readings over a session, at one moment. Nothing is worked out twice."""

    def __init__(self, session: Session, now: float, quote: TextLookup = lambda _: None) -> None:
        self.session = session
        self.now = now
        self.text = quote
        """For wording and for probes. No reading's number depends on it."""
        self._known: dict[object, Any] = {}

    def get(self, analysis: Callable[["Analysis"], T]) -> T:
        if analysis not in self._known:
            self._known[analysis] = analysis(self)
        result: T = self._known[analysis]
        return result

    def read(self, signal: "Signal") -> Reading:
        gate = signal.gate
        while gate:
            if self.read(gate).value is False:
                return unknown(gate.when_closed)
            gate = gate.gate
        return self.get(signal.compute)


Compute = Callable[[Analysis], Reading]
Explain = Callable[[Analysis], Iterable[Evidence]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Signal:
    id: str
    type: Type
    compute: Compute
    meaning: str
    formula: str
    pitfall: str
    primary: bool = False
    better: Better = Better.NEITHER
    gate: "Signal | None" = None
    """While that signal is false, this one is null."""
    when_closed: str = ""
    """For a gate: the reason that it gives the signals behind it."""
    streams: bool = False
    """It reads only tallies, so it is cheap enough to update on every event."""
    compares: bool = False
    """It belongs to two cohorts."""
    judged: bool = False
    """A model gives it, and its evidence is that model's own account."""
    evidence: Explain | None = None
    values: tuple[str, ...] = ()
    """For an enum: the words that it can say. No other text is ever shared."""
    shared: bool = False
    """Whether `--share`, benchmark folders and team pushes include it. Private by default."""
    team_position: int | Mapping[str, int] | None = None
    """Its index in an array of the team's table, which every shared number needs.

    Ratios and factors are in the `quotients` array, and the rest in `means`. A range or a latency
    has an index for each part. This is a stored format: take the next free index, and move none.
    """

    @property
    def unit(self) -> str | None:
        return _UNITS.get(self.type)


class About(TypedDict):
    meaning: str
    formula: str
    pitfall: str
    primary: NotRequired[bool]
    better: NotRequired[Better]
    gate: NotRequired[Signal]
    when_closed: NotRequired[str]
    values: NotRequired[tuple[str, ...]]
    shared: NotRequired[bool]
    team_position: NotRequired[int | Mapping[str, int]]


def signal(
    signal_id: str,
    kind: Type,
    *,
    streams: bool = False,
    evidence: Explain | None = None,
    **about: Unpack[About],
) -> Callable[[Compute], Signal]:
    """Declare the function below as a signal."""
    return lambda compute: Signal(
        id=signal_id, type=kind, compute=compute, streams=streams, evidence=evidence, **about
    )


def compared(signal_id: str, kind: Type = Type.DELTA, **about: Unpack[About]) -> Signal:
    """Declare a signal that belongs to two cohorts: a session has it only as half of a pair."""

    def of_pair(analysis: Analysis) -> Reading:
        pair = analysis.get(_pair)
        if pair is None:
            return unknown("It compares runs with and without a plugin, and this is one session.")
        if not _fits(value := pair.get(signal_id), kind):
            return unknown("Its benchmark pair gave none. The benchmark's deltas say why.")
        reason = "From one benchmark pair, which alone proves nothing."
        return Reading(value, basis=Basis.REPORTED, reason=reason)

    return Signal(id=signal_id, type=kind, compute=of_pair, compares=True, **about)


def _pair(analysis: Analysis) -> dict[str, float | str] | None:
    told = sorted(
        analysis.session.all(Reported), key=lambda event: (event.at, event.id), reverse=True
    )
    pairs = (event.report.pair for event in told if isinstance(event.report, TaskReport))
    return next((pair for pair in pairs if pair is not None), None)


def _fits(value: float | str | None, kind: Type) -> bool:
    """Anyone can send a report, and the views rely on a signal's type."""
    if kind is Type.ENUM:
        return value in PAIR_OUTCOMES
    return isinstance(value, int | float) and (kind is Type.DELTA or 0 <= value <= 1)


class Share:
    """A quotient over calls: each puts `of(call)` below the line and `where(call)` above it."""

    def __init__(self, of: Callable[[Call], int], where: Callable[[Call], int]) -> None:
        self.of = of
        self.where = where
        self._tally = Sums(Call, self._contribution)

    def read(self, analysis: Analysis, when_empty: str) -> Reading:
        sums = analysis.session.total(self._tally)
        return ratio(sums["above"], sums["below"], when_empty)

    def evidence(self, analysis: Analysis) -> Iterator[Evidence]:
        for call in analysis.session.all(Call):
            if below := self.of(call):
                above = self.where(call)
                yield call_evidence(call, f"{above} of {below}" if below > 1 else "", bool(above))

    def _contribution(self, call: Call) -> Iterable[tuple[str, int]]:
        below = self.of(call)
        return (("below", int(below)), ("above", int(self.where(call)))) if below else ()


def rate(
    signal_id: str,
    *,
    of: Callable[[Call], int],
    where: Callable[[Call], int],
    when_empty: str,
    **about: Unpack[About],
) -> Signal:
    """Declare a share of calls. It streams, and its evidence is the calls themselves."""
    share = Share(of, where)
    declare = signal(signal_id, Type.RATIO, streams=True, evidence=share.evidence, **about)
    return declare(lambda analysis: share.read(analysis, when_empty))


def call_label(analysis: Analysis, call: Call) -> str:
    asked = call.input
    tool = asked.tool.rpartition("__")[2]
    if asked.command:
        text = analysis.text(text_key(TextKind.COMMAND, call.id)) or asked.program or tool
        # Where a command runs says less than what it runs.
        return shortened(text.partition(" && ")[2] or text if text.startswith("cd ") else text)
    if paths := [*(read.path for read in asked.reads), *asked.edits]:
        return f"{tool} {file_label(analysis, paths[0])}"
    return f"{tool} {asked.spawns}".strip()


def file_label(analysis: Analysis, path: str) -> str:
    relative = analysis.session.info.relative(path)
    return relative if len(relative) <= 30 else relative.rpartition("/")[2]
