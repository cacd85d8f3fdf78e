"""`ctx-stats pack`: show the files that fit a task, and why."""

import argparse
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

from ..core.config import PackStrategy, load_config
from ..core.errors import UserError
from ..core.paths import Paths
from ..core.sanitize import sanitize
from ..runtime.index import refresh
from ..runtime.packs.builder import pack_for_task
from ..runtime.packs.draft import Pack, PackedFile
from ..runtime.workspace import Workspace
from . import options
from .console import print_json, warn
from .inputs import STDIN, read_input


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


def run(args: argparse.Namespace) -> None:
    task, paths = _task(args.task), Paths.from_environment()
    workspace = Workspace.at(Path.cwd(), paths, load_config(paths))
    with _progress() as on_progress:
        pack, budget, gaps = pack_for_task(workspace, task, args.strategy, args.budget, on_progress)
    if args.json:
        _print_json(pack, budget, workspace, gaps)
        return
    for gap in gaps:
        warn(f"partial: {gap}.")
    if not args.text:
        from ..runtime.screens import show_pack

        show_pack(pack, budget, workspace)
    elif pack.text:
        print(sanitize(pack.text))
    else:
        warn(f"no pack. {pack.reason}")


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
    """Show indexing progress: one redrawn line on a terminal, or else a line every ten seconds."""
    is_terminal, shown_at = sys.stderr.isatty(), None

    def show(left: int) -> None:
        nonlocal shown_at
        message, now = f"indexing: {left:,} files to go", time.monotonic()
        if is_terminal:
            print(f"\r\x1b[K{message}", end="", file=sys.stderr, flush=True)
            shown_at = now
        elif shown_at is None or now - shown_at > 10:
            warn(message)
            shown_at = now

    try:
        yield show
    finally:
        if is_terminal and shown_at is not None:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _print_json(pack: Pack, budget: int, workspace: Workspace, gaps: list[str]) -> None:
    print_json(
        root=sanitize(str(workspace.top)),
        strategy=pack.strategy,
        reason=pack.reason,
        confidence=None if pack.confidence is None else round(pack.confidence, 3),
        budget=budget,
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
