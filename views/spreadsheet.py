"""Rows as CSV that a spreadsheet shows and does not run."""

import csv
import io
from collections.abc import Sequence

from ctxstats.core.sanitize import sanitize
from msgspec import Struct


def as_csv(fields: Sequence[str], rows: Sequence[Struct]) -> bytes:
    """As UTF-8, whatever the terminal's encoding."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(fields)
    writer.writerows([cell(_flat(getattr(row, field))) for field in fields] for row in rows)
    return out.getvalue().encode()


def _flat(value: object) -> object:
    """The only list in a row holds the reasons for a lower bound."""
    if isinstance(value, list):
        return ",".join(f"{each.reason}:{each.sessions}" for each in value)
    return value


def cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless a quote comes first."""
    if isinstance(value, float):
        return f"{value:.6f}"
    if not isinstance(value, str):
        return value
    return sanitize(f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value)
