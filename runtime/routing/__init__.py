"""Routing: before a call, pass it, give a tip, name a replacement or block it. Never rewrite it."""

from pathlib import Path
from sqlite3 import Connection

from ctxstats.clients.claude.wire import EDIT_TOOLS
from ctxstats.core.paths import Paths
from ctxstats.events.hook_messages import HookPoint, HookRequest, HookResponse
from ctxstats.events.measures import content_hash
from ctxstats.events.reports import ErrorReport
from ctxstats.runtime.occasion import Occasion
from ctxstats.runtime.parts import PLUGIN, Part
from ctxstats.runtime.permissions.sessions import likely_permissions
from ctxstats.runtime.routing import writes
from ctxstats.runtime.routing.matching import matches, tools_named
from ctxstats.runtime.routing.rules import Action, RuleBook, in_force, load, words_of
from ctxstats.runtime.routing.turns import MOST_REDIRECTS, takes_turn
from ctxstats.runtime.site import Site
from ctxstats.runtime.switches import parts_for


def answer(occasion: Occasion) -> HookResponse:
    if occasion.question.moment is not HookPoint.BEFORE_CALL:
        return HookResponse()
    book = load(occasion.site.paths)
    found = matches(book.rules, occasion)
    # Before the database is opened, so that no fault there can lift a block.
    if reason := _block(book, found):
        return HookResponse(denial=f"ctx-stats blocked: {reason}")
    found = _followable(book, found, occasion)
    if not found and not book.problems:
        return HookResponse()
    with occasion.site.db() as db:
        return _redirect(db, occasion, book, found) or _tips(db, occasion, book, found)


def against_running(site: Site, command: str, folder: Path) -> str | None:
    """Why a block forbids a shell command that no hook sees, as in `ctx_execute`."""
    parts = parts_for(site)
    if Part.ROUTING not in parts:
        return None
    question = HookRequest(
        moment=HookPoint.BEFORE_CALL, session="", cwd=str(folder), command=command
    )
    book = load(site.paths)
    return _block(book, matches(book.rules, Occasion(question, site, parts, 0, True, True)))


def problems(paths: Paths) -> list[str]:
    """What is wrong with the user's rules, and what holds meanwhile."""
    return list(load(paths).problems)


def clues() -> list[str]:
    """Under the shipped rules, a call's payload needs asking about only if it holds one."""
    found: list[str] = []
    for rule in in_force({}).rules.values():
        programs = [words_of(command)[0] for command in rule.command]
        found += programs or [*writes.CLUES, *(f'"{tool}"' for tool in EDIT_TOOLS)]
    return list(dict.fromkeys(found))


def _followable(book: RuleBook, found: dict[str, str], occasion: Occasion) -> dict[str, str]:
    """Return the matches less those whose advice names a tool of ours that stands down."""
    named = {name: tools_named(book.rules[name]) for name in found}
    if not any(named.values()):
        return found
    permissions = likely_permissions(occasion)
    return {n: found[n] for n in found if not any(map(permissions.against_using, named[n]))}


def _block(book: RuleBook, found: dict[str, str]) -> str | None:
    for name in found:
        if book.rules[name].action is Action.BLOCK:
            return f"the user's rule `{name}` forbids this. {book.rules[name].say}".strip()
    return None


def _redirect(
    db: Connection, occasion: Occasion, book: RuleBook, found: dict[str, str]
) -> HookResponse | None:
    """All at once, so that the retry meets no second one."""
    said = [
        book.rules[name].say
        for name, target in found.items()
        if book.rules[name].action is Action.SUBSTITUTE
        and takes_turn(db, occasion, name, MOST_REDIRECTS, content_hash(target))
    ]
    way_out = "(Nothing ran. If that won't do, repeat the call.)"
    return (
        HookResponse(denial=" ".join(["ctx-stats redirected:", *said, way_out])) if said else None
    )


def _tips(
    db: Connection, occasion: Occasion, book: RuleBook, found: dict[str, str]
) -> HookResponse:
    nudges = [name for name in found if book.rules[name].action is Action.NUDGE]
    said = [book.rules[name].say for name in nudges if takes_turn(db, occasion, name)]
    reports: tuple[ErrorReport, ...] = ()
    if book.problems and takes_turn(db, occasion, content_hash(repr(book.problems))):
        said.append("Tell the user that routing.toml has a fault: see `ctx-stats runtime status`.")
        session = occasion.question.session
        reports = (ErrorReport(session_id=session, plugin=PLUGIN, note=book.problems[0]),)
    return HookResponse(
        context="\n".join(f"ctx-stats tip: {each}" for each in said), reports=reports
    )
