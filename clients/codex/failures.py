"""A request that the API refused or broke off."""

import re

from ctxstats.events.harvest import TextKind
from ctxstats.events.place import Place
from ctxstats.events.types import ApiError

_STATUS = re.compile(r"\bstatus\W{1,3}([45]\d\d)\b")


def add_api_error(message: str, place: Place) -> None:
    status = _STATUS.search(message)
    place.add(ApiError(id=place.id, status=int(status[1]) if status else None, **place.envelope))
    place.keep(TextKind.ERROR, place.id, message)
