"""Noting the folders that a session worked in, which help to tell its project."""

from ctxstats.events.harvest import Harvest
from ctxstats.events.redaction import redact
from ctxstats.events.sizes import digest
from ctxstats.events.types import FolderNoted


def note_folder(
    harvest: Harvest,
    session: str,
    folder: str,
    *,
    is_worktree: bool = False,
    made_from: str = "",
    memory_slug: str = "",
) -> None:
    """Add one event, however often the log says the same."""
    folder, made_from = redact(folder), redact(made_from)
    noted = FolderNoted(
        id=digest(repr((folder, is_worktree, made_from, memory_slug))),
        folder=folder,
        is_worktree=is_worktree,
        made_from=made_from,
        memory_slug=redact(memory_slug),
    )
    harvest.add(session, noted)
