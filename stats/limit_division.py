"""Divides the rise of a limit's windows among the sessions that ran in them."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from math import ceil
from operator import add, attrgetter
from statistics import fmean, median, mode

from ..signals.usage_limits import LimitSample, Window
from .limit_fit import Stretch, WindowDraw, fit, rough_rate
from .limit_rate import Columns, Estimate, Rate, Request, Tariffs, Use, add_uses, sum_by_tariff
from .normal_draws import Vector, dot

MIN_POINTS, MIN_READINGS = 5, 3
"""A rate needs so large a rise during recorded requests, between so many readings."""

_BATCH_POINTS, _BATCH_WINDOWS, _LEAST_BATCH_POINTS = 180, 10, 100
_MAX_STRETCHES = 400
_PAUSE = 4  # A wait for a reading that is this many times the usual one is a stretch of its own.
_DOUBTFUL_GROUPS = 4
_RECENT_SECONDS = 30  # About how long a reply takes. Its reading is from when it began.
_ROUNDING = 0.3  # The deviation that whole points leave in a window's total.
_LEAST_ELSEWHERE = 1  # Whole points can't tell less from rounding.

# Steady use is not claimed while this share of the draws does without it. Readings that say
# nothing leave a quarter so, and this must be well below that.
_DOUBT = 0.15

_AT = attrgetter("at")


def batches(windows: Sequence[Window]) -> Iterator[list[Window]]:
    """Yield one limit's windows in groups that are fitted together, the latest first."""
    batch: list[Window] = []
    points, left = 0.0, sum(map(_rise, windows))
    for window in reversed(windows):
        batch.append(window)
        points, left = points + _rise(window), left - _rise(window)
        is_full = points >= _BATCH_POINTS or (
            len(batch) >= _BATCH_WINDOWS and points >= _BATCH_POINTS / 4
        )
        if is_full and left >= _LEAST_BATCH_POINTS:
            yield batch[::-1]
            batch, points = [], 0
    if batch:
        yield batch[::-1]


def _rise(window: Window) -> float:
    return 100 * (window.latest.used - window.rising[0].used)


def group_by_session(requests: Iterable[Request]) -> dict[int, list[Request]]:
    found = defaultdict(list)
    for each in requests:
        found[each.session].append(each)
    return dict(found)


class Ledger:
    """The requests that may have used one window, in order of time."""

    def __init__(self, window: Window, requests: list[Request]) -> None:
        self.window = window
        end = bisect_right(requests, window.latest.at, key=_AT)
        self.requests, self.later = requests[:end], requests[end:]
        """Those up to the last rise, and those that no reading has shown yet."""
        self.reporters = window.reporters
        self.by_session = group_by_session(self.requests)

    @cached_property
    def groups(self) -> dict[int, int]:
        """The group of each session that sent no reading. The largest have one to themselves."""
        silent = self.by_session.keys() - self.reporters
        sizes = {each: sum(request.size for request in self.by_session[each]) for each in silent}
        ranked = sorted(silent, key=lambda session: (-sizes[session], session))
        return {session: min(rank, _DOUBTFUL_GROUPS - 1) for rank, session in enumerate(ranked)}

    def stretches(self, columns: Columns, step: float) -> list[Stretch]:
        def vector(requests: list[Request]) -> Vector:
            return columns.vector(use_of(requests, columns.tariffs))

        window, found, start = self.window, [], 0
        groups, seconds = self.groups, 60 * window.latest.window_minutes
        opening = window.latest._replace(at=window.started_at, used=0.0)
        for before, reading in pairwise([opening, *_spaced(window.rising, step)]):
            end = bisect_right(self.requests, reading.at, key=_AT)
            split: list[list[Request]] = [[] for _ in range(len(set(groups.values())) + 1)]
            for each in self.requests[start:end]:
                split[groups.get(each.session, -1)].append(each)
            *doubtful, tokens = map(vector, split)
            around = map(vector, self._around(reading, start, end))
            rise, length = 100 * (reading.used - before.used), (reading.at - before.at) / seconds
            found.append(Stretch(rise, max(length, 0), end - start, tokens, doubtful, *around))
            start = end
        return found

    def _around(self, reading: LimitSample, start: int, end: int) -> Iterator[list[Request]]:
        """Yield a stretch's `last`, `recent`, `crossing` and `lagged_crossing`."""
        requests, reporters = self.requests, self.reporters
        back = range(end - 1, max(start - 2, -1), -1)
        own = next((i for i in back if requests[i].session == reading.session), None)
        yield [] if own is None else [requests[own]]
        first = bisect_left(requests, reading.at - _RECENT_SECONDS, max(start - 1, 0), end, key=_AT)
        yield [requests[i] for i in range(first, end) if i != own]
        own = end - 1 if own is None else own
        before = next((i for i in back if i < own and requests[i].session in reporters), start - 1)
        yield requests[before + 1 : end]
        yield requests[max(before, 0) : max(own, 0)]


