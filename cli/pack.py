"""`ctx-stats pack`: the files that fit a task, and why."""

import argparse
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

from ctxstats.cli import options
from ctxstats.cli.console import print_json, warn
from ctxstats.cli.inputs import STDIN, read_input
from ctxstats.core.config import PackStrategy, load_config
from ctxstats.core.errors import UserError
from ctxstats.core.paths import Paths
from ctxstats.core.sanitize import sanitize
from ctxstats.runtime.index import refresh
from ctxstats.runtime.packs.builder import MIN_LISTED, build_pack
from ctxstats.runtime.packs.draft import Pack, PackedFile, PackRequest
from ctxstats.runtime.permissions.checker import Permissions
from ctxstats.runtime.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", nargs="*", metavar="TASK", help="default: standard input")
    parser.add_argument(
        "--strategy", choices=get_args(PackStrategy), help="default: runtime.pack_strategy"
    )
    parser.add_argument(
        "--budget", type=_tokens, metavar="TOKENS", help="default: runtime.context_tokens"
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--text", action="store_true", help="only the pack, as an agent gets it")
    options.add_json(form)


def run(args: argparse.Namespace) -> int:
    task, paths = _task(args.task), Paths.from_environment()
    workspace = Workspace.at(Path.cwd(), paths, load_config(paths))
    settings, rules = workspace.config.runtime, Permissions.load(workspace)
    chosen = args.strategy or settings.pack_strategy
    order = PackRequest(
        task,
        settings.context_tokens if args.budget is None else args.budget,
        None if chosen == "auto" else chosen,
        may_read=lambda path: rules.may_read(workspace.top / path),
    )
    with _progress() as on_progress, refresh.open_complete_index(workspace, on_progress) as index:
        pack, gaps = build_pack(index.tree, order), list(index.gaps)
    if refusal := rules.against_reading(workspace.top):
        gaps = list(dict.fromkeys([*gaps, f"files are withheld: {refusal.rstrip('.')}"]))
    if args.json:
        _print_json(pack, order, workspace, gaps)
        return 0
    for gap in gaps:
        warn(f"partial: {gap}.")
    if not args.text:
        _show(pack, order, workspace)
    elif pack.text:
        print(sanitize(pack.text))
    else:
        warn(f"no pack. {pack.reason}")
    return 0


def _task(words: list[str]) -> str:
    is_piped = words in ([], [STDIN])
    if is_piped and (sys.stdin is None or sys.stdin.isatty()):
        raise UserError('Give a task, as in `ctx-stats pack "fix the cart total"`, or pipe one in.')
    task = read_input(STDIN, "a task", errors="replace") if is_piped else " ".join(words)
    if not task.strip():
        raise UserError("The task is empty, so there is no pack. Say what is to be done.")
    return task.strip()


def _tokens(text: str) -> int:
    if not text.isdecimal() or len(text) > 9:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of tokens, such as 2000")
    return int(text)


@contextmanager
def _progress() -> Iterator[refresh.ProgressCallback]:
    """One line that is redrawn on a terminal. Elsewhere, a line every ten seconds."""
    is_terminal, said_at = sys.stderr.isatty(), None

    def tell(left: int) -> None:
        nonlocal said_at
        message, now = f"indexing: {left:,} files to go", time.monotonic()
        if is_terminal:
            print(f"\r\x1b[K{message}", end="", file=sys.stderr, flush=True)
            said_at = now
        elif said_at is None or now - said_at > 10:
            warn(message)
            said_at = now

    try:
        yield tell
    finally:
        if is_terminal and said_at is not None:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _print_json(pack: Pack, order: PackRequest, workspace: Workspace, gaps: list[str]) -> None:
    print_json(
        root=sanitize(str(workspace.top)),
        strategy=pack.strategy,
        reason=pack.reason,
        confidence=None if pack.confidence is None else round(pack.confidence, 3),
        budget=order.budget,
        tokens=pack.tokens,
        partial=bool(gaps),
        gaps=[sanitize(gap) for gap in gaps],
        files=[_entry(file) for file in pack.files],
        text=pack.text,
    )


def _entry(file: PackedFile) -> dict[str, object]:
    return {
        "path": file.path,
        "score": round(file.score, 4),
        "reasons": file.reasons,
        "shown": file.shown,
        "chunks": [{"start_line": p.first_line, "end_line": p.last_line} for p in file.passages],
    }


def _show(pack: Pack, order: PackRequest, workspace: Workspace) -> None:
    """The verdict comes last, where a terminal leaves it in sight."""
    from ctxstats.views.terminal import Screen

    screen = Screen()
    for line in pack.text.split("\n")[1:-1]:
        screen.verbatim(line, "bold cyan" if line.startswith("## ") else "")
    best = [file for file in pack.files[:MIN_LISTED] if file.score]
    if pack.text:
        screen.line()
    if best:
        screen.line(
            "Best files" + ("" if workspace.top == Path.cwd() else f" in {workspace.top}"), "bold"
        )
        for place, file in enumerate(best, 1):
            screen.verbatim(f"{place:>3}  {' '.join(file.path.splitlines())}", "cyan")
            screen.line("; ".join(file.reasons), indent=7)
        screen.line()
    if pack.text:
        size = f"about {pack.tokens:,} of {order.budget:,} tokens"
        screen.line(f"Strategy: {pack.strategy}, {size}. {pack.reason}", "bold")
    else:
        screen.line(f"No pack (bypass). {pack.reason}", "bold")
