"""What `store rebuild` does first with a damaged store, and what it says of that."""

import os
from contextlib import closing

from ..daemon import control
from ..daemon.recovery import Recovery, recover
from ..paths import Paths
from ..protocol import Import, Rebuild
from ..store import bookkeeping
from ..store.database import open_for_reading
from ..store.filters import Filters
from ..store.sessions import count_sessions
from ..views.numbers import counted
from .progress import perform_patiently


def recover_store(paths: Paths) -> None:
    was_running = control.status(paths) is not None
    recovery = recover(paths)
    # At once, since what follows may be interrupted.
    print("\n".join(_account(recovery)), flush=True)
    perform_patiently(paths, Rebuild())
    perform_patiently(paths, Import(_known_logs(paths), follow=False))
    with closing(open_for_reading(paths.database)) as db:
        sessions = counted(count_sessions(db, Filters()), "session")
    print(f"With the known logs read again, the store holds {sessions}.")
    if was_running:
        control.start(paths)


def _account(recovery: Recovery) -> list[str]:
    kept, lost = recovery.salvaged
    nouns = {"sessions": "session", "events": "event", "texts": "text"}
    lines = [
        f"The store was damaged. It is kept as {recovery.kept_as}; delete that when you like.",
        f"Recovered {', '.join(counted(kept[table], noun) for table, noun in nouns.items())}.",
    ]
    if losses := [_amount(lost[table], noun) for table, noun in nouns.items() if lost[table] != 0]:
        lines += [
            f"Could not read {', '.join(losses)}.",
            "Of those, what is in a log comes back. Hook timings, reports, annotations and "
            "judgements don't, nor do sessions whose logs are deleted.",
        ]
    else:
        lines.append("None of them was lost.")
    if lost["forgotten"] != 0:
        lines.append(
            "The list of forgotten sessions is lost, or a part of it. `ctx-stats import` reads "
            "the remaining logs, and brings back any that you forgot: forget those again."
        )
    elif lost["roots"] != 0:
        lines.append("The list of log folders is lost. Run `ctx-stats import` to find them again.")
    return lines


def _amount(count: int | None, noun: str) -> str:
    return f"an unknown number of {noun}s" if count is None else counted(count, noun)


def _known_logs(paths: Paths) -> list[bytes]:
    """The folders that are followed, and the logs of recovered sessions that lie elsewhere."""
    with closing(open_for_reading(paths.database)) as db:
        roots = [root for root, since in bookkeeping.roots(db).items() if not since]
        logs = bookkeeping.session_logs(db)
    followed = tuple(os.path.join(root, "") for root in roots)
    others = [os.path.realpath(log) for log in logs if os.path.isfile(log)]
    others = [log for log in others if not log.startswith(followed)]
    subagents = [os.path.join(log.removesuffix(".jsonl"), "subagents") for log in others]
    return [os.fsencode(place) for place in (*roots, *others, *filter(os.path.isdir, subagents))]
