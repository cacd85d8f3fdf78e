"""How large the store is and which text was pruned, with the notices that say so."""

import time
from collections.abc import Iterator
from contextlib import suppress
from sqlite3 import Connection
from typing import NamedTuple

from ..core.config import StoreSettings, load_config
from ..core.errors import UserError
from ..core.formatting import counted
from ..core.paths import Paths
from ..store.filters import Filters
from ..store.prune_history import PruneRecord, prune_records, pruned_period
from ..store.prune_plan import DAY, PROTECTED_DAYS, has_text_before, used_bytes

PROTECTED_NOTE = f"A limit keeps every number, and the last {PROTECTED_DAYS} days' text."

_LARGE_BYTES = 1e9
_DRY_RUN = "ctx-stats store prune --dry-run"

Notice = tuple[str, str | None]
"""A sentence, and the command that deals with it."""


class Storage(NamedTuple):
    """The bytes that the store and the runtime's databases take, and what was pruned."""

    size: int
    runtime_size: int
    settings: StoreSettings
    is_over_limit: bool
    cannot_shrink: bool
    """Whether the store is over its limit and holds no text that the next prune would take."""
    pruned: list[PruneRecord]

    @classmethod
    def of(cls, paths: Paths, db: Connection) -> "Storage":
        settings, size, runtime_size = StoreSettings(), 0, 0
        with suppress(UserError):  # The catch-up, or `doctor`, reports a broken file.
            settings = load_config(paths).store
        used = used_bytes(db)
        with suppress(OSError):
            # The newest pages may be in the WAL alone.
            size = max(paths.database.stat().st_size, used)
            runtime_size = sum(file.stat().st_size for file in paths.runtime.glob("*.db"))
        limit = settings.max_megabytes
        is_over = bool(size and limit and used > limit * 1e6)
        # A day more, since the daemon moves this cut-off once a day.
        is_stuck = is_over and not has_text_before(db, time.time() - (PROTECTED_DAYS + 1) * DAY)
        return cls(size, runtime_size, settings, is_over, is_stuck, prune_records(db))

    def notices(self) -> list[Notice]:
        return [*self.size_notices(), *((sentence, None) for sentence in self.history())]

    def size_notices(self) -> Iterator[Notice]:
        """Yield notices about size: none for a store that is small and within its limits."""
        if self.is_over_limit:
            over = over_limit_notice(
                self.size, self.settings.max_megabytes or 0, "store.max_megabytes"
            )
            if self.cannot_shrink:
                yield f"{over} The limit can't be met. {PROTECTED_NOTE}", None
            else:
                yield over, _DRY_RUN
        elif self.size + self.runtime_size >= _LARGE_BYTES:
            takes = f"The store takes {megabytes(self.size)}"
            if self.runtime_size:
                takes += f", and the runtime's data {megabytes(self.runtime_size)}"
            yield f"{takes}. Pruning old text keeps every number.", f"{_DRY_RUN} --older-than 6mo"
        if notice := short_age_notice(self.settings):
            yield notice, None

    def history(self) -> list[str]:
        """Return a sentence for each limit that has pruned something."""
        return [_prune_sentence(each) for each in self.pruned]


class PrunedText(NamedTuple):
    """The text that a search could not cover, because it was pruned."""

    sessions: int
    before: float
    records: list[PruneRecord]

    def notice(self) -> str:
        lost = f"Not searched: the pruned text of {counted(self.sessions, 'session')}."
        return " ".join([lost, *map(_prune_sentence, self.records)])


def pruned_text(db: Connection, filters: Filters) -> PrunedText | None:
    """Return what was pruned of these sessions and this period, or None if nothing was."""
    period = pruned_period(db, filters)
    return PrunedText(period.sessions, period.before, prune_records(db)) if period else None


def over_limit_notice(size: int, limit: float, name: str) -> str:
    return f"The store takes {megabytes(size)}, over the {limit:,g} MB of {name}."


def short_age_notice(settings: StoreSettings) -> str | None:
    """Return a notice if the age limit is shorter than the period that is always kept."""
    if (days := settings.max_text_days) and days < PROTECTED_DAYS:
        return f"store.max_text_days = {days:g} acts as {PROTECTED_DAYS}. {PROTECTED_NOTE}"
    return None


def pruned_amount(texts: int, runtime_sessions: int) -> str:
    """Say how many texts, and how many sessions' runtime data, a prune deletes."""
    parts = [counted(texts, "text")] if texts or not runtime_sessions else []
    if runtime_sessions:
        parts.append(f"the runtime's data of {counted(runtime_sessions, 'session')}")
    return " and ".join(parts)


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def local_time(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))


def local_day(at: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(at))


def _prune_sentence(pruned: PruneRecord) -> str:
    before = local_day(pruned.before)
    if pruned.limit is None or pruned.last_at is None:
        return f"Text up to {before} was pruned, with no record of when or how much."
    lost = pruned_amount(pruned.texts or 0, pruned.runtime_sessions or 0)
    last = local_day(pruned.last_at)
    return f"Text up to {before} was pruned by {pruned.limit}: {lost}, last on {last}."
