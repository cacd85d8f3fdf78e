"""How a signal is declared and computed.

A signal is one declaration. Its help, its entry in the reference, its place in exports, whether it
is shared, and its position in the team's table all come from that declaration.
"""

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
"""How far apart a transcript's line and the matching hook event may arrive."""
PAIR_OUTCOMES = ("improved", "neutral", "regressed")

TextLookup = Callable[[str], str | None]
"""Returns the stored text under a key, or None if it was pruned or never kept."""


class Type(StrEnum):
    """The type of a signal's value."""

    BOOL = "bool"
    ENUM = "enum"
    TEXT = "text"
    COUNT = "count"
    TURNS = "turns"
    CALLS = "calls"
    RATIO = "ratio"
    """A share, from 0 to 1."""
    SCORE = "score"
    """A rating, from 0 to 1."""
    FACTOR = "factor"
    """A quotient with no upper bound."""
    DELTA = "delta"
    """The value with the plugin, minus the baseline's."""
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
    """Which direction of a signal is good."""

    HIGHER = "higher"
    LOWER = "lower"
    NEITHER = "neither"


class Evidence(Struct, frozen=True):
    """One call, report or other fact behind a reading, as `explain` lists it."""

    at: float
    note: str
    counted: bool = True
    """False if it counts only in the denominator."""
    text: str = ""
    """The key of the stored text that shows it."""


class Analysis:
    """One session at one moment, with a cache of everything computed from it."""

    def __init__(self, session: Session, now: float, quote: TextLookup = lambda _: None) -> None:
        self.session = session
        self.now = now
        self.text = quote
        """For wording and for probes. No reading's number depends on it."""
        self._cache: dict[object, Any] = {}

    def get(self, analysis: Callable[["Analysis"], T]) -> T:
        """Return `compute(self)`, calling it only the first time."""
        if analysis not in self._cache:
            self._cache[analysis] = analysis(self)
        result: T = self._cache[analysis]
        return result

    def read(self, signal: "Signal") -> Reading:
        """Return a signal's reading, which is null if one of its gates is false."""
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
    """The declaration of a signal."""

    id: str
    type: Type
    compute: Compute
    meaning: str
    formula: str
    pitfall: str
    primary: bool = False
    better: Better = Better.NEITHER
    gate: "Signal | None" = None
    """Another signal. While that one is false, this one is null."""
    when_closed: str = ""
    """For a gate: the reason that the signals which depend on it give for being null."""
    streams: bool = False
    """Whether it is updated on every event. If so, it may read only running totals."""
    compares: bool = False
    """Whether it compares two groups of sessions, such as a benchmark's arms."""
    judged: bool = False
    """Whether a model scores it. Its evidence is then that model's own account."""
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
    """The fields of `Signal` that every way of declaring one accepts."""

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
    """Declare a signal that compares two groups. A session has it only in a benchmark pair."""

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
    """Return the values in the latest report of the session's benchmark pair, if any."""
    events = sorted(
        analysis.session.all(Reported), key=lambda event: (event.at, event.id), reverse=True
    )
    pairs = (event.report.pair for event in events if isinstance(event.report, TaskReport))
    return next((pair for pair in pairs if pair is not None), None)


def _fits(value: float | str | None, kind: Type) -> bool:
    """Return whether a reported value has the signal's type. Anyone can send a report."""
    if kind is Type.ENUM:
        return value in PAIR_OUTCOMES
    return isinstance(value, int | float) and (kind is Type.DELTA or 0 <= value <= 1)


class Share:
    """A ratio over calls: the sum of `where(call)` divided by the sum of `of(call)`."""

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


def outcome_of(call: Call) -> str:
    """Return a call's outcome in words, with a failure that the outcome alone would hide."""
    if call.shows_failure and not call.failed:
        return "failed, by its output"
    if call.failed and call.outcome is Outcome.SUBSTITUTED:
        return "substituted, and failed"
    return str(call.outcome or "running")


def call_evidence(call: Call, note: str = "", counted: bool = True) -> Evidence:
    """Return a call as evidence, described by `note` or else by its outcome."""
    described = note or outcome_of(call)
    return Evidence(call.at, described, counted, text_key(TextKind.COMMAND, call.id))


def outcome_evidence(call: Call, note: str = "") -> Evidence:
    """Return a call as evidence, dated by its outcome, which for a background task comes later."""
    return replace(call_evidence(call, note), at=call.known_at)


def call_label(analysis: Analysis, call: Call) -> str:
    """Describe a call in a few words, from its stored command if that is still there."""
    inputs = call.input
    tool = inputs.tool.rpartition("__")[2]
    if inputs.command:
        text = analysis.text(text_key(TextKind.COMMAND, call.id)) or inputs.program or tool
        # Where a command runs says less than what it runs.
        return shortened(text.partition(" && ")[2] or text if text.startswith("cd ") else text)
    if paths := [*(read.path for read in inputs.reads), *inputs.edits]:
        return f"{tool} {file_label(analysis, paths[0])}"
    return f"{tool} {inputs.spawns}".strip()


def file_label(analysis: Analysis, path: str) -> str:
    """Return a path relative to the project or, if that is long, only the file's name."""
    relative = analysis.session.info.relative(path)
    return relative if len(relative) <= 30 else relative.rpartition("/")[2]
