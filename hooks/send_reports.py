"""Write reports to the spool, where the daemon or the next command picks them up."""

import os
import time
from collections.abc import Sequence

import msgspec

from ..core.errors import UserError
from ..core.files import draft_file, sync_to_disk, write_error
from ..core.paths import Paths
from ..core.spool_limit import has_room
from ..events.reports import AnyReport

UNSYNCED_SUFFIX = "-unsynced.json"  # Marks a report that the writer need not sync to disk either.
_SPACING_NS = 10_000
_MAX_SYNCED_SINGLY = 200


def send_reports(paths: Paths, reports: Sequence[AnyReport], *, sync: bool = True) -> None:
    """Write the reports to the spool. With `sync`, they survive a power cut once this returns."""
    new_folders = [each for each in (paths.spool, *paths.spool.parents) if not each.exists()]
    paths.create()
    if not has_room(paths):
        problem = f"Nothing was recorded: {paths.spool} is full, since nothing takes from it."
        raise UserError(problem, "`ctx-stats doctor` looks for the cause.")
    now, singly = time.time_ns(), sync and len(reports) <= _MAX_SYNCED_SINGLY
    try:
        for number, report in enumerate(reports):
            # The mtime orders the reports, and distinguishes two with equal content.
            at_ns = now + number * _SPACING_NS
            name = f"report-{at_ns}-{os.getpid()}{'.json' if sync else UNSYNCED_SUFFIX}"
            with draft_file(paths.state / name, _encode(report), sync=False) as draft:
                os.utime(draft, ns=(at_ns, at_ns))
                if singly:
                    sync_to_disk(draft)
                draft.rename(paths.spool / name)
        if sync:
            if not singly:
                os.sync()
            # Always sync the state folder, since a hook may have just created the spool.
            sync_to_disk(paths.spool, *{paths.state, *(each.parent for each in new_folders)})
    except OSError as error:
        raise write_error(paths.spool, error) from error


def _encode(report: AnyReport) -> bytes:
    # Escape the string by which the spool recognises a hook's payload: a tag could contain it.
    return msgspec.json.encode(report).replace(b'"hook_event_name"', b'"hook\\u005fevent_name"')
