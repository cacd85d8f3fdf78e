"""`ctx-stats runtime memory`: list, add and forget the facts that are remembered of a project."""

import argparse
import os
import time

from ...core.config import load_config
from ...core.errors import UserError
from ...core.formatting import counted, iso_timestamp
from ...core.paths import Paths
from ...core.sanitize import one_line
from ...runtime import retention
from ...runtime.memory import fact_store
from ...runtime.screens import show_added_fact, show_facts
from ...runtime.storage.facts import Fact
from ...runtime.workspace import Workspace
from .. import deleting, options
from ..console import print_json, warn
from ..options import check_folder


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True)
    listing = actions.add_parser("list", help="this project's facts, the newest first")
    listing.set_defaults(act=_list)

    add = actions.add_parser("add", help="remember something of this project")
    add.add_argument("text", nargs="+", metavar="TEXT", help="the fact, in a sentence")
    add.add_argument(
        "--file", action="append", default=[], metavar="PATH", help="a file that it depends on"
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


def run(args: argparse.Namespace) -> None:
    if not os.path.isdir(args.project):
        raise UserError(f"{args.project} is not a folder. Give --project the project's folder.")
    paths = Paths.from_environment()
    check_folder(args.project, paths, deletes=args.act is _forget and args.project != ".")
    args.act(args, Workspace.at(args.project, paths, load_config(paths)))


def _list(args: argparse.Namespace, workspace: Workspace) -> None:
    facts = fact_store.project_facts(workspace)
    for loss in retention.damaged_copies(workspace.database).values():
        warn(loss)
    if args.json:
        entries = [_json_entry(fact, workspace) for fact in facts]
        print_json(project=str(workspace.project), facts=entries)
    else:
        show_facts(facts, workspace)


def _add(args: argparse.Namespace, workspace: Workspace) -> None:
    text, topic = _as_text(" ".join(args.text)), _as_text(args.topic)
    fact, superseded = fact_store.add_note(workspace, text, topic, args.file)
    if args.json:
        print_json(fact=_json_entry(fact, workspace), superseded=[each.id for each in superseded])
    else:
        show_added_fact(fact, superseded, workspace)


def _forget(args: argparse.Namespace, workspace: Workspace) -> None:
    if bool(args.ids) == args.all or not all(args.ids):
        raise UserError("Name the facts to forget, or pass --all.")
    facts = fact_store.project_facts(workspace)
    facts = facts if args.all else fact_store.find_by_prefix(facts, args.ids)
    ids = [fact.id for fact in facts]
    plan = [
        f"To forget for good: {counted(len(ids), 'fact')} of {workspace.project}",
        *deleting.listed(args, [f"{fact.id}  {one_line(fact.text, 66)}" for fact in facts]),
    ]
    confirmed = bool(ids) and deleting.confirm(args, plan, "Forget?")
    if confirmed:
        with workspace.db() as db:
            fact_store.forget_facts(db, ids, time.time())
    if args.json:
        print_json(forgotten=ids if confirmed else [], matched=ids)
    elif confirmed:
        print(f"Forgot {', '.join(ids)}.")
    elif not ids:
        print("There is nothing to forget.")


def _as_text(argument: str) -> str:
    """Replace the bytes of an argument that are not valid UTF-8."""
    return os.fsencode(argument).decode(errors="replace")


def _json_entry(fact: Fact, workspace: Workspace) -> dict[str, object]:
    changed = fact.changed_files(workspace.top)
    return {
        "id": fact.id,
        "kind": fact.kind,
        "text": fact.text,
        "topic": fact.topic,
        "state": fact.state(changed),
        "session_id": fact.session,
        "at": iso_timestamp(fact.at),
        "files": list(fact.files),
        "changed_files": changed,
        "error": fact.error or None,
        "remedy": fact.remedy or None,
    }
