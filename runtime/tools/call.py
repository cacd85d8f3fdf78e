"""What each tool is given for one call, and how it declines."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ctxstats.core.errors import UserError
from ctxstats.runtime.permissions import Permissions
from ctxstats.runtime.site import Site
from msgspec import Struct


class Arguments(Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt `language` must not send Python to the shell."""


@dataclass(frozen=True)
class Call:
    site: Site
    folder: Path
    """Where the client was started."""
    session: str
    permissions: Permissions
    now: float
    is_cancelled: Callable[[], bool]


class Result(Struct, frozen=True):
    text: str
    failed: bool = False


def refuse_if(reason: str | None) -> None:
    if reason:
        raise UserError(f"ctx-stats blocked: {reason}")
