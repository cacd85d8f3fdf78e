"""Leaving reports in the spool, for the daemon or the next question to take."""

import os
import time
from collections.abc import Iterable

import msgspec

from ..errors import UserError
from ..events.reports import AnyReport
from ..files import staged, unwritable
from ..paths import Paths
from .spool_limit import has_room

_APART_NS = 10_000


def send(paths: Paths, reports: Iterable[AnyReport]) -> None:
    paths.create()
    if not has_room(paths):
        raise UserError(
            f"Nothing was recorded: {paths.spool} is full, since nothing takes from it.",
            "`ctx-stats doctor` looks for the cause.",
        )
    now = time.time_ns()
    for number, report in enumerate(reports):
        # A file's time orders its report, and tells it from an equal one.
        _drop(paths, _encoded(report), now + number * _APART_NS)


def _encoded(report: AnyReport) -> bytes:
    # The spool knows a hook's payload by this string, which a tag could hold too.
    return msgspec.json.encode(report).replace(b'"hook_event_name"', b'"hook\\u005fevent_name"')


def _drop(paths: Paths, data: bytes, at_ns: int) -> None:
    name = f"report-{at_ns}-{os.getpid()}.json"
    try:
        with staged(paths.state / name, data, sync=False) as draft:
            os.utime(draft, ns=(at_ns, at_ns))
            draft.rename(paths.spool / name)
    except OSError as error:
        raise unwritable(paths.spool / name, error) from error
