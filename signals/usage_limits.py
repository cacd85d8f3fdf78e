"""A subscription's usage limits, as the clients reported them, and how fast they are filling."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from ..core.formatting import counted

RESET_JITTER_SECONDS = 120
"""How far apart two readings of one window may put its reset."""
_REAL_FALL = 0.05
"""A larger fall is an early reset or an upgrade. Replies that cross differ by a point or two."""
_LASTING_READINGS, _LASTING_SECONDS = 3, 120
_REPLAY_SECONDS = 10
_MAX_ACCOUNTS = 8

_PACE_SHARE_OF_WINDOW = 0.2
_PACE_MIN_SECONDS = 300
_PACE_MIN_RISE = 0.0199


class LimitSample(NamedTuple):
    """A share of a limit as a client reported it to a session. Most repeats are not kept."""

    at: float
    session: int
    client: str
    pool: str
    window_minutes: int
    used: float
    resets_at: float


class Spender(Struct):
    session_id: str
    short_id: str
    title: str | None
    tokens: int
    cost_usd: float | None
    lower_bound: bool = False
    sent_readings: bool = True
    """False if it never reported the limit, so that it may have run on an API key."""


class Limit(Struct, kw_only=True):
    """One window that has not reset yet. Times are Unix seconds."""

    client: str
    pool: str
    """The name of a limit that covers only some models; empty for the main limit."""
    window_minutes: int
    used: float
    """The share used, from 0 to 1."""
    resets_at: float
    seen_at: float
    per_hour: float | None = None
    """The share used per hour recently. None with too few samples."""
    full_at: float | None = None
    """When that pace will fill the limit. None if it resets first."""
    spenders: list[Spender] = []

    @property
    def started_at(self) -> float:
        return self.resets_at - 60 * self.window_minutes

    @property
    def window(self) -> str:
        return window_name(self.window_minutes)


def window_name(minutes: int) -> str:
    if minutes % 1440 == 0:
        return counted(minutes // 1440, "day")
    return f"{minutes} min" if minutes % 60 else f"{minutes // 60} h"


class Window:
    """One account's readings of one limit, from one reset to the next."""

    def __init__(self, first: LimitSample, *, follows_fall: bool = False) -> None:
        self.samples = [first]
        self.rising = [first]
        """The samples that raised the share. An idle session or a fork repeats an old one."""
        self.follows_fall = follows_fall
        """Whether it began with a share far below an earlier one of the same reset time."""
        self.replaced_at: float | None = None
        """When another window began before its reset, if it never rose again after that."""

    @property
    def latest(self) -> LimitSample:
        return self.rising[-1]

    @property
    def kind(self) -> tuple[str, str, int]:
        return self.latest.client, self.latest.pool, self.latest.window_minutes

    @property
    def started_at(self) -> float:
        """Its length before the reset, but never after a reading that it holds."""
        first = self.samples[0].at
        if self.follows_fall:
            return first
        return min(first, self.latest.resets_at - 60 * self.latest.window_minutes)

    @property
    def reporters(self) -> set[int]:
        return {sample.session for sample in self.samples}

    @property
    def ended_at(self) -> float:
        return self.replaced_at or self.latest.resets_at

    def add(self, sample: LimitSample) -> None:
        self.samples.append(sample)
        if sample.used > self.latest.used:
            self.rising.append(sample)


def limits_from_samples(samples: Iterable[LimitSample], now: float) -> list[Limit]:
    """Return the limits that have not reset yet, by client, the shortest window first."""
    return [limit_of(window, now) for window in latest_windows(open_windows(samples, now))]


def open_windows(samples: Iterable[LimitSample], now: float) -> list[Window]:
    """Return the windows whose reset is still to come."""
    # A reset further off than the window is long comes from a wrong clock.
    return windows_of(s for s in samples if 0 < s.resets_at - now <= 60 * s.window_minutes + 3600)


def latest_windows(windows: Iterable[Window]) -> list[Window]:
    """Return the window of each limit that was reported last."""
    ranked = sorted(windows, key=lambda each: (each.replaced_at is None, each.samples[-1].at))
    by_kind = {each.kind: each for each in ranked}
    return [by_kind[kind] for kind in sorted(by_kind)]


def windows_of(samples: Iterable[LimitSample]) -> list[Window]:
    """Sort samples into windows, by limit and then by the time of their first sample."""
    by_kind = defaultdict(list)
    for each in sorted(samples, key=lambda each: each.resets_at):
        by_kind[each.client, each.pool, each.window_minutes].append(each)
    found = []
    for kind in sorted(by_kind):
        groups = (_without_spikes(sorted(same)) for same in _by_reset(by_kind[kind]))
        windows = [window for same in groups for window in _split_at_falls(same)]
        windows.sort(key=lambda window: window.samples[0])
        # Until it is used, a window's reset moves with the clock.
        windows = [each for each in windows if each.latest.used or each is windows[-1]]
        _mark_replaced(windows)
        found += windows
    return found


