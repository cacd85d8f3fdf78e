"""Events about a whole session that every client gives: its folders, window and usage limits."""

from .collector import Collector
from .measures import content_hash
from .redaction import redact
from .types import POSSIBLE_WINDOW_SIZES, FolderNoted, LimitSeen, WindowSized

_MAX_WINDOW_MINUTES = 366 * 24 * 60
_CLOCK_SLACK_SECONDS = 3600
_REPEAT_SECONDS = 900
_IMPOSSIBLE_PERCENT = 150
"""The lowest share that can't be true. A reply under way can take a limit a little over 100%."""


def add_folder(
    collector: Collector,
    session: str,
    folder: str,
    *,
    is_worktree: bool = False,
    made_from: str = "",
    memory_slug: str = "",
) -> None:
    """Note a folder that the session worked in. Repeating the same facts gives the same event."""
    folder, made_from = redact(folder), redact(made_from)
    noted = FolderNoted(
        id=content_hash(repr((folder, is_worktree, made_from, memory_slug))),
        folder=folder,
        is_worktree=is_worktree,
        made_from=made_from,
        memory_slug=redact(memory_slug),
    )
    collector.add(session, noted)


def add_window(collector: Collector, session: str, at: float, tokens: object) -> None:
    """Note the size of the context window. An impossible value is ignored."""
    if type(tokens) is int and tokens in POSSIBLE_WINDOW_SIZES:
        # Clients repeat it with every call. Once a minute is enough to follow a change of model.
        collector.add(session, WindowSized(id=f"{tokens}@{at // 60:.0f}", at=at, tokens=tokens))


def limit_events(
    client: str, pool: str, minutes: int, percent: float, resets_at: float, at: float
) -> list[LimitSeen]:
    """Return the event for a usage limit, or none if a number can't be true."""
    is_possible = (
        0 < minutes <= _MAX_WINDOW_MINUTES
        and 0 < resets_at - at <= 60 * minutes + _CLOCK_SLACK_SECONDS
        and 0 <= percent < _IMPOSSIBLE_PERCENT
    )
    if not is_possible:
        return []
    used = round(percent / 100, 4)
    seen = LimitSeen(
        # To the minute, since a client may move the reset by a few seconds with each reply.
        # A share counts again after a while, since an early reset brings the same ones back.
        id=f"{pool}/{minutes}/{resets_at // 60:.0f}/{used}/{at // _REPEAT_SECONDS:.0f}",
        at=at,
        client=client,
        pool=pool,
        window_minutes=minutes,
        used=used,
        resets_at=resets_at,
    )
    return [seen]
