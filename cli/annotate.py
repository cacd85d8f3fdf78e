"""`ctx-stats annotate`: attach the ground truth about its task to a session."""

import argparse
from pathlib import Path

from msgspec.structs import replace

from ..core.errors import UserError
from ..core.sanitize import sanitize
from ..evals.annotation.relevancy import load_embedder, load_texts, relevancy
from ..evals.annotation.task_report import (
    RelevantFiles,
    describe_report,
    record_report,
    session_to_annotate,
)
from ..events.report_reader import redact_report
from ..events.reports import TaskReport
from . import options
from .console import read_store, warn
from .inputs import input_name, read_input

_PLUGIN = "annotate"
EPILOG = """\
Each option replaces what it said before; tags add up. A folder stands for its
files. The relevancy score needs the `embeddings` extra, and uses the network
only with --download-model."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("session", metavar="SESSION", help="the start of its id")
    add("--relevant", nargs="+", action="extend", metavar="PATH", help="files that the task needs")
    add("--patch", metavar="FILE", help="take files and lines from the right fix (- for a pipe)")
    add("--task", metavar="NAME", help="the task's name")
    add("--tag", nargs="+", action="extend", type=_tag, metavar="KEY=VALUE", help="a label")
    add("--memory", nargs="+", action="extend", metavar="ID", help="memory items that it needs")
    add("--relevancy", action="store_true", help="score the pack against the first prompt")
    add("--download-model", action="store_true", help="fetch the model for that (90 MB, once)")
    add("--model-folder", type=Path, metavar="FOLDER", help="your own copy of the model")
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    scoring = args.relevancy or args.download_model or args.model_folder
    if not (scoring or args.relevant or args.patch or args.task or args.tag or args.memory):
        raise UserError(
            "Nothing to record. Add --relevant, --patch, --task, --tag, --memory or --relevancy."
        )
    with read_store() as store:
        session = session_to_annotate(store.db, args.session)
        texts = load_texts(store.db, session, warn) if scoring else None
        short_id = store.short_id(session.id)

    report = TaskReport(
        session_id=session.id,
        plugin=_PLUGIN,
        name=args.task,
        tags=dict(args.tag) if args.tag else None,
        relevant_memory=tuple(dict.fromkeys(args.memory)) if args.memory else None,
    )
    if args.relevant or args.patch:
        report = _add_files(RelevantFiles(session, warn), args).added_to(report)
    if texts:
        embedder = load_embedder(args.model_folder, download=args.download_model)
        report = replace(
            report, relevancy=relevancy(texts, embedder), relevancy_model=embedder.name
        )
    record_report(report)

    with read_store() as store:
        if args.json:
            store.print_json(recorded=redact_report(report))
        else:
            print(sanitize("\n".join(describe_report(redact_report(report), short_id))))


def _tag(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key.strip(), value.strip()


def _add_files(files: RelevantFiles, args: argparse.Namespace) -> RelevantFiles:
    for path in args.relevant or ():
        files.add_path(path)
    if args.patch:
        # Only its headers are used, so the encoding of what it changes does not matter.
        files.set_patch(read_input(args.patch, "a patch", errors="replace"), input_name(args.patch))
    return files
