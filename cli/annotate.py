"""`ctx-stats annotate`: attach the truth about its task to a session."""

import argparse
import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from ctxstats.cli import options
from ctxstats.cli.console import print_json, read_store, warn
from ctxstats.cli.inputs import input_name, read_input
from ctxstats.core.errors import UserError
from ctxstats.core.formatting import counted
from ctxstats.core.paths import Paths
from ctxstats.core.sanitize import sanitize
from ctxstats.evals.annotation.project_files import ProjectFiles
from ctxstats.evals.annotation.relevancy import load_embedder, load_texts, relevancy
from ctxstats.events.report_checks import check_report
from ctxstats.events.report_reader import redact_report
from ctxstats.events.reports import Lines, TaskReport
from ctxstats.events.shell.patches import patched_files, patched_lines
from ctxstats.hooks.send_reports import send_reports
from ctxstats.queries.sessions import find_session
from ctxstats.settings.loading import Settings
from ctxstats.store.replay import load_session
from msgspec.structs import replace

_PLUGIN = "annotate"
_MOST_IN_A_FOLDER = 200
_MOST_LISTED = 12
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_EPILOG = """\
Each option replaces what it said before; tags add up. A folder stands for its
files. The relevancy score needs the `embeddings` extra, and uses the network
only with --download-model."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EPILOG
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


def run(args: argparse.Namespace) -> int:
    scoring = args.relevancy or args.download_model or args.model_folder
    if not (scoring or args.relevant or args.patch or args.task or args.tag or args.memory):
        raise UserError(
            "Nothing to record. Add --relevant, --patch, --task, --tag, --memory or --relevancy."
        )
    paths = Paths.from_environment()
    with read_store(paths) as store:
        session_id = find_session(store.db, args.session)
        session = load_session(store.db, session_id, Settings.load(paths).signal_config)
        texts = load_texts(store.db, session) if scoring else None
        short_id = store.short_id(session.id)

    report = _stated(args, session.id)
    if args.relevant or args.patch:
        report = _with_files(report, args, ProjectFiles(session.info))
    if texts:
        embedder = load_embedder(args.model_folder, download=args.download_model)
        report = replace(
            report, relevancy=relevancy(texts, embedder), relevancy_model=embedder.name
        )
    send_reports(
        paths, [check_report(_as_text(msgspec.to_builtins(report)), "Nothing was recorded")]
    )

    with read_store(paths) as store:
        if args.json:
            print_json(partial=store.partial, recorded=redact_report(report))
        else:
            print(sanitize("\n".join(_described(redact_report(report), short_id))))
    return 0


def _tag(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key.strip(), value.strip()


def _stated(args: argparse.Namespace, session: str) -> TaskReport:
    return TaskReport(
        session_id=session,
        plugin=_PLUGIN,
        name=args.task,
        tags=dict(args.tag) if args.tag else None,
        relevant_memory=tuple(dict.fromkeys(args.memory)) if args.memory else None,
    )


def _with_files(report: TaskReport, args: argparse.Namespace, files: ProjectFiles) -> TaskReport:
    if files.top is None:
        warn("The session's project is not on this machine, so no path could be checked.")
    named = [name for path in args.relevant or () for name in _named(path, files)]
    patched, lines = _patched(args.patch, files) if args.patch else ([], [])
    if lines:
        # Beside line ranges, a file that has none would count as noise.
        lines += [Lines(path=name) for name in dict.fromkeys(named) if name not in patched]
    relevant = tuple(dict.fromkeys([*named, *patched]))
    return replace(report, relevant_files=relevant, relevant_lines=tuple(lines))


def _named(path: str, files: ProjectFiles) -> list[str]:
    if not path.strip():
        raise UserError("--relevant was given an empty path.")
    name = files.typed(path)
    inside = files.expand(name)
    if inside is None and path.endswith("/"):
        raise UserError(f"{path} is no folder on this machine. Name its files.")
    if inside is None:
        _warn_if_odd(name, files)
        return [name]
    if not 0 < len(inside) <= _MOST_IN_A_FOLDER:
        raise UserError(
            f"{path} is a folder with {counted(len(inside), 'file')}. Name the files that the "
            "task needs."
        )
    return inside


def _patched(source: str, files: ProjectFiles) -> tuple[list[str], list[Lines]]:
    # Only its headers are used, so the encoding of what it changes does not matter.
    patch = _COLOUR.sub("", read_input(source, "a patch", errors="replace"))
    names = [files.patched(path) for path in patched_files(patch, "")]
    if not names:
        raise UserError(f"{input_name(source)} changes no file. Give a patch as `git diff` prints.")
    hunks = list(patched_lines(patch))
    found = {path: files.patched(path) for path in dict.fromkeys(path for path, _, _ in hunks)}
    for name in found.values():
        _warn_if_odd(name, files)
    return names, [Lines(path=found[path], start_line=a, end_line=b) for path, a, b in hunks]


def _warn_if_odd(name: str, files: ProjectFiles) -> None:
    if os.path.isabs(name):
        warn(f"{name} is outside the session's project. It is recorded all the same.")
    elif files.top and not files.exists(name):
        warn(f"{name} does not exist in {files.top}. It is recorded all the same.")


def _as_text(fields: object) -> object:
    """An argument or a file's name can hold bytes that JSON can't."""
    try:
        return msgspec.json.decode(msgspec.json.encode(fields))
    except UnicodeEncodeError as error:
        raise UserError(f"Nothing was recorded: {error.object!a} is not UTF-8.") from error


def _described(report: TaskReport, short_id: str) -> Iterator[str]:
    yield f"Recorded for session {short_id}:"
    if report.name:
        yield f"  task       {report.name}"
    if files := report.relevant_files:
        ranges = sum(1 for lines in report.relevant_lines or () if lines.end_line)
        also = f", {counted(ranges, 'line range')}" if ranges else ""
        yield f"  relevant   {counted(len(files), 'file')}{also}"
        yield from (f"             {name}" for name in files[:_MOST_LISTED])
        if len(files) > _MOST_LISTED:
            yield f"             and {len(files) - _MOST_LISTED} more"
    if report.relevant_memory:
        yield f"  memory     {', '.join(report.relevant_memory)}"
    if report.tags:
        yield f"  tags       {', '.join(f'{key}={value}' for key, value in report.tags.items())}"
    if report.relevancy is not None:
        yield f"  relevancy  {report.relevancy:.2f}, by {report.relevancy_model}"
    yield f"See the signals: ctx-stats show {short_id} --all"
