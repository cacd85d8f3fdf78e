"""A signal's value for one session, and the functions that make one."""

from enum import StrEnum
from typing import Any

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

NO_CALL = "No call was made."
NO_REQUEST = "The log shows no model request."

LOWER_BOUND = "A lower bound"
"""How a reason begins when the true value may be higher."""
UNCALIBRATED = "Uncalibrated"
"""How a reason begins while nobody has checked the judge that gave the value."""


class Basis(StrEnum):
    MEASURED = "measured"
    REPORTED = "reported"
    ESTIMATED = "estimated"
    JUDGED = "judged"


class Reading(Struct, frozen=True):
    """A value and its basis. `reason` says why there is none, or what limits it."""

    value: Any
    numerator: int | float | None = None
    denominator: int | float | None = None
    basis: Basis | None = None
    reason: str | None = None
    parts: "dict[str, Reading] | UnsetType" = UNSET
    """The same reading per plugin, server or tool."""

    @property
    def fraction(self) -> tuple[float | None, float | None]:
        return self.numerator, self.denominator

    @property
    def is_lower_bound(self) -> bool:
        return (self.reason or "").startswith(LOWER_BOUND)

    @property
    def is_uncalibrated(self) -> bool:
        return (self.reason or "").startswith(UNCALIBRATED)

    def part(self, name: str) -> "Reading | None":
        return self.parts.get(name) if self.parts else None


def unknown(reason: str) -> Reading:
    return Reading(None, reason=reason)


def measured(value: object, reason: str | None = None) -> Reading:
    return Reading(value, basis=Basis.MEASURED, reason=reason)


def reported(value: object) -> Reading:
    return Reading(value, basis=Basis.REPORTED)


def estimated(value: object, reason: str | None = None) -> Reading:
    return Reading(value, basis=Basis.ESTIMATED, reason=reason)


def ratio(above: float, below: float, when_empty: str, basis: Basis = Basis.MEASURED) -> Reading:
    return Reading(above / below, above, below, basis) if below else unknown(when_empty)


def all_true(outcomes: list[bool], basis: Basis = Basis.MEASURED) -> Reading:
    return Reading(all(outcomes), sum(outcomes), len(outcomes), basis)


def with_parts(whole: Reading, parts: dict[str, Reading]) -> Reading:
    if whole.value is None or not parts:
        return whole
    return replace(whole, parts=dict(sorted(parts.items())))
