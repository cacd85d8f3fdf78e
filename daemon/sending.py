"""Leaving reports in the spool, for the daemon or the next question to take."""

import os
import time
from collections.abc import Sequence

import msgspec
from ctxstats.core.errors import UserError
from ctxstats.core.files import staged, sync_to_disk, unwritable
from ctxstats.core.paths import Paths
from ctxstats.daemon.ingest.spool_limit import has_room
from ctxstats.events.reports import AnyReport

UNSYNCED = "-unsynced.json"
"""Ends the name of a report for which the writer need not wait for the disk either."""

_APART_NS = 10_000
_MOST_SYNCED_SINGLY = 200


def send(paths: Paths, reports: Sequence[AnyReport], *, sync: bool = True) -> None:
    """Spool the reports. With `sync`, they outlast a power cut once this has returned."""
    new_folders = [each for each in (paths.spool, *paths.spool.parents) if not each.exists()]
    paths.create()
    if not has_room(paths):
        raise UserError(
            f"Nothing was recorded: {paths.spool} is full, since nothing takes from it.",
            "`ctx-stats doctor` looks for the cause.",
        )
    now, singly = time.time_ns(), sync and len(reports) <= _MOST_SYNCED_SINGLY
    try:
        for number, report in enumerate(reports):
            # A file's time orders its report, and tells it from an equal one.
            at_ns = now + number * _APART_NS
            name = f"report-{at_ns}-{os.getpid()}{'.json' if sync else UNSYNCED}"
            with staged(paths.state / name, _encoded(report), sync=False) as draft:
                os.utime(draft, ns=(at_ns, at_ns))
                if singly:
                    sync_to_disk(draft)
                draft.rename(paths.spool / name)
        if sync:
            if not singly:
                os.sync()
            # The state folder in any case, since a hook may have just made the spool.
            sync_to_disk(paths.spool, *{paths.state, *(each.parent for each in new_folders)})
    except OSError as error:
        raise unwritable(paths.spool, error) from error


def _encoded(report: AnyReport) -> bytes:
    # The spool knows a hook's payload by this string, which a tag could hold too.
    return msgspec.json.encode(report).replace(b'"hook_event_name"', b'"hook\\u005fevent_name"')
