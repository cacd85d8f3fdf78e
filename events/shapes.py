"""What the shapes of both clients' logs have in common."""

import re
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct

# Far above any real count, and low enough that sums fit SQLite's integers.
GivenCount = Annotated[int, Meta(ge=0, le=10**12)]
Count = GivenCount | None
ABSENT = Raw(b"null")
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_YEAR_MS = 365 * 86_400_000


class Wire(Struct, gc=False):
    """Unknown fields are ignored, and large ones stay undecoded."""


class Typed(Wire):
    """Just enough of a record to know whether the rest matters."""

    type: Any = None


def plausible_ms(duration: float | None) -> float | None:
    """A clock that was set back or forward makes a duration that can't be true."""
    return duration if duration is not None and 0 <= duration <= _YEAR_MS else None
