"""The result of one of `doctor`'s checks."""

from typing import Literal

from msgspec import Struct

from ..core.errors import UserError


class Check(Struct):
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str | None = None


def failure(name: str, error: UserError) -> Check:
    return Check(name, "failed", error.problem, error.fix or "Then run `ctx-stats doctor` again.")
