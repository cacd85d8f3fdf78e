"""The rate between tokens and the points of a usage limit: what is weighed, and what was learned.

List prices are only where the fit starts. Each model's input, output, cache reads and cache
writes are a column with a weight of its own, which may be zero.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from math import hypot
from statistics import NormalDist, median
from typing import NamedTuple

from msgspec import Struct

from .normal_draws import Vector, dot

CONFIDENCE = 0.9
"""How often an estimate's error is meant to cover the truth."""

_DEVIATIONS = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
_ALIKE = 1.05  # Draws that follow each other are alike, so they spread a little too narrowly.
_UNMODELLED = 0.025  # The share of an estimate that is in doubt however well the readings fit.

_MAX_COLUMNS, _LEAST_SHARE = 12, 0.004
_PREMIUM = 1.75  # A request this much dearer than its model's others is in fast mode, or the like.
# The prior's standard deviations: of all weights, a model's, a kind's, and each one's own.
_OF_ALL, _OF_MODEL, _OF_UNPRICED, _OF_KIND, _OF_ONE = 1.0, 1.5, 2.5, 1.3, 0.7


class Tokens(NamedTuple):
    input: float = 0
    output: float = 0
    cache_read: float = 0
    cache_write: float = 0


USUAL_PRICES = Tokens(input=1, output=5, cache_read=0.1, cache_write=1.25)
"""The price of each kind of token, in input tokens."""


class Request(NamedTuple):
    at: float
    session: int
    model: str
    input: int
    output: int
    cache_read: int
    cache_write: int
    cost_usd: float | None
    agent_type: str | None = None

    @property
    def tokens(self) -> Vector:
        return self[3:7]

    @property
    def size(self) -> float:
        """Its tokens at `USUAL_PRICES`."""
        return dot(self.tokens, USUAL_PRICES)


Tariff = tuple[str, bool]
"""A model, and whether at a premium."""
Use = dict[Tariff, Vector]
"""Tokens, in the order of `Tokens`."""


def add_uses(uses: Iterable[Use]) -> Use:
    return sum_by_tariff(each for use in uses for each in use.items())


def sum_by_tariff(rows: Iterable[tuple[Tariff, Vector]]) -> Use:
    grouped = defaultdict(list)
    for tariff, tokens in rows:
        grouped[tariff].append(tokens)
    return {key: list(map(sum, zip(*own, strict=True))) for key, own in grouped.items()}


class Estimate(Struct, frozen=True):
    """Points of a limit, of which it has 100. The truth is within `error`, with `CONFIDENCE`."""

    points: float
    error: float

    @classmethod
    def of(cls, draws: Vector, points: float, at_least: float = 0) -> "Estimate":
        """Summarise draws around an estimate. `at_least` is a further standard deviation."""
        distances = sorted(abs(each - points) for each in draws)
        spread = _ALIKE * distances[int(CONFIDENCE * len(distances))]
        return cls(points, hypot(spread, _DEVIATIONS * hypot(_UNMODELLED * points, at_least)))

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.points * factor, self.error * factor)


class Tariffs:
    """Tells each model's ordinary requests from its dearer ones, and what each costs."""

    def __init__(self, requests: Iterable[Request]) -> None:
        prices = defaultdict(list)
        for each in requests:
            if each.cost_usd and (size := each.size):
                prices[each.model].append(each.cost_usd / size)
        self._prices: dict[Tariff, float] = {}
        self._premium_from: dict[str, float] = {}
        for model, found in prices.items():
            found.sort()
            usual = self._prices[model, False] = found[len(found) // 20]
            if dearer := [each for each in found if each >= _PREMIUM * usual]:
                self._prices[model, True] = median(dearer)
                self._premium_from[model] = _PREMIUM * usual
        self._usual = median(self._prices.values()) if self._prices else 3e-6

    def of(self, request: Request) -> Tariff:
        least = self._premium_from.get(request.model)
        return request.model, bool(least and (request.cost_usd or 0) > least * request.size * 0.999)

    def is_priced(self, tariff: Tariff) -> bool:
        return tariff in self._prices

    def dollars(self, tariff: Tariff, tokens: Vector) -> Vector:
        """Return roughly what each kind of these tokens costs. An unpriced model is typical."""
        price = self._prices.get(tariff, self._usual)
        return [count * ratio * price for count, ratio in zip(tokens, USUAL_PRICES, strict=True)]


class Columns:
    """The tariffs and kinds of token that get a weight. The smallest share the last column."""

    def __init__(self, tariffs: Tariffs, totals: Mapping[Tariff, Vector]) -> None:
        self.tariffs = tariffs
        dollars = {
            (tariff, kind): cost
            for tariff, tokens in sorted(totals.items())
            for kind, cost in enumerate(tariffs.dollars(tariff, tokens))
        }
        least = _LEAST_SHARE * sum(dollars.values())
        largest = sorted(dollars, key=lambda key: -dollars[key])[: _MAX_COLUMNS - 1]
        self._own = [key for key in largest if dollars[key] > least]
        self._index = {key: index for index, key in enumerate(self._own)}
        self.seen = set(totals)

    def vector(self, use: Mapping[Tariff, Vector]) -> list[float]:
        found = [0.0] * (len(self._own) + 1)
        for tariff, tokens in use.items():
            for kind, dollars in enumerate(self.tariffs.dollars(tariff, tokens)):
                found[self._index.get((tariff, kind), -1)] += dollars
        return found

    def prior(self) -> list[list[float]]:
        """Return the weights' covariance: those of one model, or of one kind, move together."""

        def between(a: tuple[Tariff, int], b: tuple[Tariff, int]) -> float:
            of_model = _OF_MODEL if self.tariffs.is_priced(a[0]) else _OF_UNPRICED
            shared = of_model**2 * (a[0] == b[0]) + _OF_KIND**2 * (a[1] == b[1])
            return _OF_ALL**2 + shared + _OF_ONE**2 * (a == b)

        keys = [*self._own, (("", True), -1)]
        matrix = [[between(a, b) for b in keys] for a in keys]
        matrix[-1][-1] = _OF_ALL**2 + _OF_MODEL**2 + _OF_KIND**2
        return matrix


class Rate(NamedTuple):
    """What tokens cost of one limit, as draws of the columns' weights."""

    columns: Columns
    weights: Sequence[Vector]
    is_likeliest: Sequence[bool]
    """The draws that give an estimate. All of them give its error."""

    def likeliest(self, draws: Vector) -> Vector:
        return list(compress(draws, self.is_likeliest))

    def estimate(self, draws: Vector, at_least: float = 0) -> Estimate:
        return Estimate.of(draws, median(self.likeliest(draws)), at_least)

    def draws(self, use: Mapping[Tariff, Vector]) -> list[float]:
        vector = self.columns.vector(use)
        return [dot(each, vector) for each in self.weights]


def points_for(rate: Rate, tokens: Mapping[str, Tokens]) -> Estimate | None:
    """Return the points that these tokens would use, given by model as the store names it.

    A negative count is a saving. Return None if the readings never saw one of the models.
    """
    use: Use = {(model, False): each for model, each in tokens.items()}
    return rate.estimate(rate.draws(use)) if rate.columns.seen.issuperset(use) else None