def _by_reset(samples: list[LimitSample]) -> list[list[LimitSample]]:
    groups: list[list[LimitSample]] = []
    for each in samples:
        if not groups or each.resets_at - groups[-1][-1].resets_at > RESET_JITTER_SECONDS:
            groups.append([])
        groups[-1].append(each)
    return groups


def _without_spikes(samples: list[LimitSample]) -> list[LimitSample]:
    """Leave out a lone share that is far above those that its session reports around it."""
    by_session = defaultdict(list)
    for each in samples:
        by_session[each.session].append(each)
    spikes = {
        middle
        for own in by_session.values()
        for before, middle, after in zip(own, own[1:], own[2:], strict=False)
        if 0 < before.used <= after.used < middle.used - _REAL_FALL
    }
    return [each for each in samples if each not in spikes]


def _split_at_falls(samples: list[LimitSample]) -> list[Window]:
    """Split the samples of one reset time. A share far below the rest starts another window.

    That is an early reset, a larger plan or a second account, unless the share was merely old.
    """
    windows = [Window(samples[0])]
    own = {samples[0].session: windows[0]}
    fell: set[Window] = set()
    for each in samples[1:]:
        before = own.get(each.session)
        if window := _window_for(each, before, windows):
            window.add(each)
            if before in fell and window is not before and len(before.rising) < _LASTING_READINGS:
                fell.remove(before)  # The session is back at the higher share.
        else:
            windows.append(window := Window(each, follows_fall=True))
            if before and _own_share(before, each.session) - each.used > _REAL_FALL:
                fell.add(window)
        own[each.session] = window
    real = windows[:1]
    for window in windows[1:]:
        if window in fell or _keeps_rising(window):
            real.append(window)
        else:
            real[-1].samples += window.samples
    for window in real:
        window.samples.sort()
    return real


def _window_for(sample: LimitSample, own: Window | None, windows: list[Window]) -> Window | None:
    """Return the window that a sample continues: its session's, or else the nearest in share."""
    if own and abs(sample.used - own.latest.used) <= _REAL_FALL:
        return own
    possible = [w for w in windows[-_MAX_ACCOUNTS:] if w.latest.used - sample.used <= _REAL_FALL]
    near = [each for each in possible if sample.used - each.latest.used <= _REAL_FALL]
    if not near and own in possible:
        return own
    return max(near or possible, key=lambda each: each.latest.at, default=None)


def _own_share(window: Window, session: int) -> float:
    return next(each.used for each in reversed(window.samples) if each.session == session)


def _keeps_rising(window: Window) -> bool:
    """Return whether the share rose over some time, and as one session worked.

    A fork replays its shares all at once, and each idle session repeats only one.
    """
    rising = window.rising
    is_lasting = rising[-1].at - rising[0].at >= _LASTING_SECONDS
    firsts = {each.session: each.at for each in reversed(window.samples)}
    has_worker = any(each.at - firsts[each.session] > _REPLAY_SECONDS for each in rising)
    return len(rising) >= _LASTING_READINGS and is_lasting and has_worker


def _mark_replaced(windows: list[Window]) -> None:
    firsts = [window.samples[0].at for window in windows]
    for window in windows:
        following = bisect_right(firsts, window.latest.at)
        if following < len(windows) and firsts[following] < window.latest.resets_at:
            window.replaced_at = max(windows[following].started_at, window.latest.at)


def limit_of(window: Window, now: float) -> Limit:
    rising, latest = window.rising, window.latest
    limit = Limit(
        client=latest.client,
        pool=latest.pool,
        window_minutes=latest.window_minutes,
        used=latest.used,
        resets_at=latest.resets_at,
        seen_at=latest.at,
    )
    lately = now - 60 * latest.window_minutes * _PACE_SHARE_OF_WINDOW
    first = next((each for each in rising if each.at >= lately), latest)
    rise = latest.used - first.used
    if latest.at - first.at >= _PACE_MIN_SECONDS and rise >= _PACE_MIN_RISE:
        # Up to now, so that a pause slows the pace.
        per_second = rise / (max(now, latest.at) - first.at)
        full_at = now + (1 - latest.used) / per_second
        limit.per_hour = round(per_second * 3600, 6)
        limit.full_at = full_at if now < full_at < latest.resets_at else None
    return limit
