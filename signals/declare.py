"""How a signal is declared and computed.

A signal is one declaration. Its help, its entry in the reference, its place in exports, whether it
is shared, and its position in the team's table all come from that declaration.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Required, TypedDict, TypeVar, Unpack

from msgspec import Struct
from msgspec.structs import replace

from ..events.collector import TextKind, text_key
from ..events.types import Outcome
from .aggregates import Sums
from .display_names import shortened
from .reading import Reading, ratio, unknown
from .records import Call, Request
from .session import Session

T = TypeVar("T")


GRACE_SECONDS = 2
"""How far apart a transcript's line and the matching hook event may arrive."""

_NO_RESULTS = "The client kept no log, as with --ephemeral, and its hooks tell no cost or result."

TextLookup = Callable[[str], str | None]
"""Returns the stored text under a key, or None if it was pruned or never kept."""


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
        self.period = (-math.inf, math.inf)
        """The costs of the context, and of findings, count only the requests in this period."""
        self._cache: dict[object, Any] = {}

    @property
    def calls(self) -> Sequence[Call]:
        return self.session.all(Call)

    @property
    def requests(self) -> Sequence[Request]:
        return self.session.all(Request)

    def counts(self, at: float) -> bool:
        return self.period[0] <= at < self.period[1]

    def get(self, compute: Callable[["Analysis"], T]) -> T:
        """Return `compute(self)`, calling it only the first time."""
        if compute not in self._cache:
            self._cache[compute] = compute(self)
        result: T = self._cache[compute]
        return result

    def read(self, signal: "Signal") -> Reading:
        """Return a signal's reading, which is null if one of its gates is false."""
        if self.session.lacks_results and not signal.needs_no_results:
            return unknown(_NO_RESULTS)
        gate = signal.gate
        while gate:
            if self.read(gate).value is False:
                return unknown(gate.when_closed)
            gate = gate.gate
        return self.get(signal.compute)


Compute = Callable[[Analysis], Reading]
Explain = Callable[[Analysis], Iterable[Evidence]]
Weight = Callable[[Call], int]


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
    """Another signal. While that one is false, this one is null."""
    when_closed: str = ""
    """For a gate: the reason that the signals which depend on it give for being null."""
    streams: bool = False
    """Whether it is updated on every event. If so, it may read only running totals."""
    needs_no_results: bool = False
    """Whether it holds for a session that `lacks_results`. All other signals are null there."""
    compares: bool = False
    """Whether it compares two groups of sessions, such as a benchmark's arms."""
    judged: bool = False
    """Whether a model scores it. Its evidence is then that model's own account."""
    evidence: Explain | None = None
    values: tuple[str, ...] = ()
    """For an enum: the words that it can say. No other text is ever shared."""
    shared: bool = False
    """Whether `--share`, benchmark folders and team pushes include it."""
    team_position: int | Mapping[str, int] | None = None
    """Its index in an array of the team's table. Giving one is how a number is `shared`.

    Ratios and factors are in the `quotients` array, and the rest in `means`. A range or a latency
    has an index for each part. This is a stored format: take the next free index, and move none.
    """

    @property
    def unit(self) -> str | None:
        return _UNITS.get(self.type)


class About(TypedDict, total=False):
    """The fields of `Signal` that a declaration gives by name."""

    meaning: Required[str]
    formula: Required[str]
    pitfall: Required[str]
    primary: bool
    better: Better
    gate: Signal
    when_closed: str
    streams: bool
    needs_no_results: bool
    compares: bool
    judged: bool
    evidence: Explain
    values: tuple[str, ...]
    shared: bool
    team_position: int | Mapping[str, int]


def signal(signal_id: str, kind: Type, **about: Unpack[About]) -> Callable[[Compute], Signal]:
    """Declare the function below as a signal. It is private unless `shared` or given a position."""
    about.setdefault("shared", "team_position" in about)
    return lambda compute: Signal(id=signal_id, type=kind, compute=compute, **about)


class Share:
    """A ratio over calls: the sum of `where(call)` divided by the sum of `of(call)`."""

    def __init__(self, of: Weight, where: Weight) -> None:
        self.of = of
        self.where = where
        self._tally = Sums(Call, self._contribution)

    def read(self, analysis: Analysis, when_empty: str) -> Reading:
        sums = analysis.session.total(self._tally)
        return ratio(sums["above"], sums["below"], when_empty)

    def evidence(self, analysis: Analysis) -> Iterator[Evidence]:
        for call in analysis.calls:
            if below := self.of(call):
                above = self.where(call)
                yield call_evidence(call, f"{above} of {below}" if below > 1 else "", bool(above))

    def _contribution(self, call: Call) -> Iterable[tuple[str, int]]:
        below = self.of(call)
        return (("below", int(below)), ("above", int(self.where(call)))) if below else ()


def rate(
    signal_id: str, *, of: Weight, where: Weight, when_empty: str, **about: Unpack[About]
) -> Signal:
    """Declare a share of calls. It streams, and its evidence is the calls themselves."""
    share = Share(of, where)
    about |= {"streams": True, "evidence": share.evidence}
    return signal(signal_id, Type.RATIO, **about)(lambda analysis: share.read(analysis, when_empty))


def outcome_of(call: Call) -> str:
    """Return a call's outcome in words, with a failure that the outcome alone would hide."""
    if call.shows_failure and not call.failed:
        return "failed, by its output"
    if call.failed and call.outcome is Outcome.SUBSTITUTED:
        return "substituted, and failed"
    return str(call.outcome or ("ended" if call.finished else "running"))


def call_evidence(call: Call, note: str = "", counted: bool = True) -> Evidence:
    return Evidence(call.at, note or outcome_of(call), counted, text_key(TextKind.COMMAND, call.id))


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
    relative = analysis.session.info.relative(path)
    return relative if len(relative) <= 30 else relative.rpartition("/")[2]
