"""Planning which text a limit prunes. This only reads, so a dry run and a prune agree."""

from sqlite3 import Connection
from typing import NamedTuple

from ..core.config import StoreSettings
from .blocks import BODY
from .lifecycle import IS_STALE

DAY = 86_400
PROTECTED_DAYS = 7  # Younger text is pruned only by a cut-off that the user types.
_HEADROOM = 0.9  # Prune to this share of a size limit, so that it is not needed again at once.

_USED_BYTES = """
SELECT (page_count - freelist_count) * page_size
FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_BYTES = f"length(CAST({BODY} AS BLOB))"
_INDEX_BYTES_PER_BYTE = f"""
SELECT (SELECT total(length(block)) FROM text_index_data) / (SELECT total({_BYTES}) + 1 FROM texts)
"""
_STORED_BYTES = f"iif(typeof(body) = 'blob', piece_bytes(body), {_BYTES})"
# A text takes its body, its share of the index, its key twice, and about 50 bytes in three trees.
_NEWEST_TO_GO = f"""
SELECT min(at) FROM (
    SELECT at, sum(size) OVER (ORDER BY at) AS freed FROM (
        SELECT at, {_STORED_BYTES} + {_BYTES} * ? + 2 * length(key) + 50 AS size
        FROM texts WHERE at < ?
    )
) WHERE freed >= ?
"""
# A fork's copies are older than its own start.
_OLDER_TEXT = f"""
FROM sessions s CROSS JOIN texts t ON t.session = s.number
WHERE (s.shares OR {IS_STALE} OR coalesce(s.started_at, 0) < ?1) AND t.at < ?1
"""


class PruneLimits(NamedTuple):
    """A limit of age and one of size, with the names by which the user set them."""

    before: float | None
    megabytes: float | None
    age_name: str = "--older-than"
    size_name: str = "--max-megabytes"

    @classmethod
    def configured(cls, settings: StoreSettings, now: float) -> "PruneLimits":
        days = settings.max_text_days
        before = days and max(now - max(days, PROTECTED_DAYS) * DAY, 0)
        return cls(before, settings.max_megabytes, "store.max_text_days", "store.max_megabytes")


class SessionLoss(NamedTuple):
    session: str
    title: str | None
    texts: int
    oldest_at: float


class PrunePlan(NamedTuple):
    """The cut-off that meets the limits, and what it takes."""

    before: float
    limit: str  # The name of the limit that set `before`.
    losses: list[SessionLoss]  # The most recent first.
    is_held_back: bool  # The size limit can't be met without the text of the protected days.


def plan_prune(db: Connection, limits: PruneLimits, now: float) -> PrunePlan:
    before, limit, is_held_back = limits.before or 0, limits.age_name, False
    if limits.megabytes and (used := used_bytes(db)) > limits.megabytes * 1e6:
        spared_since, excess = now - PROTECTED_DAYS * DAY, used - limits.megabytes * 1e6 * _HEADROOM
        [(share,)] = db.execute(_INDEX_BYTES_PER_BYTE)
        [(newest,)] = db.execute(_NEWEST_TO_GO, (share, spared_since, excess))
        by_size = spared_since if newest is None else min(newest + 0.001, spared_since)
        if by_size > before:
            before, limit, is_held_back = by_size, limits.size_name, newest is None
    rows = db.execute(
        f"SELECT s.id, s.title, count(*), min(t.at) {_OLDER_TEXT} "
        "GROUP BY s.number ORDER BY max(t.at) DESC, s.id",
        (before,),
    )
    losses = [SessionLoss(*row) for row in rows] if before else []
    return PrunePlan(before, limit, losses, is_held_back)


def has_text_before(db: Connection, before: float) -> bool:
    return db.execute(f"SELECT 1 {_OLDER_TEXT} LIMIT 1", (before,)).fetchone() is not None


def used_bytes(db: Connection) -> int:
    return int(db.execute(_USED_BYTES).fetchone()[0])
