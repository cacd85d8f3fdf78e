"""The hooks that a set of parts needs, worked out from the dispatch table."""

from ctxstats.clients.claude.hook_protocol import HOOK_EVENTS
from ctxstats.core.config import Config
from ctxstats.core.paths import Paths, make_private_folder
from ctxstats.events.hook_messages import HookPoint
from ctxstats.hooks.install import answering
from ctxstats.hooks.install.answering import Gate, Hook
from ctxstats.runtime.dispatch import CALLS, ROWS, Row
from ctxstats.runtime.parts import SERVER, TOOLS, Part

_NOTED_TOOLS = frozenset({"Skill", *(f"mcp__{SERVER}__{tool}" for tool in TOOLS)})
_FREQUENT = {HOOK_EVENTS[m] for m in (*CALLS, HookPoint.PROMPTED)}
"""The daemon answers these. For the rest a process is started, which needs no daemon."""


def hooks_for(parts: frozenset[Part], config: Config) -> list[Hook]:
    # A session's start is always answered, which shows the recorder that the hooks run.
    rows: dict[str, list[Row]] = {HOOK_EVENTS[HookPoint.STARTED]: []} if parts else {}
    for row in ROWS:
        for moment in row.moments if row.part in parts else ():
            rows.setdefault(HOOK_EVENTS[moment], []).append(row)
    hooks = {event: _hook(event, its_rows, config) for event, its_rows in rows.items()}
    if Part.TOOLS in parts:
        # The script itself notes who calls our tools, and which skills are used.
        before = HOOK_EVENTS[HookPoint.BEFORE_CALL]
        hooks[before] = hooks.get(before, Hook(before, None, ()))._replace(noted=_NOTED_TOOLS)
        hooks[answering.SKILL_TYPED] = Hook(answering.SKILL_TYPED, None, ())
    return list(hooks.values())


def asks_daemon(parts: frozenset[Part]) -> bool:
    moments = (moment for row in ROWS if row.part in parts for moment in row.moments)
    return any(HOOK_EVENTS[moment] in _FREQUENT for moment in moments)


def install_script(parts: frozenset[Part], paths: Paths, config: Config) -> None:
    if parts:
        paths.create()
        make_private_folder(paths.runtime)
        answering.install(paths, hooks_for(parts, config))
    else:
        answering.remove(paths)


def _hook(event: str, rows: list[Row], config: Config) -> Hook:
    if event not in _FREQUENT:
        return Hook(event, patience_ms=None)
    patience = config.runtime.patience_ms
    if event == HOOK_EVENTS[HookPoint.PROMPTED]:
        patience = max(patience, *(row.patience_ms for row in rows))
    return Hook(event, patience, tuple(_gate(event, row) for row in rows))


def _gate(event: str, row: Row) -> Gate:
    if event == HOOK_EVENTS[HookPoint.PROMPTED]:
        return Gate()
    tools = None if row.tools is None else frozenset(row.tools)
    # Only the shipped rules give clues: the user's can change while the script stays as it is.
    clues = frozenset(row.module.clues()) if row.has_clues else None
    return Gate(tools, clues, row.shortest, row.part is Part.ROUTING)
