"""Which rows of a usage table are kept under a limit."""

from typing import TypeVar

Row = TypeVar("Row")

PERIODS = ("day", "week", "month")


def leading_rows(rows: list[Row], grouping: str, most: int | None) -> list[Row]:
    """Return the latest periods or the costliest other rows. With no limit, all of them."""
    return rows[-most:] if most and grouping in PERIODS else rows[:most]
