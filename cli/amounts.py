"""Option values that are dollars or seconds."""

import argparse
from contextlib import suppress


def dollars(text: str) -> float:
    return _up_to(1e9, text.removeprefix("$"), "an amount of dollars, such as 5 or 0.50")


def seconds(text: str) -> float:
    return _up_to(86_400, text, "a number of seconds up to a day, such as 120")


def _up_to(limit: float, text: str, what: str) -> float:
    with suppress(ValueError):
        if 0 < (amount := float(text)) <= limit:
            return amount
    raise argparse.ArgumentTypeError(f"{text!r} is not {what}")
