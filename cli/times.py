"""Reading the times that people type."""

import argparse
import re
import time
from datetime import date, datetime, timedelta

_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_DAYS_AGO = {"today": 0, "yesterday": 1}


def start_of(text: str) -> float:
    return _moment(text, days_on=0)


def end_of(text: str) -> float:
    return _moment(text, days_on=1)


def _moment(text: str, days_on: int) -> float:
    word = text.strip().lower()
    if ago := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([mhdw])", word):
        return time.time() - float(ago[1]) * _SECONDS[ago[2]]
    try:
        if word in _DAYS_AGO:
            return local_midnight(date.today(), days_on - _DAYS_AGO[word])
        if len(word) <= len("2026-01-31"):
            return local_midnight(date.fromisoformat(word), days_on)
        return datetime.fromisoformat(word.upper()).timestamp()
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a time. Write 7d, 12h, today, 2026-01-31 or 2026-01-31T09:00"
        ) from None


def local_midnight(day: date, days_on: int = 0) -> float:
    return datetime.combine(day + timedelta(days_on), datetime.min.time()).timestamp()
