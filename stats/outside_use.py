"""Draws when a limit was used from elsewhere, as the states of a hidden Markov chain.

In a stretch between two readings nothing else ran, something ran at about its usual pace, or
there was a burst of any size. The last also takes a reading that fits nothing else.

Neighbouring stretches share a reading, and so its error. The forward pass keeps an estimate of
that error for each state, or it could not tell a small lasting excess from rounding.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import erfc, exp, log, sqrt, tau
from random import Random
from statistics import fmean
from typing import NamedTuple

from .normal_draws import Vector

QUIET, RUNNING, BURST = range(3)

_BURST_POINTS, _LEAST_BURST = 3.0, 0.2  # The expected size of a burst, and the least that shows.
_PRIOR_BURSTS, _PRIOR_WINDOWS = 0.4, 0.15  # Expect so many in so much time, which says little.
_REQUEST_POINTS = 0.08  # Use comes in requests, so a spell's pace is uneven.
_PACE_SPREAD = 0.3
_STARTS, _STOPS = 0.5, 4.0  # How often a spell of use starts, and stops, in a window.
_BURST_LENGTH = 0.015  # As a share of the window's.
_LEAST_CHANCE = 0.003
_ODD_READING = 1e-4


class Chances(NamedTuple):
    """The chance of each state in a stretch, after each state in the one before."""

    after_quiet: Vector
    after_running: Vector
    after_burst: Vector


class Bursts(NamedTuple):
    """How use from elsewhere comes in one window: as a few large bursts, or many small ones.

    The defaults are where a fit starts. From rare bursts it would seldom find its way to many.
    """

    per_window: float = 10
    points: float = 1
    """Their median size."""


def draw_bursts(states: Sequence[int], excess: Vector, lengths: Vector, random: Random) -> Bursts:
    """Draw how often bursts come and how large they are, given those in these stretches."""
    starts = sum(a != BURST == b for a, b in pairwise(states))
    time = sum(x for x, before in zip(lengths[1:], states, strict=False) if before != BURST)
    sizes = [x for x, state in zip(excess[1:], states[1:], strict=True) if state == BURST]
    logs = [log(max(each, _LEAST_BURST)) for each in sizes] + [log(_BURST_POINTS)] * 2
    per_window = random.gammavariate(_PRIOR_BURSTS + starts, 1 / (_PRIOR_WINDOWS + time))
    return Bursts(per_window, exp(fmean(logs)))


def chances_in(lengths: Vector, bursts: Bursts) -> list[Chances]:
    """Return the chances in each stretch. A length is a share of the window's."""

    def chance(per_window: float, length: float, at_most: float) -> float:
        return _LEAST_CHANCE + at_most * (1 - exp(-per_window * length / at_most))

    def row(running: float, burst: float) -> Vector:
        return (1 - running) * (1 - burst), running * (1 - burst), burst

    found = [Chances(*[row(0.05, 0.3)] * 3)]
    for length in lengths[1:]:
        start, stop = chance(_STARTS, length, 0.15), chance(_STOPS, length, 0.85)
        burst = chance(bursts.per_window, length, 0.4)
        again = max(burst, 0.2 + 0.4 * exp(-length / _BURST_LENGTH))
        found.append(Chances(row(start, burst), row(1 - stop, burst), row(0.15, again)))
    return found


def running_variance(points: float) -> float:
    return _REQUEST_POINTS * points + (_PACE_SPREAD * points) ** 2


def draw_states(
    excess: Vector,
    running: Vector,
    variances: Vector,
    reading_variances: Vector,
    chances: Sequence[Chances],
    burst_points: float,
    random: Random,
) -> list[int]:
    """Draw each stretch's state, given its unexplained rise, and the rise if something ran.

    `reading_variances` has one more than the stretches' own `variances`: that of the start.
    """
    # For each state its probability, and the mean and variance of the last reading's error.
    beliefs = [(1 / 3, 0.0, reading_variances[0])] * 3
    origins = []
    for rise, usual, own, reading, rows in zip(
        excess, running, variances, reading_variances[1:], chances, strict=True
    ):
        plain = reading + own
        quiet = _step(beliefs, rows, QUIET, rise, plain, reading)
        ran = _step(beliefs, rows, RUNNING, rise - usual, plain + running_variance(usual), reading)
        # A heavy tail: half of a limit can go between two readings.
        density = sqrt(tau) / burst_points / (1 + abs(rise) / burst_points) ** 2
        burst = [
            chance * row[BURST] * density
            * (erfc(-(rise + mean) / sqrt(2 * (plain + variance))) / 2 + _ODD_READING)
            for (chance, mean, variance), row in zip(beliefs, rows, strict=True)
        ]  # fmt: skip
        steps = quiet, ran, (burst, 0.0, reading)
        total = sum(quiet[0]) + sum(ran[0]) + sum(burst)
        beliefs = [(sum(weights) / total, mean, variance) for weights, mean, variance in steps]
        origins.append((quiet[0], ran[0], burst))

    states = []
    weights = [chance for chance, _, _ in beliefs]
    for by_state in reversed(origins):
        drawn = random.random() * sum(weights)
        states.append((drawn >= weights[0]) + (drawn >= weights[0] + weights[1]))
        weights = by_state[states[-1]]
    return states[::-1]


def _step(
    beliefs: Sequence[tuple[float, float, float]],
    rows: Chances,
    state: int,
    surprise: float,
    added: float,
    reading: float,
) -> tuple[list[float], float, float]:
    """Return the weight of reaching a state from each, and what it says of the reading's error."""
    weights, total, error, gain = [], 1e-300, 0.0, 0.0
    for (chance, mean, variance), row in zip(beliefs, rows, strict=True):
        whole, left = variance + added, surprise + mean
        weight = chance * row[state] * exp(-0.5 * left * left / whole) / sqrt(whole)
        weights.append(weight)
        total += weight
        gain += weight / whole
        error += weight / whole * left
    return weights, reading * error / total, reading * (1 - reading * gain / total)
