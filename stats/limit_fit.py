"""Fits the rise of a limit to the tokens that were used, with a Gibbs sampler.

Between two readings,

    rise = factor × weights · tokens + use from elsewhere + the change in the readings' error

The weights are shared by all windows. A window's factor is 1 unless its plan was another. A
session that sent no reading counts wholly or not at all. A reading is rounded, and may leave out
the latest requests. The result is a list of draws, each of them one division that fits the
readings, so that their spread is the error of whatever is computed from them.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from math import exp, log, sqrt
from random import Random
from statistics import median, median_low
from typing import NamedTuple

from . import outside_use
from .normal_draws import Chooser, Normal, Regression, Vector, dot, inverse
from .outside_use import BURST, QUIET, RUNNING, running_variance

_WORK = 14_000  # Stretches × sweeps, which bounds the time.
_MIN_SWEEPS, _MAX_SWEEPS, _WARM_UP, _MAX_DRAWS = 36, 120, 10, 80
_CHAINS = 2
_HEAT = 40  # The factor on the variances as a chain starts.
_FIRST_SWEEPS = 3  # In these, only an excess of `_LEAP` points and more is from elsewhere.
_LEAP = 1.5
_RECONSIDER = 0.35  # The chance in a sweep of asking again whether a session counts.

# What is expected until the other windows say otherwise, and for how many windows that counts.
_STEADY_CHANCE, _COUNTS_CHANCE, _EXPECTATION_WEIGHT = 0.75, 0.97, 2
_OTHER_PLAN_CHANCE = 0.03
_ANY_FACTOR = Normal(1, 10)
_COUNTS = Normal(0.5, 1.0)
# How much of a stretch's `last` request, and of its `recent` ones, its reading leaves out.
_LAGS, _MAX_LAG = (Normal(0.5, 0.5), Normal(0, 0.4)), 1.2
_DRIFT = 0.015  # How far the factors of one plan's windows differ.

_SLACK = 0.1  # How far a weight may fall below zero, so that one of zero is not drawn too high.
_START_VARIANCE = 0.2  # Nobody says whether a reading is rounded up, down or to the nearest.
_BURST_VARIANCE = 1e6


class _Noise(NamedTuple):
    """The variances of what the model leaves out, in points². The fit learns them."""

    rounding: float = 0.002
    """Of any reading."""
    timing: float = 0.004
    """Of a reading, for each squared point of a request that it may or may not include."""
    misfit: float = 0.0005
    """Of each point that the weights explain."""
    uneven: float = 0.005
    """Of each point of steady use from elsewhere."""


_NOISE_SPREADS = (1.8, 1.8, 2.0, 2.5)  # How far the logarithm of each may be from the default's.


class Stretch(NamedTuple):
    """The time between two readings. Tokens are by column, in dollars at list prices."""

    rise: float
    length: float
    """As a share of the window's."""
    requests: int
    tokens: Vector
    """Those of the sessions that sent readings."""
    doubtful: Sequence[Vector]
    """Those of each group of sessions that did not."""
    last: Vector
    """Those of the request that brought the closing reading."""
    recent: Vector
    """Those of the other requests just before it, which may have been counted too late for it."""
    crossing: Vector
    """Those since the last chance of a reading, which took the share past a whole point."""
    lagged_crossing: Vector
    """The same, if a reading does not include the request that brings it."""

    @property
    def dollars(self) -> float:
        return sum(self.tokens) + sum(map(sum, self.doubtful))


class WindowDraw(NamedTuple):
    weights: Vector
    """Points per dollar, by column."""
    counts: Vector
    """For each doubtful group, 1 if it used the limit and else 0."""
    before: float
    """The points up to the first reading that no request explains."""
    elsewhere: float
    is_steady: bool
    """Whether some use from elsewhere went on through the whole window."""


def rough_rate(stretches: Sequence[Stretch]) -> float | None:
    """Return points per dollar from the slower stretches: use from elsewhere only adds."""
    spent = [(each.rise, each.dollars) for each in stretches[1:]]
    rates = sorted((rise / dollars, dollars) for rise, dollars in spent if dollars and rise)
    left = 0.4 * sum(dollars for _, dollars in rates)
    for rate, dollars in rates:
        if (left := left - dollars) <= 0:
            return rate
    return None


