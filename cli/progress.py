"""Running a long operation, with a progress bar where there is a terminal to draw it on."""

import sys

from ..core.paths import Paths
from ..core.protocol import Done, Operation, Progress
from ..daemon.client import perform
from .console import warn


def perform_with_progress(paths: Paths, operation: Operation) -> Done:
    """Perform an operation with no time limit, and print its warning."""
    done = _with_bar(paths, operation) if sys.stderr.isatty() else perform(paths, operation)
    if done.warning:
        warn(done.warning)
    return done


def _with_bar(paths: Paths, operation: Operation) -> Done:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Working", total=None)

        def draw(now: Progress) -> None:
            doing = f"Reading {now.bytes_total / 1e6:,.0f} MB, newest first"
            if now.sessions_to_recompute:
                doing = f"Recomputing {now.sessions_to_recompute:,} sessions"
            total = now.bytes_total or None
            bar.update(task, description=doing, completed=now.bytes_read, total=total)

        return perform(paths, operation, on_progress=draw)
