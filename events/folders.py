"""Noting the folders that a session worked in, which help to tell its project."""

from .harvest import Harvest
from .redaction import redact
from .sizes import digest
from .types import FolderNoted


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
