"""Parses the times that people type, such as `7d`, `last week` or `2026-01-31`."""

import re
import time
from datetime import date, datetime, timedelta

from ..core.errors import UserError

_UNITS = {
    "minute": "m min mins minute minutes",
    "hour": "h hr hrs hour hours",
    "day": "d day days",
    "week": "w wk wks week weeks",
    "month": "mo mos month months",
    "year": "y yr yrs year years",
}
_UNIT_OF = {spelling: unit for unit, spellings in _UNITS.items() for spelling in spellings.split()}
_SECONDS = {"minute": 60, "hour": 3600, "day": 86_400, "week": 7 * 86_400}
_LONGEST = 366 * _SECONDS["day"]
_MONTHS = {"month": 1, "year": 12}

_AGE = re.compile(r"(?:last |past )?(\d{1,6}(?:\.\d+)?) ?([a-z]+)(?: ago)?", re.IGNORECASE)
_NAMED_PERIOD = re.compile(r"(this|last)[ _-](week|month|year)")
_DAYS_AGO = {"today": 0, "yesterday": 1}


def start_of(text: str) -> float:
    """Return the moment that `text` names, or the start of its period."""
    return _span(text, could_be_months="M")[0]


def end_of(text: str) -> float:
    """Return the moment that `text` names, or the end of its period."""
    return _span(text, could_be_months="M")[1]


def cutoff(text: str) -> float:
    """Return the time before which a command deletes. `6m` is refused, as it may mean months."""
    before, now = _span(text, could_be_months="mM")[0], time.time()
    # Tomorrow, or a date years ahead, plainly means all text.
    if now + 2 * _SECONDS["day"] < before < now + 366 * _SECONDS["day"]:
        raise UserError(
            f"{text!r} is in the future, so it could mean all text or be a mistyped year. "
            "Write 0d for all text."
        )
    return min(max(before, 0), now)


def seconds_in(text: str) -> int:
    """Return the seconds in a length of time, such as 90min or 1h."""
    found = _AGE.fullmatch(" ".join(text.split()))
    unit = _SECONDS.get(_UNIT_OF.get(found[2].lower(), "")) if found else None
    if not (found and unit and 60 <= (seconds := round(float(found[1]) * unit)) <= _LONGEST):
        raise UserError(f"{text!r} is not a time from a minute to a year, such as 30min or 1h.")
    return seconds


def local_midnight(day: date, days_on: int = 0) -> float:
    return datetime.combine(day + timedelta(days_on), datetime.min.time()).timestamp()


def _span(text: str, could_be_months: str) -> tuple[float, float]:
    """Return where a period starts and ends. A moment is both.

    `could_be_months` holds the one-letter units to refuse as ambiguous.
    """
    words = " ".join(text.split())
    try:
        if (age := _AGE.fullmatch(words)) and (unit := _UNIT_OF.get(age[2].lower())):
            if age[2] in tuple(could_be_months) and float(age[1]):
                raise UserError(
                    f"{text!r} could be minutes or months. "
                    f"Write {age[1]}min for minutes, or {age[1]}mo for months."
                )
            moment = _ago(float(age[1]), unit)
        elif days := _period(words.lower()):
            return local_midnight(days[0]), local_midnight(days[1])
        elif words.isdigit():
            raise ValueError("`fromisoformat` takes some Unix times for dates of the 1700s")
        else:
            moment = datetime.fromisoformat(words.upper()).timestamp()
    except (ValueError, OverflowError):
        raise UserError(
            f'{text!r} is not a time. Write 90min, 12h, 7d, 6mo, today, "last week", 2026-01, '
            "2026-01-31 or 2026-01-31T09:00."
        ) from None
    return moment, moment


def _ago(count: float, unit: str) -> float:
    if unit in _SECONDS:
        now = time.time()
        datetime.fromtimestamp(now - count * _SECONDS[unit])  # Raises if no calendar has it.
        return now - count * _SECONDS[unit]
    if not (months := count * _MONTHS[unit]).is_integer():
        raise ValueError("months differ in length, so a part of one has none")
    today = datetime.fromtimestamp(time.time())
    first = first_of_month(today, -int(months))
    last = first_of_month(first, 1) - timedelta(1)
    return datetime.combine(first.replace(day=min(today.day, last.day)), today.time()).timestamp()


def _period(words: str) -> tuple[date, date] | None:
    """Return the first day of a calendar period, and the day after its last."""
    today = date.fromtimestamp(time.time())
    if named := _NAMED_PERIOD.fullmatch(words):
        back, unit = named[1] == "last", named[2]
        if unit == "week":
            monday = today - timedelta(today.weekday() + 7 * back)
            return monday, monday + timedelta(7)
        current = today if unit == "month" else today.replace(month=1, day=1)
        first = first_of_month(current, -back * _MONTHS[unit])
        return first, first_of_month(first, _MONTHS[unit])
    if month := re.fullmatch(r"(\d{4})-(\d\d?)", words):
        first = date(int(month[1]), int(month[2]), 1)
        return first, first_of_month(first, 1)
    if words in _DAYS_AGO:
        day = today - timedelta(_DAYS_AGO[words])
    elif re.fullmatch(r"\d{4}-\d\d-\d\d|\d{8}", words):
        day = date.fromisoformat(words)
    elif len(words) <= len("2026-01-31"):
        raise ValueError("too short to hold a time of day")
    else:
        return None
    return day, day + timedelta(1)


def first_of_month(day: date, months_on: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months_on, 12)
    return date(year, month + 1, 1)
