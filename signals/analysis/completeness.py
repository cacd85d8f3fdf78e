"""Finds what a session's totals leave out."""

from ..declare import Sheet
from ..gaps import Gap
from ..records import Request
from ..report import GapRow


def gaps(sheet: Sheet) -> list[Gap]:
    return sorted({Gap(row.reason) for row in gap_rows(sheet)})


def gap_rows(sheet: Sheet) -> list[GapRow]:
    rows = []
    for request in sheet.session.all(Request):
        if request.cost is None:
            rows.append(GapRow(request.at, None, request.model, Gap.UNPRICED))
        if request.output_is_floor:
            rows.append(GapRow(request.at, None, request.model, Gap.USAGE_NOT_FINAL))
    return rows