def _spaced(readings: list[LimitSample], step: float) -> list[LimitSample]:
    """Return readings about `step` points apart, and those on both sides of a pause or a leap."""
    if len(readings) < 3:
        return readings
    waits = [b.at - a.at for a, b in pairwise(readings)]
    rises = [b.used - a.used for a, b in pairwise(readings)]
    pause, leap = _PAUSE * max(step, 2) * median(waits), (step + 0.5) / 100
    stands_out = [wait > pause or rise > leap for wait, rise in zip(waits, rises, strict=True)]
    kept = readings[:1]
    for reading, around in zip(readings[1:], pairwise([*stands_out, True]), strict=True):
        if any(around) or 100 * (reading.used - kept[-1].used) > step - 0.01:
            kept.append(reading)
    return kept


def use_of(requests: Iterable[Request], tariffs: Tariffs) -> Use:
    """Add up the tokens of some requests, by tariff."""
    return sum_by_tariff((tariffs.of(each), each.tokens) for each in requests)


def ledgers(
    batch: Sequence[Window], windows: Sequence[Window], requests: list[Request]
) -> list[Ledger]:
    """Give each window of the batch its requests. `windows` are all that its limit has."""
    found = []
    for window in batch:
        start = bisect_right(requests, window.started_at - _early(window), key=_AT)
        inside = requests[start : bisect_right(requests, window.ended_at, key=_AT)]
        rivals = [
            other
            for other in windows
            if other is not window
            and other.samples[0].at < window.latest.resets_at
            and other.latest.resets_at > window.started_at
        ]
        found.append(Ledger(window, _without_others(inside, window, rivals) if rivals else inside))
    return found


def _early(window: Window) -> float:
    """Return how long before its start a window's first request can be dated."""
    return 0.0 if window.follows_fall else 1.0


def _without_others(requests: list[Request], window: Window, rivals: list[Window]) -> list[Request]:
    """Leave out the requests whose session next reported a window of another account or plan."""
    reported = defaultdict(list)
    for each in (window, *rivals):
        for sample in each.samples:
            reported[sample.session].append((sample.at, each))
    for readings in reported.values():
        readings.sort(key=lambda reading: reading[0])

    def belongs(request: Request) -> bool:
        readings = reported.get(request.session, [])
        after = bisect_left(readings, request.at, key=lambda reading: reading[0])
        nearest = (each for _, each in readings[max(after - 1, 0) : after + 1][::-1])
        covering = (w for w in nearest if w.started_at - 1 <= request.at <= w.latest.resets_at)
        return next(covering, window) is window

    return list(filter(belongs, requests))


