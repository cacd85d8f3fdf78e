"""`ctx-stats watch`: running sessions as they change, on a screen or as lines of JSON."""

import argparse
import os
import select
import signal
import sys
from collections.abc import Iterable

from ..core.errors import UserError
from ..core.paths import Paths
from ..daemon import control
from ..queries.board import Board, follow_boards
from ..queries.projects import find_project
from ..views.watch.json_stream import ChangeStream
from . import options
from .console import read_store, warn


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_project(parser)
    parser.add_argument("--json", action="store_true", help="stream one JSON line per change")


def run(args: argparse.Namespace) -> int:
    if not args.json and not _has_terminal():
        raise UserError(
            "watch needs a terminal. `ctx-stats watch --json` streams the changes to a pipe, "
            "and `ctx-stats` prints what runs now."
        )
    paths = Paths.from_environment()
    control.start(paths)
    with read_store(paths) as store:
        if args.project is not None and not find_project(store.db, args.project):
            warn(f"No session is in '{args.project}' yet. Waiting for one.")
    boards = follow_boards(paths, args.project)
    if args.json:
        _stream(boards)
        return 0

    from ..queries.lookups import Lookups
    from ..views.watch.app import WatchApp

    app = WatchApp(boards, Lookups(paths, args.project))
    # The default handler would leave the terminal raw.
    signal.signal(signal.SIGTERM, lambda *_: app.exit())
    if error := app.run():
        raise error
    return app.return_code or 0


def _has_terminal() -> bool:
    streams = (sys.stdin, sys.stdout, sys.stderr)  # Textual draws on the last.
    return all(stream and stream.isatty() for stream in streams) and os.getenv("TERM") != "dumb"


def _stream(boards: Iterable[Board]) -> None:
    """Print a line of JSON for each change, until the reader closes the pipe."""
    changes = ChangeStream()
    # Without this, `watch --json | head -1` would last until the next change.
    reader_gone = select.poll()
    reader_gone.register(sys.stdout, 0)
    for board in boards:
        for line in changes.lines(board):
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
        if any(flags & (select.POLLERR | select.POLLHUP) for _, flags in reader_gone.poll(0)):
            raise BrokenPipeError
