"""Takes a session's inventory when it starts, and again at a prompt if its settings changed."""

import logging
import os
import time
from pathlib import Path

from msgspec import Struct

from ...clients.claude.command_line import claude_arguments, split_at_options
from ...clients.claude.inventory import Setup
from ...clients.claude.locations import config_folder_of
from ...events.collector import Collector
from ...events.inventory import Extension
from ...events.types import MAIN, InventoryTaken, Lifecycle, SessionMetadata, Step

logger = logging.getLogger(__name__)

_LAUNCH_PREFIX = b"ctx-stats-launch\0"
_FRESH_SECONDS = 30  # A plugin may rewrite the settings as it starts.
_MAX_WATCHED = 100


class _Watched(Struct):
    setup: Setup
    arguments: list[str]
    known: set[Extension]
    read_at: float


_watched: dict[str, _Watched] = {}
"""The sessions that started last. Their arguments may hold secrets, and so are never stored."""


def split_launch(data: bytes) -> tuple[list[str], bytes]:
    """Split a spool file into what `record.sh` wrote of the client's launch, and the payload."""
    if not data.startswith(_LAUNCH_PREFIX):
        return [], data
    words, _, payload = data.removeprefix(_LAUNCH_PREFIX).rpartition(b"\0")
    # Anything else is the rest of the launch, still being written.
    return os.fsdecode(words).split("\0"), payload if payload.startswith(b"{") else b""


def add_inventory(collector: Collector, launch: list[str]) -> None:
    """Add an inventory to the events of one payload, if it is a start or follows a change."""
    steps = [(s, e) for s, e in collector.events if isinstance(e, Lifecycle) and e.agent == MAIN]
    places = [event for _, event in collector.events if isinstance(event, SessionMetadata)]
    for session, step in steps:
        try:
            if step.step is Step.STARTED:
                collector.extend(session, _at_start(session, step.at, places[0], launch))
            elif step.step is Step.PROMPTED:
                collector.extend(session, _additions(session, step.at, places[0]))
        except (OSError, ValueError, RecursionError) as error:
            logger.warning("No inventory of %s: %s", session[:8], type(error).__name__)


def _at_start(
    session: str, at: float, place: SessionMetadata, launch: list[str]
) -> list[InventoryTaken]:
    project, *words = launch or [""]
    words = split_at_options(words[0]) if len(words) == 1 else words
    arguments = (claude_arguments(words) or words)[1:] if words else []
    watched = _watch(session, at, place.log, project or place.cwd, arguments)
    return [_taken(watched, at, is_addition=False)] if watched else []


def _additions(session: str, at: float, place: SessionMetadata) -> list[InventoryTaken]:
    """Return what the settings have gained. What they lost may run until the client restarts."""
    if not (watched := _watched.get(session)):
        # This process did not see the start, so any of it may be new.
        watched = _watch(session, at, place.log, place.cwd, [])
    elif watched.setup.changed_since(watched.read_at):
        watched.read_at = time.time()
        watched.setup = Setup(watched.setup.config, watched.setup.project, watched.arguments)
    else:
        return []
    taken = watched and _taken(watched, at, is_addition=True)
    return [taken] if taken and taken.extensions else []


def _watch(
    session: str, at: float, log: str, project: str, arguments: list[str]
) -> _Watched | None:
    """Start to watch a session's settings, if they are here and are still those of that time."""
    config = config_folder_of(log)
    # In a container or on another machine, the client's files are not ours.
    if not (config and config.is_dir() and os.path.isabs(project)):
        return None
    now, setup = time.time(), Setup(config, Path(project), arguments)
    if now - at > _FRESH_SECONDS and setup.changed_since(at):
        return None
    _watched[session] = _Watched(setup, arguments, set(), now)
    if len(_watched) > _MAX_WATCHED:
        del _watched[next(iter(_watched))]
    return _watched[session]


def _taken(watched: _Watched, at: float, *, is_addition: bool) -> InventoryTaken:
    setup = watched.setup
    new = tuple(each for each in setup.extensions() if each not in watched.known)
    watched.known.update(new)
    return InventoryTaken(
        id=f"{at:.6f}",
        at=at,
        extensions=new,
        is_headless=setup.is_headless,
        is_addition=is_addition,
        has_flags=setup.has_flags,
    )
