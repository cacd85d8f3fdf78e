"""Random draws from a linear regression's posterior, where a coefficient may be constrained."""

from collections.abc import Callable, Sequence
from math import exp, sqrt
from operator import mul
from random import Random
from statistics import NormalDist
from typing import NamedTuple

Vector = Sequence[float]
Chooser = Callable[[float, float], float]
"""Draws one coefficient, given the mean and the standard deviation of its normal posterior."""

_NORMAL = NormalDist()
_TINY = 1e-12


class Normal(NamedTuple):
    mean: float
    sd: float

    def density(self, value: float) -> float:
        return exp(-0.5 * ((value - self.mean) / self.sd) ** 2) / self.sd

    def positive_share(self) -> float:
        return _NORMAL.cdf(self.mean / self.sd)

    def draw_positive(self, random: Random) -> float:
        if (share := self.positive_share()) < _TINY:
            return 0.0
        tail = min(max(share * random.random(), _TINY**2), 1 - _TINY)
        return max(self.mean - self.sd * _NORMAL.inv_cdf(tail), 0.0)


def dot(a: Vector, b: Vector) -> float:
    total: float = sum(map(mul, a, b))
    return total


class Regression:
    """The normal equations of a regression whose errors are independent, with variance 1."""

    def __init__(self, size: int) -> None:
        self.precision = [[0.0] * size for _ in range(size)]
        self.target = [0.0] * size

    def add_prior(self, index: int, prior: Normal) -> None:
        self.precision[index][index] += prior.sd**-2
        self.target[index] += prior.mean * prior.sd**-2

    def add_rows(self, indexes: Sequence[int], columns: Sequence[Vector], values: Vector) -> None:
        """Add observations, which have a column for each of the coefficients `indexes`."""
        for place, (i, column) in enumerate(zip(indexes, columns, strict=True)):
            row = self.precision[i]
            self.target[i] += dot(column, values)
            for j, other in zip(indexes[: place + 1], columns, strict=False):
                row[j] = self.precision[j][i] = row[j] + sum(map(mul, column, other))

    def draw(self, choosers: Sequence[tuple[int, Chooser]]) -> list[float]:
        """Draw all coefficients in the order given, each conditional on those before it."""
        order = [index for index, _ in reversed(choosers)]
        lower = cholesky([[self.precision[i][j] for j in order] for i in order])
        rest = solve_lower(lower, [self.target[i] for i in order])
        drawn = [0.0] * len(order)
        for (index, choose), row in zip(choosers, reversed(lower), strict=True):
            value = drawn[index] = choose(rest.pop() / row[-1], 1 / row[-1])
            rest = [each - value * factor for each, factor in zip(rest, row, strict=False)]
        return drawn


def cholesky(matrix: Sequence[Vector]) -> list[list[float]]:
    """Return the lower triangular factor of a positive definite matrix, without its zeros."""
    lower: list[list[float]] = []
    for index, given in enumerate(matrix):
        row = solve_lower(lower, given)
        lower.append([*row, sqrt(max(given[index] - dot(row, row), _TINY))])
    return lower


def solve_lower(lower: Sequence[Vector], values: Vector) -> list[float]:
    solved: list[float] = []
    for row, value in zip(lower, values, strict=False):
        solved.append((value - sum(map(mul, row, solved))) / row[-1])
    return solved


def inverse(matrix: Sequence[Vector]) -> list[list[float]]:
    """Return the inverse of a positive definite matrix."""
    lower, size = cholesky(matrix), range(len(matrix))
    columns = [solve_lower(lower, [float(i == j) for j in size]) for i in size]
    return [[dot(a, b) for b in columns] for a in columns]
