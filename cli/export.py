"""`ctx-stats export`: write sessions as HTML, Markdown, JSON or a table."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from sqlite3 import Connection
from typing import TYPE_CHECKING, BinaryIO

from ..core.errors import UserError, install_advice
from ..views.json_output import json_document, report_entry, stream_json_document
from . import options
from .console import read_store
from .output import add_output_options, chosen_format, open_output

if TYPE_CHECKING:
    from ..queries.export import ExportSelection

_TABLES = ("csv", "jsonl", "parquet")
_FORMATS = ("html", "md", "json", *_TABLES)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sessions",
        nargs="*",
        metavar="SESSION",
        help="default: all that the filters select or, with no filter, the latest here",
    )
    parser.add_argument(
        "--format", choices=_FORMATS, help="default: by the ending of --output, or else json"
    )
    add_output_options(parser)
    parser.add_argument("--share", action="store_true", help="only numbers and public names")
    parser.add_argument("--events", action="store_true", help="a row per event, not per session")
    parser.add_argument(
        "--conversation", action="store_true", help="one session's prompts, replies and calls"
    )
    parser.add_argument("--all", action="store_true", help="every stored session")
    options.add_filters(parser)


def run(args: argparse.Namespace) -> None:
    kind = _checked_format(args)
    with read_store() as store:
        selection = _select(args, store.db)
        with open_output(args) as out:
            if args.conversation:
                out.writelines(_conversation(selection, kind, store.partial))
            elif kind in _TABLES:
                _write_table(selection, kind, args.events, out)
            elif kind == "json":
                out.writelines(_json(selection, args.events, store.partial))
            else:
                out.write((_html if kind == "html" else _markdown)(selection).encode())


def _checked_format(args: argparse.Namespace) -> str:
    kind = chosen_format(args, _FORMATS, "json")
    if args.conversation:
        if args.share:
            args.refuse("--conversation is all text, so it can't be combined with --share")
        if args.events or kind in _TABLES:
            args.refuse("--conversation makes no table: use --format md, html or json")
        if args.all or len(args.sessions) > 1:
            args.refuse("--conversation takes one session")
    if args.events and kind in ("html", "md"):
        raise UserError("--events makes a table. Use --format csv, jsonl, parquet or json.")
    if kind == "parquet":
        if not find_spec("pyarrow"):
            advice = install_advice("pyarrow>=16")
            raise UserError(f"Unlike csv and jsonl, Parquet needs the `parquet` extra. {advice}")
        if args.output is None and sys.stdout.isatty():
            raise UserError("Parquet is not text. Name a file with --output.")
    return kind


def _select(args: argparse.Namespace, db: Connection) -> ExportSelection:
    from ..queries.export import ExportSelection

    filters = options.filters_of(args, db)
    if args.all or (filters.is_narrowed and not args.conversation):
        if args.sessions:
            raise UserError("Name sessions, or select them with --all or filters, not both.")
        return ExportSelection(db, filters, share=args.share)
    ids = options.named_sessions(args.sessions, args, db)
    if len(args.sessions) > 1:
        return ExportSelection(db, ids, share=args.share)
    session = ids[0] if ids else options.chosen_session(None, args, db)
    return ExportSelection(db, session, share=args.share)


def _write_table(selection: ExportSelection, kind: str, events: bool, out: BinaryIO) -> None:
    from ..views.export_tables import event_table, session_table
    from ..views.table_files import write_csv, write_jsonl, write_parquet

    table = event_table(selection.events()) if events else session_table(selection.reports())
    {"csv": write_csv, "jsonl": write_jsonl, "parquet": write_parquet}[kind](table, out)


def _json(selection: ExportSelection, events: bool, partial: bool) -> Iterable[bytes]:
    from ..sharing.summary import LEFT_OUT
    from ..views.export_tables import event_table

    head = {"partial": partial, **({"left_out": LEFT_OUT} if selection.shared else {})}
    if events:
        return stream_json_document("events", event_table(selection.events()).rows, **head)
    if selection.shared:
        return stream_json_document("sessions", selection.shared_entries(), **head)
    entries = map(report_entry, selection.reports())
    if selection.is_single:
        return [json_document(**head, **next(entries))]
    return stream_json_document("sessions", entries, **head)


def _conversation(selection: ExportSelection, kind: str, partial: bool) -> Iterable[bytes]:
    from ..views import conversation_markdown
    from ..views.conversation_text import message_entries
    from ..views.html import conversation_page

    outline, messages = selection.conversation()
    if kind == "json":
        report = report_entry(next(selection.reports()))
        return [json_document(partial=partial, **report, messages=list(message_entries(messages)))]
    view = conversation_page if kind == "html" else conversation_markdown
    return [view.conversation_page(outline, messages).encode()]


def _markdown(selection: ExportSelection) -> str:
    from ..views.markdown import period_note, session_page

    if selection.is_single:
        return session_page(next(selection.reports()), shared=selection.shared)
    return period_note(selection.period(), shared=selection.shared)


def _html(selection: ExportSelection) -> str:
    from ..views.html.period_page import period_page
    from ..views.html.session_page import session_page

    if selection.is_single:
        return session_page(next(selection.reports()), selection.charts(), shared=selection.shared)
    return period_page(selection.period(), shared=selection.shared)
