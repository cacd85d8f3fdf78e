"""A request that the API refused or broke off."""

import re

from ctxstats.events.collector import TextKind
from ctxstats.events.log_entry import LogEntry
from ctxstats.events.types import ApiError

_STATUS = re.compile(r"\bstatus\W{1,3}([45]\d\d)\b")


def add_api_error(message: str, entry: LogEntry) -> None:
    status = _STATUS.search(message)
    entry.add(ApiError(id=entry.id, status=int(status[1]) if status else None, **entry.envelope))
    entry.add_text(TextKind.ERROR, entry.id, message)
