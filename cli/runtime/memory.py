"""`ctx-stats runtime memory`: see, add to and take from what is remembered of a project."""

import argparse
import os
import time
from typing import TYPE_CHECKING

from ctxstats.cli import deleting, options
from ctxstats.cli.console import print_json, warn
from ctxstats.cli.options import check_folder
from ctxstats.core.config import load_config
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import counted
from ctxstats.core.paths import Paths
from ctxstats.core.sanitize import one_line
from ctxstats.runtime import retention, switches
from ctxstats.runtime.parts import Part
from ctxstats.runtime.workspace import Workspace
from ctxstats.views.terminal import Screen

if TYPE_CHECKING:
    from ctxstats.runtime.storage.facts import Fact


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True)
    listing = actions.add_parser("list", help="this project's facts, the newest first")
    listing.set_defaults(act=_list)

    add = actions.add_parser("add", help="remember something of this project")
    add.add_argument("text", nargs="+", metavar="TEXT", help="the fact, in a sentence")
    add.add_argument(
        "--file", action="append", default=[], metavar="PATH", help="a file that it rests on"
    )
    add.add_argument("--topic", default="", help="it supersedes older facts on this topic")
    add.set_defaults(act=_add)

    forget = actions.add_parser("forget", help="remove facts, and don't learn them again")
    forget.add_argument("ids", nargs="*", metavar="ID", help="the start of its id")
    forget.add_argument("--all", action="store_true", help="every fact of this project")
    deleting.add_options(forget)
    forget.set_defaults(act=_forget)

    for action in (listing, add, forget):
        action.add_argument("--project", default=".", metavar="FOLDER", help="default: this one")
        options.add_json(action)


def run(args: argparse.Namespace) -> int:
    if not os.path.isdir(args.project):
        raise UserError(f"{args.project} is not a folder. Give --project the project's folder.")
    paths = Paths.from_environment()
    check_folder(args.project, paths, deletes=args.act is _forget and args.project != ".")
    args.act(args, Workspace.at(args.project, paths, load_config(paths)))
    return 0


def _list(args: argparse.Namespace, workspace: Workspace) -> None:
    facts = _facts(workspace)
    for loss in retention.damaged_copies(workspace.database).values():
        warn(loss)
    if args.json:
        print_json(
            project=str(workspace.project), facts=[_entry(fact, workspace) for fact in facts]
        )
        return
    screen = Screen()
    screen.line(
        f"{'Remembered' if facts else 'Nothing is remembered'} of {workspace.project}", "bold"
    )
    for fact in facts:
        screen.line()
        screen.block(fact.id, _described(fact, workspace), label_width=10)
    _say_if_off(screen, workspace)


def _add(args: argparse.Namespace, workspace: Workspace) -> None:
    from ctxstats.events.redaction import redact
    from ctxstats.runtime.memory import fact_store
    from ctxstats.runtime.memory.notes import MAX_NOTE_CHARS, make_note
    from msgspec.structs import replace

    if not workspace.config.store.text:
        raise UserError("store.text is off, so no text is kept. Turn it on in config.toml.")
    files = tuple(_in_project(path, workspace) for path in args.file)
    fact = make_note(_typed(" ".join(args.text)), workspace.top, time.time(), None, files)
    if not 0 < len(fact.text) <= MAX_NOTE_CHARS:
        raise UserError(f"A fact takes 1 to {MAX_NOTE_CHARS} characters, not {len(fact.text)}.")
    if len(topic := redact(_typed(args.topic).strip())) > MAX_NOTE_CHARS:
        raise UserError(f"A topic takes at most {MAX_NOTE_CHARS} characters, not {len(topic)}.")
    workspace.paths.create()
    with workspace.db() as db:
        held = {each.id for each in fact_store.load_facts(db) if not each.superseded}
        fact_store.save_facts(db, [replace(fact, topic=topic)])
        facts = {each.id: each for each in fact_store.load_facts(db)}
    superseded = [each.id for each in facts.values() if each.superseded and each.id in held]
    if args.json:
        print_json(fact=_entry(facts[fact.id], workspace), superseded=superseded)
        return
    screen = Screen()
    screen.line(f"Remembered as {fact.id}: {fact.text}")
    for each in superseded:
        screen.line(f"It supersedes {each}: {facts[each].text}")
    _say_if_off(screen, workspace)