class Division:
    """One window's points, by who used them. The sessions, `elsewhere` and `before` add up."""

    def __init__(self, ledger: Ledger, columns: Columns, draws: Sequence[WindowDraw]) -> None:
        self.ledger, self._draws = ledger, draws
        self._likeliest_counts = mode(tuple(draw.counts) for draw in draws)
        chosen = _likeliest(draws, self._likeliest_counts)
        self.rate = rate = Rate(columns, [draw.weights for draw in draws], chosen)
        self.use = {s: use_of(own, columns.tariffs) for s, own in ledger.by_session.items()}
        used = self.used
        by_group: dict[int, Vector] = defaultdict(lambda: columns.vector({}))
        for session, use in self.use.items():
            group = ledger.groups.get(session, -1)
            by_group[group] = list(map(add, by_group[group], columns.vector(use)))
        # The readings give the total, so each draw is scaled to what they leave for the sessions.
        self._scales, befores, elsewheres = [], [], []
        for draw in draws:
            counts = [*draw.counts, 1.0]
            local = sum(counts[g] * dot(draw.weights, vector) for g, vector in by_group.items())
            first = 100 * ledger.window.rising[0].used
            before = min(draw.before, first) if local else first
            elsewhere = min(draw.elsewhere, used - before) if local else used - before
            self._scales.append((used - before - elsewhere) / local if local else 0.0)
            befores.append(before)
            elsewheres.append(elsewhere)
        # Medians, so that use from elsewhere is none unless the readings mostly say otherwise.
        self.before = rate.estimate(befores, _ROUNDING)
        self.elsewhere = rate.estimate(elsewheres, _ROUNDING)
        mean = used - fmean(rate.likeliest(befores)) - fmean(rate.likeliest(elsewheres))
        if mean > 1e-9 and self.elsewhere.points < _LEAST_ELSEWHERE:
            self.elsewhere = Estimate.of(elsewheres, 0.0, _ROUNDING)
        left = max(used - self.before.points - self.elsewhere.points, 0)
        self._to_total = left / mean if mean > 1e-9 else 0.0

    @property
    def used(self) -> float:
        return 100 * self.ledger.window.latest.used

    def counts(self, session: int) -> bool:
        """Return whether a session most likely used this limit."""
        group = self.ledger.groups.get(session)
        return group is None or bool(self._likeliest_counts[group])

    def _counted(self, group: int | None) -> Vector:
        return [1.0 if group is None else draw.counts[group] for draw in self._draws]

    def points(self, by_session: Mapping[int, Use], *, is_whole: bool = False) -> Estimate:
        """Return the points of some tokens of each session; `is_whole` if they are all of them."""
        by_group = defaultdict(list)
        for session, use in by_session.items():
            if use:
                by_group[self.ledger.groups.get(session)].append(use)
        if not by_group:
            return Estimate(0.0, 0.0)
        total = [0.0] * len(self._draws)
        for group, uses in by_group.items():
            each = zip(total, self.rate.draws(add_uses(uses)), self._counted(group), strict=True)
            total = [so_far + points * counts for so_far, points, counts in each]
        draws = [max(points * scale, 0) for points, scale in zip(total, self._scales, strict=True)]
        points = fmean(self.rate.likeliest(draws)) * self._to_total
        return Estimate.of(draws, points, min(_ROUNDING, points / 2) if is_whole else 0)


def _likeliest(draws: Sequence[WindowDraw], counts: Vector) -> list[bool]:
    """Choose the draws that count these sessions, less those with steady use if that is in doubt.

    An average of "it counts" and "it does not" would be wrong either way.
    """
    agree = [tuple(draw.counts) == counts for draw in draws]
    plain = [agrees and not draw.is_steady for agrees, draw in zip(agree, draws, strict=True)]
    return plain if sum(plain) >= _DOUBT * sum(agree) else agree


def divide(found: Sequence[Ledger]) -> list[Division]:
    """Learn a rate from these windows, and divide each. Return none if they tell too little."""
    requests = [each for ledger in found for each in ledger.requests]
    tariffs = Tariffs(requests)
    columns = Columns(tariffs, use_of(requests, tariffs))
    step = ceil(max(sum(_rise(ledger.window) for ledger in found), 1) / _MAX_STRETCHES)
    windows = [ledger.stretches(columns, step) for ledger in found]
    telling = [each.rise for window in windows for each in window[1:] if each.requests]
    if sum(telling) < MIN_POINTS - 0.01 or len(telling) < MIN_READINGS - 1:
        return []
    if not any(map(rough_rate, windows)):
        return []
    draws = fit(windows, columns.prior())
    return [Division(each, columns, own) for each, own in zip(found, draws, strict=True)]