def fit(windows: Sequence[Sequence[Stretch]], prior: Sequence[Vector]) -> list[list[WindowDraw]]:
    """Return each window's draws. `prior` is the covariance of the weights around their mean, 1.

    A window's first stretch ends at its first reading. One window must have a `rough_rate`.
    """
    random, precision = Random(0), inverse(prior)
    sweeps = min(max(_WORK // _CHAINS // sum(map(len, windows)), _MIN_SWEEPS), _MAX_SWEEPS)
    every = -(-_CHAINS * (sweeps - _WARM_UP) // _MAX_DRAWS)
    draws = []
    for _ in range(_CHAINS):
        chain = _Chain(windows, precision, random)
        for sweep in range(sweeps):
            chain.sweep(sweep)
            if sweep >= _WARM_UP and sweep % every == 0:
                draws.append(
                    [window.as_draw(chain.weights, chain.lags) for window in chain.windows]
                )
    return [list(each) for each in zip(*draws, strict=True)]


def _moved(left_out: Vector) -> Vector:
    """Return what each stretch gains, if so much moves from each to the next."""
    return [a - b for a, b in pairwise([0.0, *left_out])]


class _Window:
    """One window's stretches, and the sampler's present explanation of them."""

    def __init__(self, stretches: Sequence[Stretch], scale: float, random: Random) -> None:
        self.stretches, self.scale, self.random = stretches, scale, random
        self.rises = [each.rise for each in stretches]
        # What came before the first reading is a row of its own, whatever its pace.
        self.lengths = [0.0, *(each.length for each in stretches[1:])]
        self.bursts = outside_use.Bursts()
        pace = (sum(self.rises[1:]) + 1) / max(sum(self.lengths), 0.01)
        self.steady_prior, self.pace_prior = Normal(0, 0.4 * pace), Normal(0.4 * pace, 0.6 * pace)
        self.factor, self.steady, self.pace = 1.0, 0.0, self.pace_prior.mean
        self.steady_chance, self.counts_chance = _STEADY_CHANCE, _COUNTS_CHANCE
        self.counts = [1.0] * len(stretches[0].doubtful)
        self.states = [QUIET] * len(stretches)
        self.tokens = self._counted_tokens()
        self.local: Vector = []
        self.lagged: list[Vector] = []
        self.shifts: Vector = []
        self.excess: Vector = []
        self.true_rises: Vector = []
        self._request_squares: Vector = []
        self._past_variances: Vector = []
        self._moved_last = list(map(_moved, zip(*(s.last for s in stretches), strict=True)))
        self._moved_recent = list(map(_moved, zip(*(s.recent for s in stretches), strict=True)))
        self._filter: list[tuple[float, float]] = []

    def _counted_tokens(self) -> list[Vector]:
        def counted(stretch: Stretch) -> Vector:
            groups = (each for each, on in zip(stretch.doubtful, self.counts, strict=True) if on)
            return list(map(sum, zip(stretch.tokens, *groups, strict=True)))

        return list(map(counted, self.stretches))

    def points_per_dollar(self, weights: Vector) -> Vector:
        return [weight * self.scale * self.factor for weight in weights]

    def predict(self, weights: Vector, lags: Vector) -> None:
        """Work out what the weights explain of each stretch's rise, and what is left."""
        rates = self.points_per_dollar(weights)
        self.local = [dot(rates, each) for each in self.tokens]
        last = [dot(rates, each.last) for each in self.stretches]
        # Requests take the share past a whole point by up to their own size.
        at_once = [min(dot(rates, each.crossing), 1) for each in self.stretches]
        late = [min(dot(rates, each.lagged_crossing), 1) for each in self.stretches]
        past = [a + lags[0] * (b - a) for a, b in zip(at_once, late, strict=True)]
        self._past_variances = [min(each * each, 1) / 12 for each in past]
        self._request_squares = [
            own**2 + (local / max(each.requests, 1)) ** 2
            for own, local, each in zip(last, self.local, self.stretches, strict=True)
        ]
        self.lagged = [_moved(last), _moved([dot(rates, s.recent) for s in self.stretches])]
        self.shifts = [lags[0] * a + lags[1] * b for a, b in zip(*self.lagged, strict=True)]
        self.true_rises = [
            rise + (b - a) / 2
            for rise, (a, b) in zip(self.rises, pairwise([0.0, *past]), strict=True)
        ]
        self.excess = [
            rise - local - shift - self.steady * length
            for rise, local, shift, length in zip(
                self.true_rises, self.local, self.shifts, self.lengths, strict=True
            )
        ]

    def seen_tokens(self, lags: Vector) -> Iterator[tuple[int, Vector]]:
        """Yield each column in use, with the tokens that each stretch's rise would show."""
        for index, column in enumerate(zip(*self.tokens, strict=True)):
            if any(column):
                rows = zip(column, self._moved_last[index], self._moved_recent[index], strict=True)
                yield index, [own + lags[0] * a + lags[1] * b for own, a, b in rows]

    def _variances(self, noise: _Noise) -> tuple[Vector, Vector]:
        """Return the variance of each stretch's own error, and of the start and each reading."""
        own = [
            noise.misfit * abs(local) + noise.uneven * self.steady * length
            for local, length in zip(self.local, self.lengths, strict=True)
        ]
        readings = (
            noise.rounding + past + noise.timing * square
            for past, square in zip(self._past_variances, self._request_squares, strict=True)
        )
        return own, [_START_VARIANCE, *readings]

    def mark_leaps(self) -> None:
        """Take only leaps to be from elsewhere, or a smaller plan would pass for many bursts."""
        self.states = [
            BURST if excess > _LEAP * (1 + local) else QUIET
            for excess, local in zip(self.excess, self.local, strict=True)
        ]

    def draw_states(self, noise: _Noise) -> None:
        running = [self.pace * length for length in self.lengths]
        chances = outside_use.chances_in(self.lengths, self.bursts)
        self.states = outside_use.draw_states(
            self.excess, running, *self._variances(noise), chances, self.bursts.points, self.random
        )
        self.bursts = outside_use.draw_bursts(self.states, self.excess, self.lengths, self.random)

    def weigh(self, noise: _Noise) -> float:
        """Set how far each stretch is trusted. Return the log likelihood of the rises."""
        own, (left, *readings) = self._variances(noise)
        self._filter, carried, surprise, total = [], 0.0, 0.0, 0.0
        for state, excess, length, variance, reading in zip(
            self.states, self.excess, self.lengths, own, readings, strict=True
        ):
            whole, surprise = variance + left + reading, excess + carried * surprise
            if state == RUNNING:
                surprise -= self.pace * length
                whole += running_variance(self.pace * length)
            elif state == BURST:
                whole += _BURST_VARIANCE
            self._filter.append((carried, whole**-0.5))
            total -= (surprise * surprise / whole + log(whole)) / 2
            carried = reading / whole
            left = reading * (1 - carried)
        return total

    def whitened(self, values: Vector) -> list[float]:
        """Make the errors independent: neighbours share a reading, and so its error."""
        last = 0.0
        return [
            (last := value + carried * last) * weight
            for value, (carried, weight) in zip(values, self._filter, strict=True)
        ]

    def running_lengths(self) -> Vector:
        return [x * (state == RUNNING) for x, state in zip(self.lengths, self.states, strict=True)]

    def unknowns(self, weights: Vector, *, is_early: bool) -> Iterator["_Unknown"]:
        """Yield what is drawn together with the weights, since it can stand in for them."""
        yield _Unknown(self.lengths, self.steady_prior, 0, self._choose_steady)
        if RUNNING in self.states:
            yield _Unknown(self.running_lengths(), self.pace_prior, 0, self._choose_pace)
        else:
            self._choose_pace(*self.pace_prior)
        rates = self.points_per_dollar(weights)
        for group, counts in enumerate(self.counts):
            if is_early or self.random.random() < _RECONSIDER:
                column = [dot(rates, each.doubtful[group]) for each in self.stretches]
                yield _Unknown(column, _COUNTS, counts, partial(self._choose_counts, group))

    def _choose_steady(self, mean: float, sd: float) -> float:
        found = Normal(mean, sd)
        some = self.steady_chance * 2 * found.positive_share()
        none = (1 - self.steady_chance) * found.density(0) / self.steady_prior.density(0)
        is_steady = self.random.random() * (some + none) < some
        self.steady = found.draw_positive(self.random) if is_steady else 0.0
        return self.steady

    def _keep_steady(self, mean: float, sd: float) -> float:
        self.steady = self.steady and Normal(mean, sd).draw_positive(self.random)
        return self.steady

    def _choose_pace(self, mean: float, sd: float) -> float:
        self.pace = Normal(mean, sd).draw_positive(self.random)
        return self.pace

    def _choose_counts(self, group: int, mean: float, sd: float) -> float:
        against = log(1 / self.counts_chance - 1) + (0.5 - mean) / sd**2
        counts = float(self.random.random() * (1 + exp(min(against, 50))) < 1)
        if counts != self.counts[group]:
            self.counts[group] = counts
            self.tokens = self._counted_tokens()
        return counts

    def draw_factor(self, weights: Vector, lags: Vector) -> None:
        """Draw the window's own factor on the weights."""
        self.predict(weights, lags)
        local = [(a + b) / self.factor for a, b in zip(self.local, self.shifts, strict=True)]
        columns = [self.whitened(each) for each in (local, self.lengths, self.running_lengths())]
        values = self.whitened(self.true_rises)
        regression = Regression(3)
        regression.add_rows(range(3), columns, values)
        steady = self.steady_prior if self.steady else Normal(0, 1e-6)
        for index, prior in enumerate((_ANY_FACTOR, steady, self.pace_prior)):
            regression.add_prior(index, prior)
        choosers: list[Chooser] = [self._choose_factor, self._keep_steady, self._choose_pace]
        regression.draw(list(enumerate(choosers)))

    def _choose_factor(self, mean: float, sd: float) -> float:
        same = Normal(mean, sqrt(sd**2 + _DRIFT**2)).density(1) * (1 - _OTHER_PLAN_CHANCE)
        # Plans differ by ratios, so a factor near 4 is as likely as one near a quarter.
        other = _OTHER_PLAN_CHANCE / (2 * max(mean, sd, 0.05))
        if self.random.random() * (same + other) < same:
            share = _DRIFT**2 / (_DRIFT**2 + sd**2)
            mean, sd = 1 + share * (mean - 1), sd * sqrt(share)
        self.factor = max(Normal(mean, sd).draw_positive(self.random), 0.01)
        return self.factor

    def as_draw(self, weights: Vector, lags: Vector) -> WindowDraw:
        self.predict(weights, lags)
        rates = [max(each, 0) for each in self.points_per_dollar(weights)]
        excess = [
            left + self.steady * length if state != QUIET or self.steady * length else 0.0
            for left, state, length in zip(self.excess, self.states, self.lengths, strict=True)
        ]
        is_steady = self.steady > 0 or QUIET not in self.states[1:]
        # Rounding up explains one point.
        before = excess[0] if self.states[0] == BURST and excess[0] > 1 else 0.0
        return WindowDraw(rates, [*self.counts], before, max(sum(excess[1:]), 0), is_steady)


def _expected(chance: float, seen: Vector) -> float:
    return (chance * _EXPECTATION_WEIGHT + sum(seen)) / (_EXPECTATION_WEIGHT + len(seen))


class _Unknown(NamedTuple):
    column: Vector
    prior: Normal
    included: float
    """How much of the column is among the tokens already."""
    choose: Chooser


class _Chain:
    def __init__(
        self, windows: Sequence[Sequence[Stretch]], precision: Sequence[Vector], random: Random
    ) -> None:
        self.precision, self.random = precision, random
        scale = median(filter(None, map(rough_rate, windows)))
        self.windows = [_Window(each, scale, random) for each in windows]
        self.weights: Vector = [1.0] * len(precision)
        self.lags, self.noise = [each.mean for each in _LAGS], _Noise()

    def sweep(self, number: int) -> None:
        is_early = number < _WARM_UP // 2
        if is_early:
            # Wide at first, or whatever list prices don't explain would be from elsewhere.
            self.noise = _Noise(
                *(each * _HEAT ** (1 - number / (_WARM_UP // 2)) for each in _Noise())
            )
        for window in self.windows:
            window.predict(self.weights, self.lags)
            if number < _FIRST_SWEEPS and len(self.windows) > 1:
                window.mark_leaps()
            else:
                window.draw_states(self.noise)
            others = [each for each in self.windows if each is not window and not is_early]
            window.steady_chance = _expected(_STEADY_CHANCE, [each.steady > 0 for each in others])
            window.counts_chance = _expected(_COUNTS_CHANCE, [c for w in others for c in w.counts])
        self._draw_noise(number % len(self.noise))
        self._draw_weights(is_early=is_early)
        if number % 2 and len(self.windows) > 1:
            self._draw_factors()

    def _draw_factors(self) -> None:
        for window in self.windows:
            window.draw_factor(self.weights, self.lags)
        # Only the products are known, so the factors could all drift from 1, and then apart.
        usual = median_low(window.factor for window in self.windows)
        self.weights = [weight * usual for weight in self.weights]
        for window in self.windows:
            window.factor /= usual

    def _draw_noise(self, index: int) -> None:
        """Try another value for one of the variances, as a step of Metropolis's method."""

        def score(noise: _Noise) -> float:
            prior = log(noise[index] / _Noise()[index]) / _NOISE_SPREADS[index]
            return sum(window.weigh(noise) for window in self.windows) - prior**2 / 2

        values = list(self.noise)
        values[index] *= exp(self.random.gauss(0, _NOISE_SPREADS[index]))
        tried = _Noise(*values)
        if score(tried) + self.random.expovariate(1) > score(self.noise):
            self.noise = tried
            score(tried)  # The windows keep the weighing of the last call.

    def _draw_weights(self, *, is_early: bool) -> None:
        """Draw the weights, the lags and the windows' unknowns from one regression."""
        size = len(self.weights)
        shared = size + len(_LAGS)
        unknowns = [list(w.unknowns(self.weights, is_early=is_early)) for w in self.windows]
        regression = Regression(shared + sum(map(len, unknowns)))
        for index, row in enumerate(self.precision):
            regression.precision[index][:size] = row
            regression.target[index] = sum(row)
        for index, prior in enumerate(_LAGS, size):
            regression.add_prior(index, prior)
        choosers: list[tuple[int, Chooser]] = []
        for window, own in zip(self.windows, unknowns, strict=True):
            unit = window.scale * window.factor
            columns = {i: [unit * x for x in column] for i, column in window.seen_tokens(self.lags)}
            columns.update(enumerate(map(list, window.lagged), size))
            values = [a + b for a, b in zip(window.true_rises, window.shifts, strict=True)]
            for each in own:
                index = shared + len(choosers)
                choosers.append((index, each.choose))
                regression.add_prior(index, each.prior)
                columns[index] = list(each.column)
                if each.included:
                    values = [a + b for a, b in zip(values, each.column, strict=True)]
            whitened = list(map(window.whitened, columns.values()))
            regression.add_rows(list(columns), whitened, window.whitened(values))
        self.random.shuffle(choosers)
        # The weights nearest to zero go first, so that the others can make up for their bound.
        order = [*sorted(range(size), key=self.weights.__getitem__), *range(size, shared)]
        drawn = regression.draw([*choosers, *((index, self._positive) for index in order)])
        self.weights = drawn[:size]
        self.lags = [min(max(each, 0), _MAX_LAG) for each in drawn[size:shared]]

    def _positive(self, mean: float, sd: float) -> float:
        return Normal(mean + _SLACK, sd).draw_positive(self.random) - _SLACK
