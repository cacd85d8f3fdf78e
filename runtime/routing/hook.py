"""Apply the routing rules to a call."""

from pathlib import Path
from sqlite3 import Connection

from ...clients.claude.wire import EDIT_TOOLS
from ...events.hook_messages import HookPoint, HookRequest, HookResponse
from ...events.measures import content_hash
from ...events.reports import ErrorReport
from ..hook_context import HookContext
from ..parts import PLUGIN, Part
from ..permissions.session_rules import best_known_permissions
from ..storage.transactions import transaction
from ..switches import enabled_parts
from ..workspace import Workspace
from . import rule_book
from .matching import WRITE_KEYWORDS, matching_rules, tools_named
from .rule_book import Action, RuleBook, load_rules

_BROKEN_RULES = "Tell the user that routing.toml has a fault: see `ctx-stats runtime status`."
_MAX_REDIRECTS = 3
_RETRY_SECONDS = 300
_FIND = "SELECT at, target, chances FROM routed WHERE session = ? AND agent = ? AND rule = ?"
_SAVE = "INSERT OR REPLACE INTO routed VALUES (?, ?, ?, ?, ?, ?)"


def answer(hook: HookContext) -> HookResponse:
    book = load_rules(hook.workspace.paths)
    found = matching_rules(book.rules, hook)
    # Check blocks before opening the database, so that no error there can lift one.
    if reason := _first_block(book, found):
        return HookResponse(denial=f"ctx-stats blocked: {reason}")
    found = _with_usable_tools(book, found, hook)
    if not found and not book.problems:
        return HookResponse()
    with hook.workspace.db() as db:
        return _redirect(db, hook, book, found) or _tips(db, hook, book, found)


def block_reason(workspace: Workspace, command: str, folder: Path) -> str | None:
    """Return why a `block` rule forbids a command that no hook sees, as in `ctx_execute`."""
    parts = enabled_parts(workspace)
    if Part.ROUTING not in parts:
        return None
    request = HookRequest(point=HookPoint.BEFORE_CALL, session="", cwd=str(folder), command=command)
    book, hook = load_rules(workspace.paths), HookContext(request, workspace, parts, 0, True, True)
    return _first_block(book, matching_rules(book.rules, hook))


def payload_keywords() -> list[str]:
    """Return the keywords of the shipped rules. A payload with none of them matches no rule."""
    found: list[str] = []
    for rule in rule_book.with_defaults({}).rules.values():
        programs = [rule_book.command_words(command)[0] for command in rule.command]
        found += programs or [*WRITE_KEYWORDS, *(f'"{tool}"' for tool in EDIT_TOOLS)]
    return list(dict.fromkeys(found))


def _with_usable_tools(book: RuleBook, found: dict[str, str], hook: HookContext) -> dict[str, str]:
    named = {name: tools_named(book.rules[name]) for name in found}
    if not any(named.values()):
        return found
    permissions = best_known_permissions(hook)
    return {n: found[n] for n in found if not any(map(permissions.refusal_to_use, named[n]))}


def _first_block(book: RuleBook, found: dict[str, str]) -> str | None:
    for name in found:
        if book.rules[name].action is Action.BLOCK:
            return f"the user's rule `{name}` forbids this. {book.rules[name].say}".strip()
    return None


def _redirect(
    db: Connection, hook: HookContext, book: RuleBook, found: dict[str, str]
) -> HookResponse | None:
    """Refuse the call with every due redirect at once, so that the retry meets no other."""
    messages = [
        book.rules[name].say
        for name, target in found.items()
        if book.rules[name].action is Action.SUBSTITUTE
        and _may_fire(db, hook, name, _MAX_REDIRECTS, content_hash(target))
    ]
    advice = "(Nothing ran. If that won't do, repeat the call.)"
    denial = " ".join(["ctx-stats redirected:", *messages, advice])
    return HookResponse(denial=denial) if messages else None


def _tips(db: Connection, hook: HookContext, book: RuleBook, found: dict[str, str]) -> HookResponse:
    nudges = [name for name in found if book.rules[name].action is Action.NUDGE]
    messages = [book.rules[name].say for name in nudges if _may_fire(db, hook, name)]
    reports: tuple[ErrorReport, ...] = ()
    if book.problems and _may_fire(db, hook, content_hash(repr(book.problems))):
        messages.append(_BROKEN_RULES)
        session = hook.request.session
        reports = (ErrorReport(session_id=session, plugin=PLUGIN, note=book.problems[0]),)
    tips = "\n".join(f"ctx-stats tip: {each}" for each in messages)
    return HookResponse(context=tips, reports=reports)


def _may_fire(
    db: Connection, hook: HookContext, rule: str, chances: int = 1, target: str = ""
) -> bool:
    """Return whether a rule may fire for this agent now, and count it.

    A call soon after the last, or with the same target, is a retry. That silences the rule for
    good, so a redirect can't loop.
    """
    key, now = (hook.request.session, hook.request.agent, rule), hook.now
    known = db.execute(_FIND, key).fetchone()
    if known and not known[2]:
        return False
    with transaction(db):
        fires = True
        if known := db.execute(_FIND, key).fetchone():
            at, earlier_target, chances = known
            fires = chances > 0 and now - at > _RETRY_SECONDS and target != earlier_target
        db.execute(_SAVE, (*key, now, target, chances - 1 if fires else 0))
    return fires
