"""Routing: before a call, pass it, give a tip, name a replacement or block it. Never rewrite it."""

from pathlib import Path
from sqlite3 import Connection

from ctxstats.clients.claude.wire import EDIT_TOOLS
from ctxstats.events.hook_messages import HookPoint, HookRequest, HookResponse
from ctxstats.events.measures import content_hash
from ctxstats.events.reports import ErrorReport
from ctxstats.runtime.hook_context import HookContext
from ctxstats.runtime.parts import PLUGIN, Part
from ctxstats.runtime.permissions.session_rules import best_known_permissions
from ctxstats.runtime.routing import matching
from ctxstats.runtime.routing.matching import matching_rules, tools_named
from ctxstats.runtime.routing.rule_book import (
    Action,
    RuleBook,
    command_words,
    load_rules,
    with_defaults,
)
from ctxstats.runtime.storage.transactions import transaction
from ctxstats.runtime.switches import enabled_parts
from ctxstats.runtime.workspace import Workspace

_MAX_REDIRECTS = 3

_RETRY_SECONDS = 300
_SELECT_FIRED = (
    "SELECT at, target, chances FROM routed WHERE session = ? AND agent = ? AND rule = ?"
)
_SAVE_FIRED = "INSERT OR REPLACE INTO routed VALUES (?, ?, ?, ?, ?, ?)"


def answer(hook: HookContext) -> HookResponse:
    if hook.request.moment is not HookPoint.BEFORE_CALL:
        return HookResponse()
    book = load_rules(hook.workspace.paths)
    found = matching_rules(book.rules, hook)
    # Before the database is opened, so that no fault there can lift a block.
    if reason := _first_block(book, found):
        return HookResponse(denial=f"ctx-stats blocked: {reason}")
    found = _with_usable_tools(book, found, hook)
    if not found and not book.problems:
        return HookResponse()
    with hook.workspace.db() as db:
        return _redirect(db, hook, book, found) or _tips(db, hook, book, found)


def block_reason(workspace: Workspace, command: str, folder: Path) -> str | None:
    """Why a block forbids a shell command that no hook sees, as in `ctx_execute`."""
    parts = enabled_parts(workspace)
    if Part.ROUTING not in parts:
        return None
    request = HookRequest(
        moment=HookPoint.BEFORE_CALL, session="", cwd=str(folder), command=command
    )
    book = load_rules(workspace.paths)
    return _first_block(
        book, matching_rules(book.rules, HookContext(request, workspace, parts, 0, True, True))
    )


def payload_keywords() -> list[str]:
    """Under the shipped rules, a call's payload needs asking about only if it holds one."""
    found: list[str] = []
    for rule in with_defaults({}).rules.values():
        programs = [command_words(command)[0] for command in rule.command]
        found += programs or [*matching.WRITE_KEYWORDS, *(f'"{tool}"' for tool in EDIT_TOOLS)]
    return list(dict.fromkeys(found))


def _with_usable_tools(book: RuleBook, found: dict[str, str], hook: HookContext) -> dict[str, str]:
    """Return the matches less those whose advice names a tool of ours that stands down."""
    named = {name: tools_named(book.rules[name]) for name in found}
    if not any(named.values()):
        return found
    permissions = best_known_permissions(hook)
    return {n: found[n] for n in found if not any(map(permissions.against_using, named[n]))}


def _first_block(book: RuleBook, found: dict[str, str]) -> str | None:
    for name in found:
        if book.rules[name].action is Action.BLOCK:
            return f"the user's rule `{name}` forbids this. {book.rules[name].say}".strip()
    return None


def _redirect(
    db: Connection, hook: HookContext, book: RuleBook, found: dict[str, str]
) -> HookResponse | None:
    """All at once, so that the retry meets no second one."""
    said = [
        book.rules[name].say
        for name, target in found.items()
        if book.rules[name].action is Action.SUBSTITUTE
        and _may_fire(db, hook, name, _MAX_REDIRECTS, content_hash(target))
    ]
    way_out = "(Nothing ran. If that won't do, repeat the call.)"
    return (
        HookResponse(denial=" ".join(["ctx-stats redirected:", *said, way_out])) if said else None
    )


def _tips(db: Connection, hook: HookContext, book: RuleBook, found: dict[str, str]) -> HookResponse:
    nudges = [name for name in found if book.rules[name].action is Action.NUDGE]
    said = [book.rules[name].say for name in nudges if _may_fire(db, hook, name)]
    reports: tuple[ErrorReport, ...] = ()
    if book.problems and _may_fire(db, hook, content_hash(repr(book.problems))):
        said.append("Tell the user that routing.toml has a fault: see `ctx-stats runtime status`.")
        session = hook.request.session
        reports = (ErrorReport(session_id=session, plugin=PLUGIN, note=book.problems[0]),)
    return HookResponse(
        context="\n".join(f"ctx-stats tip: {each}" for each in said), reports=reports
    )


def _may_fire(
    db: Connection, hook: HookContext, rule: str, chances: int = 1, target: str = ""
) -> bool:
    """A call soon after, or at the same target, is a retry, and silences the rule for good."""
    key, now = (hook.request.session, hook.request.agent, rule), hook.now
    known = db.execute(_SELECT_FIRED, key).fetchone()
    if known and not known[2]:
        return False
    with transaction(db):
        speaks = True
        if known := db.execute(_SELECT_FIRED, key).fetchone():
            at, earlier_target, chances = known
            speaks = chances > 0 and now - at > _RETRY_SECONDS and target != earlier_target
        db.execute(_SAVE_FIRED, (*key, now, target, chances - 1 if speaks else 0))
    return speaks
