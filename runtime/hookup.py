"""The hooks that a set of parts needs, worked out from the dispatch table."""

from ..config import Config
from ..events.claude.asking import EVENTS
from ..events.questions import Moment
from ..hooks import answering
from ..hooks.answering import Hook
from ..paths import Paths
from .dispatch import ROWS, Row
from .parts import Part

_FREQUENT = {EVENTS[m] for m in (Moment.BEFORE_CALL, Moment.AFTER_CALL, Moment.CALL_FAILED)}
"""The daemon answers these. For the rest a process is started, which needs no daemon."""


def hooks_for(parts: frozenset[Part], paths: Paths, config: Config) -> list[Hook]:
    # A session's start is always answered, which shows the recorder that the hooks run.
    rows: dict[str, list[Row]] = {EVENTS[Moment.STARTED]: []} if parts else {}
    for row in ROWS:
        for moment in row.moments if row.part in parts else ():
            rows.setdefault(EVENTS[moment], []).append(row)
    return [_hook(event, its_rows, paths, config) for event, its_rows in rows.items()]


def asks_daemon(parts: frozenset[Part]) -> bool:
    moments = (moment for row in ROWS if row.part in parts for moment in row.moments)
    return any(EVENTS[moment] in _FREQUENT for moment in moments)


def install_script(parts: frozenset[Part], paths: Paths, config: Config) -> None:
    if parts:
        paths.create()
        answering.install(paths, hooks_for(parts, paths, config))
    else:
        answering.remove(paths)


def _hook(event: str, rows: list[Row], paths: Paths, config: Config) -> Hook:
    if event not in _FREQUENT:
        return Hook(event, tools=None, patience_ms=None)
    limited = all(row.tools is not None for row in rows)
    tools = frozenset(tool for row in rows for tool in row.tools or ()) if limited else None
    shortest = min(row.shortest for row in rows)
    return Hook(event, tools, config.runtime.patience_ms, _clues(rows, paths, config), shortest)


def _clues(rows: list[Row], paths: Paths, config: Config) -> frozenset[str] | None:
    """Only the shipped rules give any: the user's can change while the script stays as it is."""
    if not all(row.has_clues for row in rows):
        return None
    empty = paths.state / "unconfigured"
    listed = [row.module.clues(Paths(empty, empty), config) for row in rows]
    return None if None in listed else frozenset(clue for clues in listed for clue in clues)