def _forget(args: argparse.Namespace, workspace: Workspace) -> None:
    from ctxstats.runtime.memory import fact_store

    if bool(args.ids) == args.all or not all(args.ids):
        raise UserError("Name the facts to forget, or pass --all.")
    facts = {fact.id: fact for fact in _facts(workspace)}
    ids = list(facts if args.all else dict.fromkeys(_one(start, list(facts)) for start in args.ids))
    plan = [
        f"To forget for good: {counted(len(ids), 'fact')} of {workspace.project}",
        *deleting.listed(args, [f"{each}  {one_line(facts[each].text, 66)}" for each in ids]),
    ]
    goes = bool(ids) and deleting.confirm(args, plan, "Forget?")
    if goes:
        with workspace.db() as db:
            fact_store.forget_facts(db, ids, time.time())
    if args.json:
        print_json(forgotten=ids if goes else [], matched=ids)
    elif goes:
        print(f"Forgot {', '.join(ids)}.")
    elif not ids:
        print("There is nothing to forget.")


def _facts(workspace: Workspace) -> list["Fact"]:
    from ctxstats.runtime.memory import fact_store

    if not workspace.database.exists():
        return []
    with workspace.db() as db:
        return fact_store.load_facts(db)


def _one(start: str, known: list[str]) -> str:
    found = [each for each in known if each.startswith(start)]
    if len(found) != 1:
        raise UserError(
            f"Nothing was forgotten: {'several facts begin' if found else 'no fact begins'} with "
            f"'{start}'. `ctx-stats runtime memory list` gives their ids."
        )
    return found[0]


def _typed(argument: str) -> str:
    """An argument can hold bytes that are no text."""
    return os.fsencode(argument).decode(errors="replace")


def _in_project(path: str, workspace: Workspace) -> str:
    relative = os.path.relpath(os.path.realpath(path), workspace.top)
    if not os.path.isfile(path) or relative.startswith("../") or not relative.isprintable():
        raise UserError(f"{path} is not a file in {workspace.top}.")
    return relative


def _state(fact: "Fact", changed: list[str]) -> str:
    return "superseded" if fact.superseded else "stale" if changed else "fresh"


def _entry(fact: "Fact", workspace: Workspace) -> dict[str, object]:
    from ctxstats.core.formatting import iso_timestamp

    changed = fact.changed_files(workspace.top)
    return {
        "id": fact.id,
        "kind": fact.kind,
        "text": fact.text,
        "topic": fact.topic,
        "state": _state(fact, changed),
        "session_id": fact.session,
        "at": iso_timestamp(fact.at),
        "files": list(fact.files),
        "changed_files": changed,
        "error": fact.error or None,
        "remedy": fact.remedy or None,
    }


def _described(fact: "Fact", workspace: Workspace) -> list[str]:
    from ctxstats.runtime.storage.facts import FactKind

    lines = {
        FactKind.NOTE: [fact.text],
        FactKind.COMMAND: [f"{fact.topic}: {fact.text}"],
        FactKind.FIX: [
            f"fix for: {fact.error}",
            f"{fact.text} passed after {fact.remedy or 'edits'}",
        ],
    }[fact.kind]
    source = f"session {fact.session[:8]}" if fact.session else "added by you"
    changed = fact.changed_files(workspace.top)
    about = [_state(fact, changed), time.strftime("%Y-%m-%d", time.localtime(fact.at)), source]
    files = [f"{path} (changed)" if path in changed else path for path in fact.files]
    return [*lines, " · ".join(filter(None, [*about, ", ".join(files)]))]


def _say_if_off(screen: Screen, workspace: Workspace) -> None:
    if Part.MEMORY not in switches.load(workspace.paths).of(workspace.project):
        screen.line()
        screen.next_step("Memory is off here. To turn it on:", "ctx-stats runtime enable memory")
